"""Fluid in a hole's gap, which a mask may call edema."""

import numpy as np
from scipy import ndimage

from custom_components.labels import EDEMA, HOLE, RETINA, UNDIVIDED


def with_open_fluid_as_hole(labels: np.ndarray) -> np.ndarray:
    """A (depth, width) label map in which edema that touches the hole label and lies open to the vitreous is hole.

    Open means that most of the piece has no retina above it. A cyst in a wall has, even where no label parts it
    from the hole.
    """
    edema = labels == EDEMA
    uncovered = edema & ~np.logical_or.accumulate((labels == RETINA) | (labels == UNDIVIDED))
    if not uncovered.any():
        return labels
    pieces, count = ndimage.label(edema)

    def voxels_by_piece(region: np.ndarray) -> np.ndarray:
        return np.bincount(pieces[region], minlength=count + 1)

    touches_hole = voxels_by_piece(edema & ndimage.binary_dilation(labels == HOLE)) > 0
    is_open = 2 * voxels_by_piece(uncovered) > voxels_by_piece(edema)
    return np.where((touches_hole & is_open)[pieces], np.uint8(HOLE), labels)
