"""Size limits, well above real files, which readers check from the header before they decode."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from custom_components.errors import UserError

MAX_PIXELS = 80_000_000
MAX_VOXELS = 600_000_000
MAX_B_SCANS = 4096

_PART_BYTES = 2**22


def check_picture_size(path: Path, rows: int, columns: int) -> None:
    """Refuses one picture or B-scan."""
    if rows * columns > MAX_PIXELS:
        raise picture_too_large(path, f"{columns} × {rows} pixels")


def picture_too_large(path: Path, size: str) -> UserError:
    """The refusal of a picture of that size."""
    return UserError(f"{path}: {size} is too large, past the limit of {MAX_PIXELS // 10**6} megapixels; reduce it.")


def check_volume_size(path: Path, shape: Sequence[int]) -> None:
    """Refuses a volume, in any axis order."""
    sizes = sorted(map(int, shape))
    if math.prod(sizes) > MAX_VOXELS or math.prod(sizes[-2:]) > MAX_PIXELS:
        raise UserError(
            f"{path}: {size_text(shape)} voxels is too large, past the limit of {MAX_VOXELS // 10**6} million in "
            f"all or {MAX_PIXELS // 10**6} million in a plane; crop or reduce it."
        )


def check_stack_size(path: Path, count: int, rows: int, columns: int) -> None:
    """Refuses a volume that is read one B-scan at a time."""
    if count > MAX_B_SCANS:
        raise UserError(f"{path}: too many B-scans, past the limit of {MAX_B_SCANS}; give one volume at a time.")
    check_volume_size(path, (count, rows, columns))


def read_exactly(file: BinaryIO, size: int) -> bytearray:
    """The next `size` bytes, in parts, so that memory follows what the file holds and not what its header claims."""
    data = bytearray()
    while len(data) < size:
        part = file.read(min(size - len(data), _PART_BYTES))
        if not part:
            raise EOFError(f"{len(data)} of {size} bytes")
        data += part
    return data


def size_text(shape: Sequence[int]) -> str:
    """A shape as messages give it."""
    return " × ".join(map(str, shape))
