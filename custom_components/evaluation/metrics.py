"""Overlap and surface distances between two boolean masks of any dimension."""

from collections.abc import Sequence
from math import comb

import numpy as np

from custom_components.measure.regions import bounding_box

OVERLAP_METRICS = ("dice", "iou", "rand")
DISTANCE_METRICS = ("assd", "hd", "hd95")


def overlap(predicted: np.ndarray, reference: np.ndarray, *, total: int | None = None) -> dict[str, float]:
    """Return Dice, IoU and the adjusted Rand index. The reference must not be empty.

    Args:
        predicted: Boolean mask.
        reference: Boolean mask of the same shape.
        total: How many voxels were judged, if not the whole array. Only the Rand index depends on it.
    """
    in_predicted, in_reference, in_both = (
        int(np.count_nonzero(mask)) for mask in (predicted, reference, predicted & reference)
    )
    in_either = in_predicted + in_reference - in_both
    total = reference.size if total is None else total
    return {
        "dice": 2 * in_both / (in_predicted + in_reference),
        "iou": in_both / in_either,
        "rand": _adjusted_rand(in_predicted, in_reference, in_both, total) if in_predicted else 0.0,
    }


def surface_distances(
    predicted: np.ndarray,
    reference: np.ndarray,
    *,
    spacing: Sequence[float] | None = None,
    known: np.ndarray | None = None,
) -> dict[str, float]:
    """Return ASSD, HD and HD95 as MONAI defines them, or nothing if either mask has no surface.

    Args:
        predicted: Boolean mask, False wherever `known` is.
        reference: The same for the label.
        spacing: One step along each axis, in the unit of the result. By default 1.
        known: Where the label decides the class. If given, the border of that region is no surface.
    """
    box = bounding_box(predicted | reference, margin=1)
    if box is None:
        return {}
    surfaces = [_surface(mask[box], None if known is None else known[box]) for mask in (predicted, reference)]
    if not all(surface.any() for surface in surfaces):
        return {}
    step = np.ones(reference.ndim) if spacing is None else np.asarray(spacing, float)
    there, back = _distances(surfaces[0], surfaces[1], step), _distances(surfaces[1], surfaces[0], step)
    return {
        "assd": float((there.sum() + back.sum()) / (there.size + back.size)),
        "hd": float(max(there.max(), back.max())),
        "hd95": float(max(np.percentile(there, 95), np.percentile(back, 95))),
    }


def _adjusted_rand(in_predicted: int, in_reference: int, in_both: int, total: int) -> float:
    """From counts of voxel pairs, in Python's integers since their products overflow 64 bits."""

    def pairs(*sizes: int) -> int:
        return sum(comb(size, 2) for size in sizes)

    in_neither = total - in_predicted - in_reference + in_both
    together = pairs(in_both, in_predicted - in_both, in_reference - in_both, in_neither)
    first, second = pairs(in_predicted, total - in_predicted), pairs(in_reference, total - in_reference)
    most = (first + second) * pairs(total) - 2 * first * second
    return 2 * (together * pairs(total) - first * second) / most if most else 1.0


def _surface(mask: np.ndarray, known: np.ndarray | None) -> np.ndarray:
    """The voxels of a mask that share a face with one known to be outside it."""
    outside = ~mask if known is None else known & ~mask
    exposed = np.zeros(mask.shape, bool)
    for axis in range(mask.ndim):
        faces, beyond = np.moveaxis(exposed, axis, 0), np.moveaxis(outside, axis, 0)
        faces[1:] |= beyond[:-1]
        faces[:-1] |= beyond[1:]
        if known is None:
            faces[0] = faces[-1] = True
    return exposed & mask


def _distances(source: np.ndarray, target: np.ndarray, step: np.ndarray) -> np.ndarray:
    """From each source voxel to the nearest target voxel, in no particular order."""
    from scipy.spatial import KDTree

    distances = np.zeros(np.count_nonzero(source))
    # Voxels on both surfaces are at distance 0, and in a good prediction they are most of them.
    apart = _points(source & ~target, step)
    if len(apart):
        tree = KDTree(_points(target, step), leafsize=32, balanced_tree=False, compact_nodes=False)
        distances[: len(apart)] = tree.query(apart)[0]
    return distances


def _points(mask: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape)) * step
