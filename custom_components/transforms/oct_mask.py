"""The network's logits into a mask on the scan's own grid, held to anatomy."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from monai.config import KeysCollection
from scipy import ndimage

from custom_components.errors import checked_share
from custom_components.labels import BACKGROUND, EDEMA, HOLE, RETINA, UNDIVIDED
from custom_components.measure.hole import FoundHole, find_hole
from custom_components.measure.hole_section import HoleSection, is_tissue
from custom_components.measure.lid import sag_under_lid
from custom_components.measure.open_fluid import with_open_fluid_as_hole
from custom_components.measure.regions import bounding_box
from custom_components.measure.suspect import Suspect
from custom_components.transforms.base import Item, ItemTransform
from custom_components.transforms.oct import resize_bscans
from custom_components.transforms.prediction import as_pred, mask_of

STRAY_SHARE = 0.08  # of a B-scan's largest piece of tissue
SURELY_DRY, SURELY_EDEMA = -3.0, 2.5  # edema's logit less the retina's
_TRACE = "something like a hole was seen, but not open from the vitreous to the RPE"


class ScanMaskd(ItemTransform):
    """Turns the inferer's logits into `pred`, on the scan's grid, and adds `uncertainty`, `doubts` and `refusal`.

    The mask is drawn at `shape`, and put in its `frame` if there is one.
    A hole label that is no hole is relabelled. If it is a doubt, `trace` says where it was.
    Where the item is marked `hole_free`, whatever looks like a hole is relabelled.
    The uncertainty is the share of the tissue for which no class is well ahead of the others.

    Args:
        review_above: The uncertainty past which a person should look.
        refuse_above: The uncertainty past which there is taken to be no retina.
        stray_hole_above: The share of a B-scan's tissue past which a hole label that is no hole is a doubt.
    """

    def __init__(
        self,
        keys: KeysCollection = "output",
        *,
        review_above: float = 0.12,
        refuse_above: float = 0.35,
        stray_hole_above: float = 0.0003,
    ) -> None:
        super().__init__(keys)
        self.review_above = checked_share("review_above", review_above)
        self.refuse_above = checked_share("refuse_above", refuse_above)
        self.stray_hole_above = stray_hole_above

    def __call__(self, data: Mapping[str, Any]) -> Item:
        mask = np.zeros(data["shape"], np.uint8)
        hole_free = bool(data.get("hole_free"))
        tissue = unsure = 0
        for index, labels in enumerate(mask):
            logits = data[self.key][:, index].detach().float().cpu().numpy()
            lead = logits[1:].max(axis=0) - logits[0]
            tissue += int(np.count_nonzero(lead > -1))
            unsure += int(np.count_nonzero(np.abs(lead) < 1))
            if (band := _band(lead, len(labels))) is not None:
                _fill_with_argmax(labels, logits, band)
                _tidy(labels[band])
                if not hole_free:
                    labels[band] = with_open_fluid_as_hole(labels[band])
        trace = self._settle_holes(mask, hole_free=hole_free)
        doubts = [trace.reason] if trace else []
        uncertainty = unsure / tissue if tissue else 1.0
        refusal = None
        if uncertainty > self.refuse_above or np.mean(mask.any(axis=1)) < 0.15:
            refusal = "no retina was found; check that this is an OCT B-scan or volume, with the vitreous at the top"
            mask[:] = 0
        elif uncertainty > self.review_above:
            doubts.append("the retina's outline is uncertain")
        if "frame" in data:
            frame = data["frame"]
            mask, trace = frame.uncrop(mask), trace and trace.moved(frame.columns.start, frame.rows.start)
        verdict = {"uncertainty": uncertainty, "doubts": tuple(doubts), "refusal": refusal, "trace": trace}
        return {**data, "pred": as_pred(mask, data), **verdict}

    def _settle_holes(self, mask: np.ndarray, *, hole_free: bool) -> Suspect | None:
        """Relabel the false pieces of hole label and raise a sagging lid. With no hole left, returns their trace."""
        box = bounding_box(mask == HOLE)
        if box is None:
            return None
        bscans = mask[box[0]]
        is_hole = bscans == HOLE
        hole = None if hole_free else find_hole(bscans, is_hole.sum(axis=1))
        false = is_hole & ~_true_pieces(bscans, hole, box[1:]) if hole else is_hole
        for labels, region in zip(bscans, false, strict=True):
            roofed = np.logical_or.accumulate(is_tissue(labels))
            labels[region] = np.where(roofed[region], EDEMA, BACKGROUND)
        if hole and not hole.covered:
            for index, section in hole.sections.items():
                bscans[index][sag_under_lid(bscans[index], section)] = HOLE
        if hole_free or HOLE in bscans:
            return None
        shares = np.count_nonzero(false, axis=(1, 2)) / np.maximum(np.count_nonzero(bscans, axis=(1, 2)), 1)
        worst = int(shares.argmax())
        if shares[worst] <= self.stray_hole_above:
            return None
        return Suspect.around(false[worst], int(box[0].start) + worst, _TRACE)


class OpenEdemad(ItemTransform):
    """For pseudo-labels: tissue in the mask that the logits call neither edema nor dry becomes UNDIVIDED."""

    def __init__(self, keys: KeysCollection = ("pred", "output")) -> None:
        super().__init__(keys)

    def __call__(self, data: Mapping[Any, Any]) -> Item:
        mask, logits = mask_of(data, self.key), data[self.keys[1]]
        lead = (logits[EDEMA] - logits[RETINA]).float().cpu().numpy()
        lead = resize_bscans(lead, data["shape"][:0:-1], cv2.INTER_LINEAR)
        if "frame" in data:
            lead = data["frame"].uncrop(lead)
        unsure = (lead > SURELY_DRY) & (lead < SURELY_EDEMA) & np.isin(mask, (RETINA, EDEMA))
        return {**data, self.key: as_pred(np.where(unsure, np.uint8(UNDIVIDED), mask), data)}


def _band(lead: np.ndarray, depth: int) -> slice | None:
    """The rows of a B-scan `depth` deep that can hold tissue."""
    rows, scale = np.flatnonzero((lead > 0).any(axis=1)), depth / len(lead)
    return slice(max(int((rows[0] - 1) * scale), 0), int((rows[-1] + 2) * scale) + 1) if rows.size else None


def _fill_with_argmax(labels: np.ndarray, logits: np.ndarray, band: slice) -> None:
    """Interpolate the logits, not the labels, which places a boundary to a fraction of a working pixel."""
    best, *others = (cv2.resize(plane, labels.shape[::-1])[band] for plane in logits)
    for value, plane in enumerate(others, start=1):
        labels[band][plane > best] = value
        np.maximum(best, plane, out=best)


def _tidy(labels: np.ndarray) -> None:
    """Floaters and burnt-in marks are not retina, edema has retina beneath it, and an enclosed space is edema."""
    count, pieces, statistics, _ = cv2.connectedComponentsWithStats(labels)
    if count > 2:
        sizes = statistics[:, cv2.CC_STAT_AREA]
        sizes[0] = 0
        labels[(sizes < STRAY_SHARE * sizes.max())[pieces]] = BACKGROUND
    lowest_retina = ((labels == RETINA) * np.arange(len(labels), dtype=np.int16)[:, None]).max(axis=0)
    labels[(labels == EDEMA) & (np.arange(len(labels))[:, None] > lowest_retina)] = BACKGROUND
    outlines, nesting = cv2.findContours(labels, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for outline, (*_, parent) in zip(outlines, nesting[0] if outlines else (), strict=True):
        if parent >= 0:
            space = cv2.fillPoly(np.zeros_like(labels), [outline], (1,)) > 0
            labels[space & (labels == BACKGROUND)] = HOLE if HOLE in labels[space] else EDEMA


def _true_pieces(bscans: np.ndarray, hole: FoundHole, box: tuple[slice, ...]) -> np.ndarray:
    """The pieces of hole label that pass through one of the hole's sections with RPE beneath it.

    Args:
        box: The rows and columns that hold all the hole label.
    """
    rows, columns = box
    pieces, _ = ndimage.label(bscans[:, rows, columns] == HOLE, np.ones((3, 3, 3)))
    crossed = set()
    for index, section in hole.sections.items():
        if _has_rpe_beneath(bscans[index], section):
            middle = np.clip(round(section.mld[:, 0].mean()) - columns.start, 0, pieces.shape[2] - 1)
            crossed.update(pieces[index, :, middle].tolist())
    true = np.zeros(bscans.shape, bool)
    true[:, rows, columns] = np.isin(pieces, list(crossed - {0}))
    return true


def _has_rpe_beneath(labels: np.ndarray, section: HoleSection) -> bool:
    (left, right), floor = np.round(section.base[:, 0]).astype(int), int(section.base[:, 1].min())
    beneath = labels[max(floor, 0) :, max(left, 0) : right + 1]
    return bool((beneath == RETINA).any(axis=0).mean() > 0.5)
