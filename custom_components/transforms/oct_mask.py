"""The network's logits into a mask on the scan's own grid, held to anatomy."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from monai.transforms import Transform
from scipy import ndimage

from custom_components.evaluation.metrics import bounding_box
from custom_components.labels import BACKGROUND, EDEMA, HOLE, RETINA
from custom_components.measure.hole_section import find_section
from custom_components.transforms.base import Item

STRAY_SHARE = 0.08  # of a B-scan's largest piece of tissue


class ScanMaskd(Transform):
    """Turns `pred` into a mask on the grid of `shape`, and adds `uncertainty`, `doubts` and `refusal`.

    The uncertainty is the share of the tissue for which no class is well ahead of the others.

    Args:
        review_above: The uncertainty past which a person should look.
        refuse_above: The uncertainty past which there is taken to be no retina.
        holes: False for scans that are known to have none: whatever looks like one is then relabelled.
    """

    def __init__(self, *, review_above: float = 0.12, refuse_above: float = 0.5, holes: bool = True) -> None:
        self.review_above, self.refuse_above, self.holes = review_above, refuse_above, holes

    def __call__(self, data: Mapping[str, Any]) -> Item:
        mask = np.zeros(data["shape"], np.uint8)
        tissue = unsure = 0
        for index, labels in enumerate(mask):
            logits = data["pred"][:, index].detach().float().cpu().numpy()
            lead = logits[1:].max(axis=0) - logits[0]
            tissue += np.count_nonzero(lead > -1)
            unsure += np.count_nonzero(np.abs(lead) < 1)
            _fill_with_argmax(labels, logits, lead)
            _drop_strays(labels)
        doubts = _keep_true_holes(mask, self.holes)
        uncertainty = unsure / tissue if tissue else 1.0
        refusal = None
        if uncertainty > self.refuse_above or np.mean(mask.any(axis=1)) < 0.15:
            refusal = "no retina was found; check that this is an OCT B-scan or volume, with the vitreous at the top"
            mask[:] = 0
        elif uncertainty > self.review_above:
            doubts.append("the retina's outline is uncertain")
        return {**data, "pred": mask, "uncertainty": uncertainty, "doubts": tuple(doubts), "refusal": refusal}


def _fill_with_argmax(labels: np.ndarray, logits: np.ndarray, lead: np.ndarray) -> None:
    """Interpolate the logits, not the labels, which places a boundary to a fraction of a working pixel."""
    rows = np.flatnonzero((lead > 0).any(axis=1))
    if not rows.size:
        return
    scale = len(labels) / len(lead)
    band = slice(max(int((rows[0] - 1) * scale), 0), int((rows[-1] + 2) * scale) + 1)
    best, *others = (cv2.resize(plane, labels.shape[::-1])[band] for plane in logits)
    for value, plane in enumerate(others, start=1):
        labels[band][plane > best] = value
        np.maximum(best, plane, out=best)


def _drop_strays(labels: np.ndarray) -> None:
    """Floaters, an operculum and burnt-in marks are not retina."""
    count, pieces, statistics, _ = cv2.connectedComponentsWithStats(labels)
    if count <= 2:
        return
    sizes = statistics[:, cv2.CC_STAT_AREA]
    sizes[0] = 0
    labels[(sizes < STRAY_SHARE * sizes.max())[pieces]] = BACKGROUND


def _keep_true_holes(mask: np.ndarray, possible: bool) -> list[str]:
    """A hole must somewhere have retina on both sides, RPE beneath and no roof. Other pieces are relabelled."""
    box = bounding_box(mask == HOLE)
    if box is None:
        return []
    pieces, _ = ndimage.label(mask[box] == HOLE, np.ones((3, 3, 3)))
    true = {0}
    for offset, plane in enumerate(pieces):
        labels = mask[box[0].start + offset]
        if possible and plane.any() and (section := find_section(labels)):
            left, right = np.round(section.mld[:, 0]).astype(int)
            floor = max(int(section.base[:, 1].mean() - np.ptp(section.base[:, 1])), 0)
            if (labels[floor:, max(left, 0) : right + 1] == RETINA).any(axis=0).mean() > 0.5:
                true.update(plane[:, np.clip((left + right) // 2 - box[2].start, 0, plane.shape[1] - 1)].tolist())
    false = ~np.isin(pieces, list(true))
    solid = (mask[box[0], :, box[2]] != BACKGROUND) & (mask[box[0], :, box[2]] != HOLE)
    roofed = np.logical_or.accumulate(solid, axis=1)[:, box[1]]
    mask[box][false] = np.where(roofed, EDEMA, BACKGROUND)[false]
    largest_share = (false.sum(axis=(1, 2)) / np.maximum(np.count_nonzero(mask[box[0]], axis=(1, 2)), 1)).max()
    if possible and len(true) == 1 and largest_share > 0.01:
        return ["something like a hole was seen, but not open from the vitreous to the RPE"]
    return []
