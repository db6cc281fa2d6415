"""A hole's lid. Nothing in the picture marks it, so far from both walls a network lets it sag."""

import numpy as np
from scipy import ndimage

from custom_components.labels import BACKGROUND, HOLE
from custom_components.measure.hole_section import HoleSection, is_tissue


def sag_under_lid(labels: np.ndarray, section: HoleSection) -> np.ndarray:
    """The background above a hole's label, up to the line between the highest points where it meets each wall."""
    hole = labels == HOLE
    contacts = np.argwhere(hole & ndimage.binary_dilation(is_tissue(labels), np.ones((1, 3))))
    left_end, right_end = section.mld[:, 0]
    on_left, on_right = contacts[contacts[:, 1] <= left_end + 1], contacts[contacts[:, 1] >= right_end - 1]
    if not (len(on_left) and len(on_right)):
        return np.zeros_like(hole)
    rim_rows, rim_columns = np.transpose([on_left[0], on_right[0]])  # argwhere lists the highest first
    lid_rows = np.interp(np.arange(labels.shape[1]), rim_columns, rim_rows, left=np.inf, right=np.inf)
    over_hole = np.logical_or.accumulate(hole[::-1])[::-1]
    return (labels == BACKGROUND) & over_hole & (np.arange(len(labels))[:, None] >= lid_rows)
