"""The optic cup: a gap through the whole retina that is no hole, since no RPE lies beneath it."""

from dataclasses import dataclass

import numpy as np

from custom_components.fields import Random, smooth_noise
from custom_components.labels import BACKGROUND, NOT_EDEMA
from custom_components.srdi.bscan import BScan


@dataclass(frozen=True)
class NerveHead:
    """Sizes in µm. `fade_um` is how deep the light reaches into its tissue."""

    radius_um: float
    cup_um: float
    depth_um: float
    steepness: float
    fade_um: float


def draw_nerve_head(random: Random) -> NerveHead:
    radius = random.uniform(550, 950)
    return NerveHead(radius, radius * random.uniform(0.25, 0.8), *random.uniform((200, 1.5, 150), (800, 5, 450)))


def paint_nerve_head(bscan: BScan, head: NerveHead, column: float, across_um: float, random: Random) -> None:
    vitreous = bscan.stitched_vitreous(random)
    distance = np.hypot(bscan.offsets_um(column), across_um)
    surface = bscan.top + head.depth_um * np.exp(-((distance / head.cup_um) ** head.steepness)) / bscan.axial_um
    depth = (bscan.rows - surface) * bscan.axial_um
    streaks = np.exp(0.2 * smooth_noise(random, depth.shape, (60, 4)) + 0.1 * smooth_noise(random, depth.shape, 1.5))
    fibres = vitreous + 1.2 * (bscan.tissue_level - vitreous.mean()) * np.exp(-np.abs(depth) / head.fade_um) * streaks
    bscan.pixels += (fibres - bscan.pixels) * np.clip((head.radius_um - distance) / 120, 0, 1) * (depth > 0)
    bscan.paint((depth <= 0) & (bscan.rows > bscan.top - 5) & (surface > bscan.top + 1), vitreous, BACKGROUND)
    inside = (depth > 0) & (distance < head.radius_um)
    bscan.mark(inside, BACKGROUND)
    bscan.mark(inside & (depth < 400), NOT_EDEMA)  # no grader says where the retina ends here
