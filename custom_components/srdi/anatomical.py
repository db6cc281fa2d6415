"""Anatomical injection: the retina is pushed aside, lifted and curled round the gap, not cut away."""

import cv2
import numpy as np

from custom_components.fields import Random, single, smooth_noise
from custom_components.labels import BACKGROUND, EDEMA, HOLE, RETINA, UNDIVIDED
from custom_components.srdi.bscan import BScan
from custom_components.srdi.shapes import CystRing, Defect

LID_LEVEL = 0.85  # the hole's label ends this far from the waist up to the crest


def inject_anatomical(bscan: BScan, defect: Defect, column: float, across_um: float, random: Random) -> None:
    """Cut `defect`, centred on `column` and `across_um` away from this B-scan, into it."""
    axial, radius = bscan.axial_um, defect.waist_um / 2
    x = bscan.offsets_um(column)
    y = across_um * defect.aspect
    distance = np.sqrt(x**2 + y**2 + defect.roof_um**2 + 1, dtype=np.float32)
    if distance.min() > radius + defect.nose_um + 2.5 * defect.reach_um:
        return
    vitreous = bscan.stitched_vitreous(random)
    contrast = bscan.tissue_level - vitreous.mean()
    side = single(1 + defect.lopsided[:, None] * x / np.hypot(distance, radius))
    bed_um = min(defect.bed_um, 0.65 * float((bscan.bottom - bscan.top)[round(column)]) * axial)
    floor = bscan.bottom - (defect.rpe_um + bed_um) / axial
    height = (floor - bscan.rows) * axial

    # Each column takes its tissue from nearer the centre, and is thickened to the rim's height.
    nearness = np.exp(-((np.maximum(distance - radius - defect.nose_um, 0) / defect.reach_um) ** 2))
    source = column + x * np.maximum(1 - 0.5 * radius * nearness / distance, 0) / bscan.lateral_um
    source_floor, source_top = (single(np.interp(source, np.arange(len(x)), rows)) for rows in (floor, bscan.top))
    thickness = np.maximum(source_floor - source_top, 2) * axial
    crest = thickness + (defect.crest_um * side[0] - thickness) * nearness
    waist = defect.waist_level * defect.crest_um * side[1]

    grain = (22 / axial, 45 / bscan.lateral_um)
    beyond = distance - radius + defect.roughness_um * smooth_noise(random, height.shape, grain)
    rounded = (1 - (1 - np.clip(beyond / (defect.nose_um * side[3]), 0, 1)) ** 2) ** defect.nose_power
    upper = waist + (crest - waist) * rounded
    lower = waist * (1 - np.clip(beyond / (defect.undercut_um * side[2]), 0, 1) ** defect.undercut_power)
    level = np.clip((height - lower) / np.maximum(upper - lower, 1), 0, 1)
    share = np.clip(height / crest + defect.curl * (level - height / crest), 0, 1)
    # Swelling is in the middle layers: the outermost and innermost keep their thickness.
    share += np.clip(crest / thickness - 1, 0, 0.8) * np.sin(2 * np.pi * share) / (2 * np.pi)
    # The vitreous is only lifted: stretched sideways, its speckle would turn to streaks.
    rows = np.where(height > crest, bscan.top - (height - crest) / axial, source_floor - share * thickness / axial)
    columns = np.where((height > 0) & (height <= crest), source, np.arange(len(x)))
    bscan.move(np.where(height > 0, rows, bscan.rows), columns)

    tissue = (beyond > 0) & (height >= lower) & (height <= upper)
    if defect.gap_label != HOLE:  # by a hole only the cysts are edema; elsewhere graders often count a swollen layer
        swollen = (crest > 1.15 * thickness) & (level > 0.2) & (level < 0.7) & (beyond > 80)
        bscan.mark(tissue & swollen & (bscan.label == RETINA), UNDIVIDED)
    fluid = vitreous + defect.cyst_brightness * contrast
    for ring in defect.rings:
        cysts = _cysts(ring, beyond, height - ring.level * crest, level, single(np.arctan2(y, x)))
        bscan.paint(cysts & tissue, fluid, EDEMA)

    # The gap fades into the real vitreous above it, since a real hole has no visible lid.
    gap = (height > 0) & ~tissue
    fade = np.clip((crest + 160 - height) / 120, 0, 1) * np.clip(1.3 - beyond / defect.nose_um, 0, 0.3) / 0.3
    cavity = gap & (height < lower)
    cover = cv2.GaussianBlur(single(gap * np.where(cavity | (rows < 0), 1, fade)), (5, 5), 0.7)
    bscan.pixels += (vitreous - bscan.pixels) * cover
    if defect.fringe_um:
        spread = defect.fringe_um / bscan.lateral_um / 2
        haze = cv2.GaussianBlur(single(tissue & (beyond < 300)), (0, 0), spread, sigmaY=1)
        frills = np.maximum(1 + 0.5 * smooth_noise(random, height.shape, grain), 0)
        bscan.pixels += 0.6 * contrast * haze * frills * cover * (rounded < 0.8)
    bscan.mark(gap, BACKGROUND)
    bscan.mark(cavity, defect.gap_label)
    if distance.min() < radius:
        lid = waist + LID_LEVEL * (defect.crest_um * side[0] - waist)
        bscan.mark(gap & (height < lid) & (rounded < 0.95), defect.gap_label)

    if defect.gap_label == HOLE:  # more light reaches the RPE and the choroid, unless something shades them
        bare = np.clip((radius + 30 - distance) / 60, 0, 1) * (1 + 0.3 * smooth_noise(random, (1, len(x)), 5))
        glow = np.maximum(bscan.pixels - vitreous.mean(), 0) + 0.15 * contrast * np.exp(np.minimum(height, 0) / 400)
        depth = np.clip(-height / 150 + 0.3, 0, 1) if defect.transmission > 0 else 1
        bscan.pixels += defect.transmission * bare * glow * depth * (height < 0)


def _cysts(ring: CystRing, beyond: np.ndarray, rise: np.ndarray, level: np.ndarray, angle: np.ndarray) -> np.ndarray:
    cells = np.arange(len(ring.walls_um))
    outwards = (beyond - ring.slant * rise) * single(1 + 0.25 * np.cos(angle + ring.phases[0]))
    found = np.zeros(beyond.shape, bool)
    inner, outer = single(ring.walls_um[[0, -1]])
    near = (outwards > inner) & (outwards < outer) & (abs(level - ring.level) < 0.32)
    position = np.interp(outwards[near], ring.walls_um, cells)
    cell = np.minimum(position.astype(int), len(cells) - 2)
    around = np.abs(np.sin(5.3 * np.broadcast_to(angle, near.shape)[near] + ring.phases[cell])) ** 0.3
    across = np.abs(position - cell - 0.5) / (0.5 - np.minimum(8 / np.diff(ring.walls_um), 0.25)[cell])
    along = np.abs(level[near] - ring.level) / (ring.heights[cell] * around + 1e-3)
    found[near] = across**ring.squareness + along**ring.squareness < 1
    return found
