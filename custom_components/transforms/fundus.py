"""Photographs into the network, and its answer into a mask."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import torch
from monai.transforms import Transform

from custom_components.io.masks import read_photograph_label
from custom_components.io.photographs import read_photograph
from custom_components.transforms.base import Item
from custom_components.transforms.disc_view import DiscView
from custom_components.transforms.loading import case_of

WORKING_SIDE = 800  # a disc is then about 120 px wide, more than a close-up shows


def _shrink(array: np.ndarray, side: int, interpolation: int) -> np.ndarray:
    scale = side / max(array.shape[:2])
    size = (max(round(array.shape[1] * scale), 1), max(round(array.shape[0] * scale), 1))
    return cv2.resize(array, size, interpolation=interpolation) if scale < 1 else array


class LoadPhotographd(Transform):
    """Reads `image` as a uint8 (3, rows, columns) tensor, and adds `case` and `photograph`.

    Args:
        with_label: Also read `label`, at full size.
    """

    def __init__(self, *, with_label: bool = False) -> None:
        self.with_label = with_label

    def __call__(self, data: Mapping[str, Any]) -> Item:
        case = case_of(data)
        photograph = data.get("photograph") or read_photograph(case, min_side=WORKING_SIDE)
        pixels = np.require(photograph.pixels, requirements=["C", "W"])
        while max(pixels.shape) >= 2 * WORKING_SIDE:  # by halves, as JPEG decoding reduces
            pixels = _shrink(pixels, max(pixels.shape) // 2, cv2.INTER_AREA)
        item = {**data, "case": case, "photograph": photograph, "image": torch.from_numpy(pixels).permute(2, 0, 1)}
        if self.with_label:
            item["label"] = read_photograph_label(case, photograph)
        return item


class ToTrainingPaird(Transform):
    """Keeps only `image` (rows, columns, RGB) and `label`, on one grid that is small enough to cache."""

    def __call__(self, data: Mapping[str, Any]) -> Item:
        pixels = _shrink(data["image"].permute(1, 2, 0).numpy(), WORKING_SIDE, cv2.INTER_AREA)
        label = cv2.resize(data["label"], pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return {"image": pixels, "label": label}


class DiscMaskd(Transform):
    """Turns `pred` into a mask on the photograph's own grid, and adds `uncertainty`, `doubts` and `refusal`.

    Args:
        review_above: The uncertainty past which a person should look.
        refuse_above: The uncertainty past which there is taken to be no disc.
    """

    def __init__(self, *, review_above: float = 0.1, refuse_above: float = 0.5) -> None:
        self.review_above, self.refuse_above = review_above, refuse_above

    def __call__(self, data: Mapping[str, Any]) -> Item:
        seen: DiscView = data["pred"]
        mask = seen.mask(data["image"].shape[-2:], data["photograph"].shape)
        uncertainty = 1 - seen.confidence * seen.agreement * seen.look_peak**0.15
        doubts, refusal = [], None
        if uncertainty > self.refuse_above or not cv2.hasNonZero(mask):
            refusal = "no optic disc was found; check that this is a fundus photograph that shows the disc"
            mask[:] = 0
        elif uncertainty > self.review_above:
            doubts.append("the disc's outline is uncertain")
        if not refusal and seen.rivalry > 0.7:
            doubts.append("something else in the picture also looks like a disc")
        return {**data, "pred": mask, "uncertainty": uncertainty, "doubts": tuple(doubts), "refusal": refusal}
