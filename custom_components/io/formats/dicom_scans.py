"""OCT in DICOM: one multi-frame file, or a series of single-frame files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from custom_components.errors import UserError
from custom_components.io.facts import filled, header_spacing
from custom_components.io.files import reading
from custom_components.io.formats import dicom
from custom_components.io.formats.raster import in_plane, positioned_scan
from custom_components.io.formats.stacks import check_numbering, grey_stack
from custom_components.io.limits import check_stack_size
from custom_components.io.records import Scan, Spacing

if TYPE_CHECKING:
    from pydicom import Dataset

Frames = list[tuple["Dataset", int]]

# From the patient's left, posterior, superior to the en-face view's right, down, into the eye.
_TO_EN_FACE = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


def group_series(paths: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Single-frame B-scans that share a series, together. Every other file, even an unreadable one, stands alone."""
    groups: dict[Any, list[Path]] = defaultdict(list)
    for path in paths:
        try:
            with reading(path):
                header = dicom.read_header(path)
                series = header.get("SeriesInstanceUID")
                is_part = series and dicom.frame_count(header) == 1 and not dicom.is_front_view(header)
                groups[(series, dicom.header_eye(header)) if is_part else path].append(path)
        except UserError:
            groups[path].append(path)
    return [tuple(group) for group in groups.values()]


def read_dicom_scan(path: Path, files: Sequence[Path]) -> Scan:
    """The B-scans of `files`, in spatial order where the headers give one. `path` names them in messages."""
    headers = [dicom.read_header(file) for file in files]
    first = headers[0]
    if dicom.is_front_view(first):
        raise UserError(f"{path}: this is a localizer or fundus picture, not a B-scan; give the OCT scan itself.")
    frames = [(header, index) for header in headers for index in range(dicom.frame_count(header))]
    check_stack_size(path, len(frames), first.Rows, first.Columns)
    pixels, doubts = grey_stack((file, frame) for file in files for frame in dicom.read_frames(file))

    with reading(path):
        numbers = _frame_numbers(frames)
        if numbers:
            order = np.argsort(numbers)
            pixels, frames = pixels[order], [frames[index] for index in order]
        scan = _placed(path, pixels, frames)
        if numbers:
            scan = replace(scan, stored_at=tuple((order[list(scan.stored_at)] if scan.stored_at else order).tolist()))
        if numbers and scan.raster and scan.spacing.between_um is None:
            doubts += check_numbering(path, sorted(numbers))
        if _pattern_is_not_raster(first):
            scan = replace(scan, raster=False)
        scan = replace(scan, doubts=scan.doubts + doubts, burned_in=any(map(dicom.has_burned_in_text, headers)))
        return _without_placeholders(_with_stated_step(scan, first), first)


def _without_placeholders(scan: Scan, header: "Dataset") -> Scan:
    """Drops the spacing that OCT-Converter makes up for Zeiss, Bioptigen, Optovue and Heidelberg files."""
    maker = str(header.get("Manufacturer")).lower()
    thickness = dicom.frame_value(header, 0, "PixelMeasuresSequence", "SliceThickness")
    stated = replace(scan.spacing, between_um=header_spacing(None, None, float(thickness or 0)).between_um)
    if stated in (Spacing(2, 2, 4), Spacing(20, 20, 200)) or (maker == "optovue" and stated.between_um == 20):
        return replace(scan, spacing=Spacing(), spacing_source="")
    if "heidelberg" in maker and stated == Spacing(stated.axial_um, 10, 50):
        return replace(scan, spacing=Spacing(stated.axial_um), spacing_source="")
    return scan


def _each(frames: Frames, group: str, keyword: str) -> list[Any]:
    """An attribute of every frame, or nothing unless they all have it."""
    values = [dicom.frame_value(header, index, group, keyword) for header, index in frames]
    return [] if any(value is None for value in values) else values


def _frame_numbers(frames: Frames) -> list[int]:
    for keyword in ("InStackPositionNumber", "InstanceNumber"):
        numbers = [int(number) for number in _each(frames, "FrameContentSequence", keyword)]
        if len(set(numbers)) == len(frames):
            return numbers
    return []


def _placed(path: Path, pixels: np.ndarray, frames: Frames) -> Scan:
    """By the frames' positions in the patient, else their lines on the localizer, else positions that only count."""
    first = frames[0][0]
    axial, lateral = map(float, dicom.frame_value(first, 0, "PixelMeasuresSequence", "PixelSpacing") or (0, 0))
    place = partial(positioned_scan, path, pixels, axial_mm=axial, lateral_mm=lateral, eye=dicom.header_eye(first))

    stated = _each(frames, "PlanePositionSequence", "ImagePositionPatient")
    positions = np.array(stated or [(0, 0, 0)] * len(frames), float)
    orientations = _each(frames, "PlaneOrientationSequence", "ImageOrientationPatient")
    directions = np.array([row[:3] for row in orientations] or [(1, 0, 0)] * len(frames), float)
    in_patient = (positions @ _TO_EN_FACE, directions @ _TO_EN_FACE)
    are_apart = np.ptp(positions, axis=0).any()
    if are_apart and not _only_count_frames(positions):
        return place(*in_patient, mm_per_unit=1.0)

    if lines := _each(frames, "OphthalmicFrameLocationSequence", "ReferenceCoordinates"):
        starts, ends = (in_plane(np.array([(line[at + 1], line[at]) for line in lines])) for at in (0, -2))
        length = float(np.linalg.norm(ends[0] - starts[0]))  # a B-scan's own length gives the localizer's scale
        if length and (np.ptp(starts, axis=0).any() or not are_apart):
            return place(starts, ends - starts, mm_per_unit=lateral * (first.Columns - 1) / length)
    return replace(place(*in_patient, mm_per_unit=1.0), order=None)


def _only_count_frames(positions: np.ndarray) -> bool:
    """Converters write (0, 0, frame × step), whichever way the scan ran."""
    return not positions[:, :2].any() and positions[:, 2].min() == 0


def _pattern_is_not_raster(header: "Dataset") -> bool:
    meanings = " ".join(str(code.get("CodeMeaning")) for code in header.get("ScanPatternTypeCodeSequence") or [])
    curved = dicom.frame_value(header, 0, "OphthalmicFrameLocationSequence", "OphthalmicImageOrientation")
    return curved == "NONLINEAR" or any(word in meanings.lower() for word in ("radial", "circle", "cross", "grid"))


def _with_stated_step(scan: Scan, header: "Dataset") -> Scan:
    """Fills in the distance between B-scans where the positions gave none."""
    if not scan.raster or len(scan.pixels) == 1:
        return replace(scan, spacing=replace(scan.spacing, between_um=None))
    step, thickness = (
        header_spacing(None, None, abs(float(dicom.frame_value(header, 0, "PixelMeasuresSequence", keyword) or 0)))
        for keyword in ("SpacingBetweenSlices", "SliceThickness")
    )
    spacing = filled(scan.spacing, step)
    if spacing.between_um is None and thickness.between_um:
        return replace(scan, spacing=filled(spacing, thickness), spacing_source="header (between from SliceThickness)")
    return replace(scan, spacing=spacing)
