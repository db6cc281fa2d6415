"""Aligns B-scans as their device does. A-scans move whole and by whole voxels, so no thickness or label changes."""

import cv2
import numpy as np

from custom_components.io.records import Shift


def registered(volume: np.ndarray, shifts: tuple[Shift, ...]) -> np.ndarray:
    """uint8 (B-scan, depth, width) as stored, with each B-scan moved by its shift, if there are any."""
    return _moved(volume, shifts, back=False)


def unregistered(volume: np.ndarray, shifts: tuple[Shift, ...]) -> np.ndarray:
    """The way back, for all that stayed in the frame."""
    return _moved(volume, shifts, back=True)


def _moved(volume: np.ndarray, shifts: tuple[Shift, ...], *, back: bool) -> np.ndarray:
    if not shifts:
        return volume
    _, depth, width = volume.shape
    rows, columns = np.arange(depth, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)
    sign = 1 if back else -1
    moved = np.empty(volume.shape, np.uint8)
    for b_scan, shift, target in zip(volume, shifts, moved, strict=True):
        from_columns = columns + sign * round(shift.right)
        stored_columns = columns if back else from_columns
        from_rows = rows + sign * np.rint(shift.down + shift.slope * (stored_columns - width / 2))
        vitreous = int(np.bincount(b_scan[0]).argmax())  # its grey or its label fills what moves into the frame
        source = np.ascontiguousarray(b_scan)
        target[...] = cv2.remap(
            source, np.tile(from_columns, (depth, 1)), from_rows, cv2.INTER_NEAREST, borderValue=(vitreous,)
        )
    return moved
