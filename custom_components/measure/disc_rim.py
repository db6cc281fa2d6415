"""The width of the neuroretinal rim along rays from the centre of the disc."""

import cv2
import numpy as np

from custom_components.io.records import Eye
from custom_components.measure.disc_outline import Region

RAYS = 120
# Widths are averaged over this many rays (9°), or the thinnest point would follow the pixel staircase.
SMOOTHING_RAYS = 3
TIE_BREAK_RAYS = 61

RIM_COLUMNS = (
    "rim_to_disc_ratio",
    "thinnest_rim_clock",
    "thinnest_rim_sector",
    "rim_inferior_px",
    "rim_superior_px",
    "rim_nasal_px",
    "rim_temporal_px",
    "isnt",
)

# Quadrants clockwise from the top. The nose is to the right in a photograph of a right eye.
_QUADRANTS: dict[Eye | None, tuple[str, ...]] = {
    "right": ("superior", "nasal", "inferior", "temporal"),
    "left": ("superior", "temporal", "inferior", "nasal"),
    None: ("superior", "image right", "inferior", "image left"),
}
_ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False, dtype=np.float32)


def measure_rim(disc: Region, cup: Region, eye: Eye | None) -> dict[str, float | int | str | None]:
    """Return RIM_COLUMNS. Nasal, temporal and ISNT are None when the eye is unknown."""
    disc_radius, cup_radius = _radii(disc, cup)
    width = _smoothed(np.maximum(disc_radius - cup_radius, 0), SMOOTHING_RAYS)
    diameter = _smoothed(disc_radius + np.roll(disc_radius, RAYS // 2), SMOOTHING_RAYS)
    ratio = width / np.maximum(diameter, 1)
    # Where the rim is gone over a whole arc, the wide average picks the middle of that arc.
    thinnest = int(np.argmin(ratio + 1e-3 * _smoothed(ratio, TIE_BREAK_RAYS)))

    quadrants = _QUADRANTS[eye]
    widths = {name: round(float(value), 1) for name, value in zip(quadrants, width[:: RAYS // 4], strict=True)}
    isnt = [widths.get(name) for name in ("inferior", "superior", "nasal", "temporal")]
    known = [value for value in isnt if value is not None]
    values = (
        round(float(ratio.min()), 4),
        round(thinnest * 12 / RAYS) % 12 or 12,
        quadrants[round(thinnest * 4 / RAYS) % 4],
        *isnt,
        None if eye is None else "yes" if known == sorted(known, reverse=True) else "no",
    )
    return dict(zip(RIM_COLUMNS, values, strict=True))


def _radii(disc: Region, cup: Region) -> tuple[np.ndarray, np.ndarray]:
    """Distances in pixels from the disc's centre to where each ray last leaves the disc, and the cup."""
    x, y = disc.centre
    reach = np.hypot(*(disc.contour[:, 0] - (x, y)).T).max()
    steps = np.arange(reach + 3, dtype=np.float32)
    columns = (x + np.outer(np.sin(_ANGLES), steps)).astype(np.float32)
    rows = (y - np.outer(np.cos(_ANGLES), steps)).astype(np.float32)
    disc_rays, cup_rays = (cv2.remap(region.pixels * 255, columns, rows, cv2.INTER_LINEAR) for region in (disc, cup))
    return _last_crossing(disc_rays), _last_crossing(cup_rays)


def _last_crossing(rays: np.ndarray) -> np.ndarray:
    """Where each row of samples (0 to 255, ending in 0) last falls through the middle; 0 if it never rises."""
    inside = rays > 127
    hit = np.flatnonzero(inside.any(axis=1))
    last = rays.shape[1] - 1 - inside[hit, ::-1].argmax(axis=1)
    before, after = rays[hit, last].astype(float), rays[hit, last + 1]
    crossing = np.zeros(len(rays))
    crossing[hit] = last + (before - 127.5) / (before - after)
    return crossing


def _smoothed(values: np.ndarray, window: int) -> np.ndarray:
    half = window // 2
    return np.convolve(np.concatenate([values[-half:], values, values[:half]]), np.full(window, 1 / window), "valid")
