"""What hangs above a hole: an operculum, a flap, and the hyaloid."""

from dataclasses import dataclass

import numpy as np

from custom_components.fields import Random, smooth_noise
from custom_components.labels import BACKGROUND, HOLE
from custom_components.srdi.bscan import BScan
from custom_components.srdi.shapes import Defect


@dataclass(frozen=True)
class Plate:
    """A tilted, bent ellipsoid of tissue, in µm from the hole's centre on the RPE, with the hyaloid that holds it.

    It is not labelled retina: a hole is measured between its walls, whatever hangs over it.
    """

    x: float
    height: float
    radius: float
    half_thickness: float
    slope: float
    bend: float
    brightness: float
    hyaloid_rise: float | None


def draw_plate(random: Random, defect: Defect) -> Plate:
    """A flap that is attached to one rim, a roof that lies on both, or a free operculum."""
    radius, side, kind = defect.waist_um / 2, random.choice([-1, 1]), random.random_sample()
    hyaloid_rise = random.uniform(-100, 500) if random.random_sample() < 0.75 else None
    style = random.normal(0, 0.15), random.uniform(0.7, 1.4), hyaloid_rise
    if kind < 0.45:
        reach, slope = defect.nose_um * 0.35 + radius * random.uniform(0.5, 1.2), random.uniform(0.05, 0.7)
        x = side * (radius + 0.55 * defect.nose_um - reach)
        height = random.uniform(0.8, 0.92) * defect.crest_um + slope * reach
        return Plate(x, height, reach, random.uniform(20, 60), -side * slope, *style)
    if kind < 0.7:
        height, reach = random.uniform(0.8, 1) * defect.crest_um, radius + defect.nose_um * random.uniform(0.6, 1)
        return Plate(0, height, reach, random.uniform(15, 50), random.normal(0, 0.1), *style)
    height, slope = defect.crest_um + random.uniform(90, 450), random.normal(0, 0.1)
    reach, half_thickness = random.uniform(50, 120 + radius * 0.6), random.uniform(12, 70)
    return Plate(random.normal(0, 50), height, reach, half_thickness, slope, *style)


def paint_plate(bscan: BScan, plate: Plate, column: float, across_um: float, random: Random) -> None:
    x = bscan.offsets_um(column) - plate.x
    height = (bscan.bottom - bscan.rows) * bscan.axial_um - 30 - plate.height
    distance = np.hypot(x, across_um)
    empty = np.isin(bscan.label, (BACKGROUND, HOLE)) & (height > -plate.height / 2)
    if plate.hyaloid_rise is not None:
        sheet = plate.hyaloid_rise * (1 - np.exp(-distance / 700))
        paint_membrane(bscan, bscan.bottom - (30 + plate.height + sheet) / bscan.axial_um, random)
    outwards = (distance / plate.radius) ** 2
    middle = plate.slope * x + plate.bend * plate.radius * (1 - outwards)
    outline = outwards + ((height - middle) / plate.half_thickness) ** 2
    texture = smooth_noise(random, height.shape, 1.5) + smooth_noise(random, height.shape, 5)
    bscan.paint(empty & (outline < 1 + 0.2 * texture), bscan.tissue_level * plate.brightness * (1 + 0.08 * texture))


def paint_membrane(bscan: BScan, rows: np.ndarray, random: Random) -> None:
    """A thin, uneven line in the vitreous, at one row for each column."""
    line = np.exp(-np.minimum(((bscan.rows - rows) * bscan.axial_um / random.uniform(4, 11)) ** 2, 20))
    strength = random.uniform(0.15, 0.7) * np.maximum(1 + 0.4 * smooth_noise(random, (1, len(rows)), 15), 0)
    bscan.pixels += line * strength * bscan.tissue_level * (bscan.label == BACKGROUND) * (bscan.rows < bscan.bottom)
