"""Formats that hold scans or photographs but are not read. Each file gets a row that says what to export instead."""

from pathlib import Path

from custom_components.io.files import has_dicom_mark, suffix
from custom_components.labels import Modality

RARE_PHOTOGRAPHS = frozenset({".gif", ".jfif", ".jpe", ".j2k", ".pnm"})  # read as photographs, but not as B-scans

_VIDEOS = (".avi", ".mp4", ".m4v", ".mov", ".wmv", ".mkv", ".mpg", ".mpeg", ".webm")
_DEVICE_FILES = (".oct", ".ocu", ".octbin", ".xoct", ".opt", ".exd", ".sdb")
_PICTURES = (".heic", ".heif", ".avif", ".jxl", ".jxr", ".psd")
_CAMERA_FILES = (".cr2", ".cr3", ".nef", ".arw", ".dng", ".orf", ".raf", ".rw2")

_ADVICE: dict[Modality, dict[str, str]] = {
    "oct": {
        **dict.fromkeys(_VIDEOS, "export the scan as DICOM, or its frames as numbered PNG or TIFF pictures"),
        **dict.fromkeys(_DEVICE_FILES, "export the scan from the device's software as DICOM, or as PNG or TIFF"),
        **dict.fromkeys((*_PICTURES, *RARE_PHOTOGRAPHS), "save the B-scan as PNG or TIFF"),
        **dict.fromkeys((".npy", ".npz", ".h5", ".hdf5", ".raw"), "save the scan as NIfTI or a multi-page TIFF"),
    },
    "fundus": {
        **dict.fromkeys(_VIDEOS, "save a sharp frame as PNG or JPEG"),
        **dict.fromkeys(
            (*_DEVICE_FILES, ".e2e", ".fda", ".fds"),
            "export the photograph from the device's software as JPEG, PNG, TIFF or DICOM",
        ),
        **dict.fromkeys((*_PICTURES, *_CAMERA_FILES, ".raw"), "export the photograph as JPEG, PNG or TIFF"),
    },
}
UNREAD = {modality: frozenset(advice) for modality, advice in _ADVICE.items()}


def unread_problem(path: Path, modality: Modality) -> str | None:
    """Why a file is not read, if its suffix shows that."""
    advice = _ADVICE[modality].get(suffix(path))
    if not advice or not path.is_file() or has_dicom_mark(path):
        return None
    kind = "scans" if modality == "oct" else "photographs"
    return f"{path}: {kind} in {suffix(path)} files are not read; {advice}."
