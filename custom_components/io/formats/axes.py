"""Finds which way a retina lies in a NIfTI, NRRD or MetaImage file, whose headers have no word for it."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from custom_components.io.facts import header_spacing, known
from custom_components.io.formats.pictures import to_uint8
from custom_components.io.formats.volumes import read_volume, voxel_sizes_mm
from custom_components.io.frame import find_frame
from custom_components.io.records import Grid, Scan, Spacing


def read_volume_scan(path: Path) -> Scan:
    """The file as (B-scan, depth, width) with the vitreous at the top, and the way back."""
    volume = read_volume(path)
    voxels = to_uint8(volume.voxels.T).T
    sizes = voxel_sizes_mm(volume.steps, volume.unit)
    grid = volume.grid(find_axes(voxels, sizes))
    pixels = voxels.transpose(grid.axes)
    flipped = (1,) if is_upside_down(pixels) else ()
    spacing = grid_spacing(grid)
    doubts: tuple[str, ...] = ()
    if not known(spacing) and any(sizes):
        steps = " × ".join(f"{size:.4g}" for size in sizes if size)
        doubts = (f"the header's spacing of {steps} mm is not that of an OCT scan and was ignored; state the spacing",)
    return Scan(np.flip(pixels, flipped), spacing, doubts=doubts, grid=grid, flipped=flipped)


def grid_spacing(grid: Grid) -> Spacing:
    """The spacing that a file's header states."""
    between, axial, lateral = (voxel_sizes_mm(grid.steps, grid.unit)[axis] for axis in grid.axes)
    return header_spacing(axial, lateral, between) if axial is None or axial < 0.2 else Spacing()


def viewer_grid(scan: Scan) -> Grid:
    """The grid that ITK-based viewers give to a stack of pictures, so that the mask lies on it."""
    sizes = (scan.spacing.lateral_um, scan.spacing.axial_um, scan.spacing.between_um)
    steps = np.array([size / 1000 if size else 1.0 for size in sizes])
    affine = np.diag([*steps * (-1, -1, 1), 1])
    return Grid(scan.pixels.shape[::-1], (2, 1, 0), affine, steps, "mm" if any(sizes) else "unknown")


def find_axes(voxels: np.ndarray, sizes: Sequence[float | None]) -> tuple[int, int, int]:
    """The axes that are B-scan, depth and width.

    Depth is the axis along which the retina's layers show, or failing that the most finely sampled. Of the other two,
    B-scans lie along the more coarsely sampled, or failing that the shorter, or the later.
    """
    depth = _layered_axis(voxels)
    if depth is None:
        options = [axis for axis in (1, 0, 2) if voxels.shape[axis] > 1] or [1]
        if len(options) == 3 and not any(sizes):
            options.remove(min((2, 0, 1), key=lambda axis: voxels.shape[axis]))
        depth = min(options, key=lambda axis: sizes[axis] or np.inf)
    first, second = (axis for axis in range(3) if axis != depth)
    a, b = sizes[first], sizes[second]
    if 1 not in (voxels.shape[first], voxels.shape[second]) and a and b and not np.isclose(a, b, rtol=0.05):
        first_is_b_scan = a > b
    else:
        first_is_b_scan = voxels.shape[first] < voxels.shape[second]
    return (first, depth, second) if first_is_b_scan else (second, depth, first)


def is_upside_down(pixels: np.ndarray) -> bool:
    """Whether the glow of the choroid lies clearly above the bright retina, and the dark vitreous below it."""
    some = _without_padding(find_frame(pixels).bscans(pixels[:: max(1, len(pixels) // 7)]))
    a_scans = np.hstack([cv2.resize(b_scan, (32, 128), interpolation=cv2.INTER_AREA) for b_scan in some]).astype(float)
    a_scans -= np.percentile(a_scans, 10, axis=0)
    a_scans /= np.maximum(a_scans.max(axis=0), 1)
    bright = a_scans > 0.55
    top, bottom = bright.argmax(axis=0), len(bright) - 1 - bright[::-1].argmax(axis=0)
    margin = np.arange(2, 10)[:, None]
    clear = np.flatnonzero((top >= margin.max()) & (bottom < len(bright) - margin.max()))
    if len(clear) < 0.25 * a_scans.shape[1]:
        return False
    above, below = a_scans[top[clear] - margin, clear], a_scans[bottom[clear] + margin, clear]
    return bool(np.median(above.mean(axis=0) - below.mean(axis=0)) > 0.08)


def _without_padding(pixels: np.ndarray) -> np.ndarray:
    """Some exports pad with white, which would pass for tissue."""
    return pixels * (pixels < 240)


def _layered_axis(voxels: np.ndarray) -> int | None:
    """The axis along which the mean brightness varies far more than along the others."""
    sample = _without_padding(voxels[tuple(slice(None, None, max(1, size // 64)) for size in voxels.shape)])
    variances = np.array([sample.mean(axis=others).var() for others in ((1, 2), (0, 2), (0, 1))])
    runner_up, best = np.sort(variances)[1:]
    return int(variances.argmax()) if best > max(2 * runner_up, 0.05 * sample.var()) else None
