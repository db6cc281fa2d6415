"""Zeiss Cirrus .img exports: bare bytes, with the scan's size and eye in the file's name."""

import re
from pathlib import Path

import numpy as np

from custom_components.errors import UserError
from custom_components.io.facts import eye_named
from custom_components.io.limits import check_stack_size
from custom_components.io.records import Scan

_DEPTH = 1024
_CUBES = ((512, 128), (200, 200))  # A-scans and B-scans
_CUBE_IN_NAME = re.compile(r"(\d+)x(\d+)(?!\d*\s*mm)")  # "6x6 mm" is the field


def read_img(path: Path) -> Scan:
    """A cube. The file states neither its spacing nor the order of its B-scans."""
    if "flowcube" in path.name.lower():
        raise UserError(f"{path}: this is an OCT angiography flow cube, not a structural scan; give the cube_z file.")
    size = path.stat().st_size
    cubes = [(int(width), int(count)) for width, count in _CUBE_IN_NAME.findall(path.name)] or _CUBES
    width, count = next((cube for cube in cubes if cube[0] * cube[1] * _DEPTH == size), (0, 0))
    if not count:
        expected = " or ".join(f"{width}x{count}" for width, count in cubes)
        raise UserError(
            f"{path}: {size} bytes is not a Cirrus cube of {expected} A-scans, so it is truncated or another kind of "
            "scan; give the cube_z or cube_raw file under its exported name."
        )
    check_stack_size(path, count, _DEPTH, width)
    pixels = np.fromfile(path, np.uint8).reshape(count, _DEPTH, width)
    eye = re.search(r"_(O[DS])_", path.name)
    return Scan(pixels[:, ::-1, ::-1], eye=eye and eye_named(eye[1]), eye_source="file name")  # stored turned by 180°
