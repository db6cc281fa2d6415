"""Topcon .fda and .fds files: a list of named chunks. The patient's chunk is never read."""

import io
import math
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from custom_components.errors import UserError
from custom_components.io.facts import header_spacing
from custom_components.io.limits import check_stack_size, read_exactly
from custom_components.io.records import Eye, Scan

_FILE_HEADER_SIZE = 15
_JPEG_HEADER = struct.Struct("<B8x3I4x")  # scan mode, width, depth, B-scans
_RAW_HEADER = struct.Struct("<B2I4xI5x")  # the same
_FIELD_OFFSETS = {b"@PARAM_SCAN_04": 12, b"@PARAM_SCAN_02": 21}  # of width and height in mm, and axial µm
_EYES: dict[bytes, Eye] = {b"\0": "right", b"\1": "left"}
_LINE_MODE, _CIRCLE_MODE, _CUBE_MODE = 0, 1, 2
_FEWEST_IN_CUBE = 64


def read_topcon(path: Path) -> Scan:
    """The volume of an .fda or .fds file."""
    with path.open("rb") as file:
        chunks = _chunks(file)

        def seek(*names: bytes) -> bytes | None:
            name = next((name for name in names if name in chunks), None)
            file.seek(chunks[name] if name else 0)
            return name

        if seek(b"@IMG_JPEG"):
            mode, pixels = _compressed(file, path)
        elif seek(b"@IMG_SCAN_03"):
            mode, pixels = _raw(file, path)
        else:
            raise UserError(f"{path}: it holds no B-scans in a form that can be read; export it as DICOM.")
        eye = _EYES.get(file.read(1)) if seek(b"@CAPTURE_INFO_02", b"@CAPTURE_INFO") else None
        width_mm = height_mm = axial_um = 0.0
        if name := seek(*_FIELD_OFFSETS):
            width_mm, height_mm, axial_um = struct.unpack_from("<3d", file.read(64), _FIELD_OFFSETS[name])

    count, _, width = pixels.shape
    doubts: tuple[str, ...] = ()
    if mode not in (_CIRCLE_MODE, _CUBE_MODE) and count >= _FEWEST_IN_CUBE:
        doubts = (f"Topcon scan mode {mode} was taken for a cube of horizontal B-scans",)
    raster = mode == _CUBE_MODE or (mode == _LINE_MODE and count == 1) or bool(doubts)
    is_volume = raster and count > 1
    length_mm = math.pi * width_mm if mode == _CIRCLE_MODE else width_mm  # a circle's width is its diameter
    spacing = header_spacing(axial_um / 1000, length_mm / width, height_mm / count if is_volume else None)
    return Scan(pixels, spacing, eye, "superior_first" if is_volume else None, raster=raster, doubts=doubts)


def _chunks(file: BinaryIO) -> dict[bytes, int]:
    if file.read(_FILE_HEADER_SIZE)[:4] != b"FOCT":
        raise ValueError("no Topcon header")
    starts = {}
    while (length := file.read(1)) != b"\0":
        if not length:
            raise EOFError("it ends before its last chunk")
        name, size = struct.unpack(f"<{length[0]}sI", file.read(length[0] + 4))
        starts[name] = file.tell()
        file.seek(size, io.SEEK_CUR)
    return starts


def _compressed(file: BinaryIO, path: Path) -> tuple[int, np.ndarray]:
    mode, width, depth, count = _JPEG_HEADER.unpack(file.read(_JPEG_HEADER.size))
    check_stack_size(path, count, depth, width)
    b_scans = []
    for _ in range(count):
        (size,) = struct.unpack("<I", file.read(4))
        with Image.open(io.BytesIO(read_exactly(file, size)), formats=("JPEG2000", "JPEG")) as image:
            if image.size != (width, depth):
                raise ValueError("a B-scan does not have the size that the header states")
            b_scans.append(np.asarray(image.convert("L")))
    return mode, np.stack(b_scans)


def _raw(file: BinaryIO, path: Path) -> tuple[int, np.ndarray]:
    """16-bit values that sit on a high noise floor, which the vendor's pictures show as nearly black."""
    mode, width, depth, count = _RAW_HEADER.unpack(file.read(_RAW_HEADER.size))
    check_stack_size(path, count, depth, width)
    raw = np.frombuffer(read_exactly(file, 2 * count * depth * width), "<u2").reshape(count, depth, width)
    low, high = np.percentile(raw[:: max(1, count // 8)], (10, 99.99))
    table = np.clip((np.arange(2**16) - low) * 255 / max(high - low, 1), 0, 255).round().astype(np.uint8)
    return mode, np.stack([table[b_scan] for b_scan in raw])
