"""Fundus masks of known geometry."""

import numpy as np

from custom_components.labels import CUP, RIM


def ellipse(shape, centre, radii):
    """Centre and radii are (row, column)."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return ((rows - centre[0]) / radii[0]) ** 2 + ((columns - centre[1]) / radii[1]) ** 2 <= 1


def disc_mask(*, shape=(200, 300), centre=(90, 190), disc=(50.5, 40.5), cup=(25.5, 15.5), cup_shift=(0, 0)):
    """By default the disc is 101 high and 81 wide, and the cup 51 by 31."""
    inside = ellipse(shape, centre, disc)
    mask = inside * np.uint8(RIM)
    if cup:
        mask[inside & ellipse(shape, np.add(centre, cup_shift), cup)] = CUP
    return mask
