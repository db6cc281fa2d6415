"""What photographs and OCT share in DICOM. Names, dates and identifiers are never looked at."""

import io
import subprocess
import sys
from collections.abc import MutableSequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from custom_components.errors import UserError
from custom_components.io.facts import eye_named
from custom_components.io.files import has_dicom_mark, reading
from custom_components.io.limits import check_stack_size
from custom_components.io.records import Eye
from custom_components.process import quiet_log

if TYPE_CHECKING:
    from pydicom import Dataset

_SOP = "1.2.840.10008.5.1.4.1.1.77.1.5."
_SEGMENTATIONS = [f"1.2.840.10008.5.1.4.1.1.66.{number}" for number in (4, 7, 8)]
_JPEG = "1.2.840.10008.1.2.4."
# pydicom would prefer GDCM where it is installed, which can abort the whole process.
_DECODERS = {"1.2.840.10008.1.2.5": "pydicom", **{f"{_JPEG}{number}": "pillow" for number in (50, 90, 91)}}
_DECODE_SCRIPT = (
    "import io, sys, numpy, pydicom; saved = io.BytesIO(); "
    "numpy.save(saved, pydicom.dcmread(sys.argv[1]).pixel_array); sys.stdout.buffer.write(saved.getvalue())"
)


def read_header(path: Path) -> "Dataset":
    """Everything before the pixels, if they are a picture of a size within the limit."""
    import pydicom

    with reading(path):
        if not has_dicom_mark(path):
            raise UserError(f"{path}: the file is truncated or not DICOM, as it lacks the DICM mark; export it again.")
        header = pydicom.dcmread(path, stop_before_pixels=True)
        _refuse_derived(path, header)
        if not header.get("Rows") or not header.get("Columns"):
            raise UserError(f"{path}: this DICOM holds no picture, being a report or truncated; export the images.")
        check_stack_size(path, frame_count(header), header.Rows, header.Columns)
        return header


def _refuse_derived(path: Path, header: "Dataset") -> None:
    """These have the frames and geometry of the scan that they were made from, so they would pass for it."""
    sop_class, modality = header.get("SOPClassUID"), header.get("Modality")
    if sop_class in _SEGMENTATIONS or modality == "SEG":
        raise UserError(f"{path}: this is a DICOM segmentation, not an image; give the image that it was drawn on.")
    if sop_class == f"{_SOP}8" or modality == "OPTBSV":
        raise UserError(f"{path}: this is an OCT angiography flow cube; give the structural scan of the same visit.")


def frame_count(header: "Dataset") -> int:
    """The number of frames, which single-frame files need not state."""
    return int(header.get("NumberOfFrames") or 1)


def is_tomography(header: "Dataset") -> bool:
    """Whether the file says that it holds B-scans."""
    says_so = header.get("SOPClassUID") == f"{_SOP}4" or header.get("Modality") in ("OPT", "OCT")
    return says_so and not is_front_view(header)  # OCT-Converter gives its photographs the SOP class of B-scans


def is_front_view(header: "Dataset") -> bool:
    """Whether the file says that it is a photograph, a localizer, an en-face view or a thickness map."""
    if "LOCALIZER" in (header.get("ImageType") or ()):
        return True
    sop_class = header.get("SOPClassUID")
    return sop_class in [f"{_SOP}{n}" for n in (1, 2, 5, 6, 7)] or header.get("Modality") in ("OP", "OPM", "OPTENF")


def has_burned_in_text(header: "Dataset") -> bool:
    """Whether the file says that its pixels show who the patient is."""
    return str(header.get("BurnedInAnnotation")).upper() == "YES"


def frame_value(header: "Dataset", frame: int, group: str, keyword: str) -> Any:
    """An attribute from the frame's own functional group, else the shared one, else the top level."""
    own = (header.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    shared = header.get("SharedFunctionalGroupsSequence") or []
    items = [item for groups in (*own, *shared) for item in groups.get(group) or []]
    return next((item.get(keyword) for item in (*items, header) if not _is_empty(item.get(keyword))), None)


def _is_empty(value: Any) -> bool:
    """An attribute with several values can be empty as a whole or in each of them."""
    return all(part in (None, "") for part in (value if isinstance(value, MutableSequence) else [value]))


def header_eye(header: "Dataset") -> Eye | None:
    """The eye, from whichever of DICOM's three attributes has it."""
    frame = frame_value(header, 0, "FrameAnatomySequence", "FrameLaterality")
    return next(filter(None, map(eye_named, (header.get("ImageLaterality"), frame, header.get("Laterality")))), None)


def read_frames(path: Path) -> np.ndarray:
    """(frame, row, column) with bright as high, or (frame, row, column, RGB), at the file's own bit depth."""
    import pydicom

    # pydicom logs a decoder's traceback and then raises the same cause, which is reported in one line.
    with reading(path), quiet_log("pydicom.pixels.decoders.base", keeping=lambda record: not record.exc_info):
        dataset = pydicom.dcmread(path)
        if "PixelData" not in dataset:
            raise EOFError("no pixel data")
        if dataset.PhotometricInterpretation == "RGB" and dataset.SamplesPerPixel == 1:  # as OCT-Converter writes it
            dataset.SamplesPerPixel, dataset.PlanarConfiguration = 3, 0
        pixels = _decompress(dataset, path)
        if frame_count(dataset) == 1:
            pixels = pixels[None]
        if len(pixels) != frame_count(dataset) or pixels.shape[1:3] != (dataset.Rows, dataset.Columns):
            raise ValueError("the pixels do not have the size that the header states")
        return _for_display(pixels, dataset)


def _decompress(dataset: "Dataset", path: Path) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    is_deep_colour = dataset.BitsAllocated > 8 and dataset.SamplesPerPixel > 1  # beyond Pillow
    has_decoder = syntax in _DECODERS and not is_deep_colour
    if has_decoder and not _is_pydicom_2():
        dataset.pixel_array_options(decoding_plugin=_DECODERS[syntax])
    try:
        if syntax.is_compressed and not has_decoder and find_spec("gdcm"):
            return _decompress_apart(path)
        return dataset.pixel_array
    except (RuntimeError, NotImplementedError, OSError) as error:
        if "missing" in str(error) and "dependenc" in str(error):
            raise UserError(f"{path}: {syntax.name} needs a decoder; run `pip install python-gdcm`.") from error
        if syntax.startswith(f"{_JPEG}9") and "zeiss" in str(dataset.get("Manufacturer")).lower():
            raise UserError(
                f"{path}: its JPEG 2000 cannot be decoded, and some Cirrus exports scramble it; export it as .img or "
                "as uncompressed DICOM."
            ) from error
        raise


def _decompress_apart(path: Path) -> np.ndarray:
    """In a process of its own, because GDCM meets some damage by aborting and other damage with a printed remark."""
    child = subprocess.run([sys.executable, "-P", "-c", _DECODE_SCRIPT, path], capture_output=True, check=False)
    if child.returncode or b"Corrupt JPEG" in child.stderr:
        raise OSError("its compressed pixels cannot be decoded")
    return np.load(io.BytesIO(child.stdout))


def _for_display(pixels: np.ndarray, dataset: "Dataset") -> np.ndarray:
    colours = dataset.PhotometricInterpretation
    if colours == "MONOCHROME1":
        return (2**dataset.BitsStored - 1 - pixels.astype(np.int32)).astype(pixels.dtype)
    if colours == "PALETTE COLOR":
        return _pixel_tools().apply_color_lut(pixels, dataset)
    if colours in ("YBR_FULL", "YBR_FULL_422") and _is_pydicom_2():  # later versions convert it themselves
        return _pixel_tools().convert_color_space(pixels, colours, "RGB")
    return pixels


def _pixel_tools() -> Any:
    from importlib import import_module

    return import_module("pydicom.pixel_data_handlers.util" if _is_pydicom_2() else "pydicom.pixels")


def _is_pydicom_2() -> bool:
    import pydicom

    return pydicom.__version__.startswith("2.")
