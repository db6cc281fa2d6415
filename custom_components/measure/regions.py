"""Where a mask is."""

import numpy as np


def bounding_box(mask: np.ndarray, *, margin: int = 0) -> tuple[slice, ...] | None:
    """Slices that hold every True voxel and a margin, or None for an empty mask."""
    box = []
    for _ in range(mask.ndim):
        occupied = np.flatnonzero(mask.any(axis=tuple(range(1, mask.ndim))))
        if not occupied.size:
            return None
        box.append(slice(max(occupied[0] - margin, 0), occupied[-1] + 1 + margin))
        mask = np.asarray(mask[box[-1]].any(axis=0))
    return tuple(box)
