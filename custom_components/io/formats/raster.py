"""What the positions of B-scans say about a volume."""

from pathlib import Path

import numpy as np

from custom_components.errors import UserError
from custom_components.io.facts import header_spacing
from custom_components.io.records import BScanOrder, Eye, Scan

NOT_HORIZONTAL = "the B-scans are not horizontal, so the names of the ETDRS sectors do not apply"


def positioned_scan(
    path: Path,
    pixels: np.ndarray,
    starts: np.ndarray,
    directions: np.ndarray,
    *,
    axial_mm: float | None,
    lateral_mm: float | None,
    mm_per_unit: float | None,
    eye: Eye | None,
) -> Scan:
    """A scan with its B-scans in spatial order, and the spacing, order and pattern that their positions give.

    Args:
        starts: (B-scan, 3) where each begins: to the right and downwards in the usual en-face view, and into the eye.
        directions: (B-scan, 3) along each, of any length.
        mm_per_unit: The scale of `starts`, if known.

    Raises:
        UserError: B-scans are missing or unevenly spaced.
    """
    spacing = header_spacing(axial_mm, lateral_mm, None)
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    if not (np.isfinite([starts, directions]).all() and (lengths > 0).all()):
        return Scan(pixels, spacing, eye)
    directions = directions / lengths
    along = directions[0]
    if (directions @ along).min() < np.cos(np.radians(2)):
        return Scan(pixels, spacing, eye, raster=False)

    horizontal = abs(along[0]) > np.cos(np.radians(15))
    flipped = (2,) if horizontal and along[0] < 0 else ()
    pixels = np.flip(pixels, flipped)
    offsets = starts - starts[0]
    offsets -= np.outer(offsets @ along, along)
    distances = np.linalg.norm(offsets, axis=1)
    if distances.max() < 1e-6:  # one B-scan, or positions that are only placeholders
        return Scan(pixels, spacing, eye, flipped=flipped)

    across = offsets[distances.argmax()] / distances.max()
    places = offsets @ across
    stored_at = () if (np.diff(places) > 0).all() else tuple(np.argsort(places).tolist())
    if stored_at:
        pixels, places = pixels[list(stored_at)], np.sort(places)
    _check_even(path, np.diff(places))
    step_mm = np.ptp(places) / (len(places) - 1) * mm_per_unit if mm_per_unit else None
    order: BScanOrder | None = None
    if horizontal and abs(across[1]) > 0.7:
        order = "superior_first" if across[1] > 0 else "inferior_first"
    doubts = () if horizontal else (NOT_HORIZONTAL,)
    spacing = header_spacing(axial_mm, lateral_mm, step_mm)
    return Scan(pixels, spacing, eye, order, doubts=doubts, flipped=flipped, stored_at=stored_at)


def in_plane(points: np.ndarray) -> np.ndarray:
    """(right, down) on the en-face view as the three coordinates that `positioned_scan` takes."""
    return np.pad(np.asarray(points, float), ((0, 0), (0, 1)))


def _check_even(path: Path, steps: np.ndarray) -> None:
    if steps.min() <= 0.05 * steps.mean():
        raise UserError(f"{path}: several B-scans lie at the same position; export one B-scan per position.")
    usual = np.sort(steps)[(len(steps) - 1) // 2]
    worst = int(np.abs(steps - usual).argmax())
    if abs(steps[worst] - usual) > 0.4 * usual:
        raise UserError(
            f"{path}: there is a gap after B-scan {worst + 1} of {steps[worst] / usual:.1f} times the usual step, so "
            "B-scans are missing or unevenly spaced; export the whole volume."
        )
