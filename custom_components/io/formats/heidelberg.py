"""Heidelberg Spectralis .vol and XML exports. The patient's fields are never parsed."""

import math
import re
import struct
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from custom_components.errors import UserError
from custom_components.io.facts import eye_named, filled, header_spacing
from custom_components.io.files import first_bytes
from custom_components.io.formats.raster import in_plane, positioned_scan
from custom_components.io.formats.stacks import grey_stack, pictures_of
from custom_components.io.limits import check_stack_size
from custom_components.io.records import Eye, Scan

CIRCLE, RADIAL = 2, 5  # scan pattern codes, in .vol and .e2e

# Width, B-scans, depth; their steps in mm; the localizer's size; eye; scan pattern.
_VOL_HEADER = struct.Struct("<12x3I3d2I28x4s8xi")
_VOL_HEADER_SIZE = 2048

_XML_ROUNDING_MM = 0.00005  # XML states its scales to 0.1 µm
_SPECTRALIS_AXIAL_MM = 0.00387167  # as .vol files state it


def as_displayed(reflectivity: np.ndarray) -> np.ndarray:
    """uint8 from raw linear values, on the logarithmic scale of the vendor's pictures. The largest float is no data."""
    valid = np.where((reflectivity >= 0) & (reflectivity < 1e38), reflectivity, 0)
    return np.rint(np.clip((np.log(valid + 2.44e-4) + 8.3) / 8.285, 0, 1) * 255).astype(np.uint8)


def scan_along_lines(
    path: Path,
    pixels: np.ndarray,
    lines: np.ndarray,
    *,
    axial_mm: float,
    lateral_mm: float,
    eye: Eye | None,
    raster: bool,
) -> Scan:
    """A scan from each B-scan's start x, y and end x, y on the localizer, in mm."""
    if not raster:
        return Scan(pixels, header_spacing(axial_mm, lateral_mm, None), eye, raster=False)
    starts, ends = in_plane(lines[:, :2]), in_plane(lines[:, 2:])
    return positioned_scan(
        path, pixels, starts, ends - starts, axial_mm=axial_mm, lateral_mm=lateral_mm, mm_per_unit=1.0, eye=eye
    )


def read_vol(path: Path) -> Scan:
    """A raw .vol export."""
    with path.open("rb") as file:
        header = file.read(_VOL_HEADER_SIZE)
        if not re.match(rb"[ -~]{3}", header) or len(header) < _VOL_HEADER_SIZE:
            raise ValueError("no Heidelberg .vol header")
        width, count, depth, lateral, between, axial, *localizer, eye, pattern = _VOL_HEADER.unpack_from(header)
        check_stack_size(path, count, depth, width)
        first = file.seek(_VOL_HEADER_SIZE + localizer[0] * localizer[1])
        (skip,) = struct.unpack("<12xI", file.read(16))  # the size of each B-scan's header
        stride = skip + 4 * depth * width
        if (size := path.stat().st_size) < first + count * stride:
            raise EOFError(f"{size} of {first + count * stride} bytes")
        pixels, lines = np.empty((count, depth, width), np.uint8), np.empty((count, 4))
        file.seek(first)
        for index in range(count):
            block = file.read(stride)
            lines[index] = struct.unpack_from("<4d", block, 16)
            pixels[index] = as_displayed(np.frombuffer(block, "<f4", offset=skip).reshape(depth, width))
    raster = pattern not in (CIRCLE, RADIAL)
    eye = eye_named(eye.decode(errors="ignore"))
    scan = scan_along_lines(path, pixels, lines, axial_mm=axial, lateral_mm=lateral, eye=eye, raster=raster)
    step = header_spacing(None, None, between if scan.raster and count > 1 else None)
    return replace(scan, spacing=filled(step, scan.spacing))


def is_xml_export(path: Path) -> bool:
    """Whether an .xml file is Heidelberg's."""
    return b"<HEDX" in first_bytes(path, 1024)


def xml_series(path: Path) -> list[ElementTree.Element]:
    """The series of an XML export that hold B-scans."""
    series = [one for one in _xml_root(path).iter("Series") if _b_scans(one)]
    if not series:
        raise UserError(f"{path}: it lists no B-scans; give a Heidelberg XML export of an OCT scan.")
    return series


def xml_pictures(path: Path) -> list[Path]:
    """Every picture that an XML export refers to, localizers too."""
    return [_picture(path, image) for image in _xml_root(path).iter("Image")]


def read_xml(path: Path, index: int) -> Scan:
    """One series of an XML export, from the pictures beside it."""
    series = xml_series(path)[index]
    images = _b_scans(series)
    pixels, doubts = grey_stack(pictures_of(path, [_picture(path, image) for image in images]))

    def number(image: ElementTree.Element, name: str) -> float:
        return float(image.findtext(f"OphthalmicAcquisitionContext/{name}") or "nan")

    stated = (number(images[0], "Height"), number(images[0], "Width"))
    if np.isfinite(stated).all() and stated != pixels.shape[1:]:
        raise UserError(f"{path}: its pictures do not have the size that it states; export them again, unscaled.")
    names = [f"{end}/Coord/{axis}" for end in ("Start", "End") for axis in "XY"]
    lines = np.array([[number(image, name) for name in names] for image in images])
    scan = scan_along_lines(
        path,
        pixels,
        lines,
        axial_mm=_unrounded(number(images[0], "ScaleY"), _SPECTRALIS_AXIAL_MM),
        lateral_mm=_unrounded(number(images[0], "ScaleX"), math.dist(lines[0, :2], lines[0, 2:]) / pixels.shape[2]),
        eye=eye_named(images[0].findtext("Laterality") or series.findtext("Laterality")),
        raster=not re.search("circ|star|radial", series.findtext("Type", "").lower()),
    )
    return replace(scan, doubts=scan.doubts + doubts)


def _xml_root(path: Path) -> ElementTree.Element:
    """Some exports are in a Windows code page without saying so. All that is read here is ASCII."""
    return ElementTree.fromstring(path.read_text(encoding="utf-8-sig", errors="replace"))


def _unrounded(stated_mm: float, exact_mm: float) -> float:
    """The exact scale, if the stated one is that, rounded."""
    return exact_mm if abs(stated_mm - exact_mm) <= _XML_ROUNDING_MM else stated_mm


def _b_scans(series: ElementTree.Element) -> list[ElementTree.Element]:
    return [image for image in series.findall("Image") if image.findtext("ImageType/Type") == "OCT"]


def _picture(path: Path, image: ElementTree.Element) -> Path:
    """The export records where it was first written, so only the file's name still holds."""
    return path.parent / re.split(r"[\\/]", image.findtext("ImageData/ExamURL", "").strip())[-1]
