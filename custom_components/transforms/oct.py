"""OCT scans onto the network's grid."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from monai.transforms import Transform

from custom_components.errors import UserError
from custom_components.fields import to_bytes
from custom_components.io.frame import find_frame
from custom_components.io.masks import read_scan_label
from custom_components.io.records import Spacing
from custom_components.io.scans import read_scan
from custom_components.measure.scan_checks import refuse_impossible_field
from custom_components.transforms.base import Item
from custom_components.transforms.loading import case_of

WORKING_AXIAL_UM, WORKING_LATERAL_UM = 6.0, 11.5
DARK, BRIGHT = 24, 216  # where a scan's vitreous and its RPE are put
_BLACK = 2  # JPEG leaves this much of a ripple in black


def assumed_spacing(spacing: Spacing, shape: tuple[int, ...]) -> Spacing:
    """The scan's spacing, with a usual macular scan's where it has none. This scales pictures and is never reported."""
    _, depth, width = shape
    return Spacing(
        spacing.axial_um or float(np.clip(2000 / depth, 1.9, 8)),
        spacing.lateral_um or float(np.clip(7000 / width, 5, 30)),
        spacing.between_um or 60.0,
    )


def resize_bscans(volume: np.ndarray, size: tuple[int, int], interpolation: int) -> np.ndarray:
    """Each B-scan at (width, depth)."""
    return np.stack([cv2.resize(bscan, size, interpolation=interpolation) for bscan in volume])


def to_tensor(pixels: np.ndarray) -> torch.Tensor:
    """uint8 (B-scan, depth, width) as the network's (1, B-scan, depth, width)."""
    return torch.from_numpy(pixels)[None].float().sub_(64).div_(64)


class LoadScand(Transform):
    """Reads `image` as uint8 (B-scan, depth, width), and adds `case`, `scan` and the `spacing` to work with.

    `image` holds the B-scans alone, light on dark, and `frame` says where they lie in the scan's pictures.

    Args:
        with_label: Also read `label`, cut to the same frame.
    """

    def __init__(self, *, with_label: bool = False) -> None:
        self.with_label = with_label

    def __call__(self, data: Mapping[str, Any]) -> Item:
        case = case_of(data)
        scan = data.get("scan") or read_scan(case)
        frame = find_frame(scan.pixels)
        image = frame.bscans(scan.pixels)
        try:
            refuse_impossible_field(replace(scan, pixels=image))
        except UserError as error:
            raise UserError(f"{case.name}: {error}") from None
        spacing = assumed_spacing(scan.spacing, image.shape)
        item = {**data, "case": case, "scan": scan, "image": image, "frame": frame, "spacing": spacing}
        if self.with_label:
            item["label"] = frame.crop(read_scan_label(case, scan))
        return item


class ToWorkingGridd(Transform):
    """Resamples each B-scan to the network's pixel size and levels the scan's contrast. B-scans stay as they are.

    Args:
        for_training: Resample `label` too, keep both uint8, and drop the rest, so that they can be cached.
            Otherwise `image` becomes the network's tensor and `shape` remembers the grid that it came from.
            A label that was read goes back on the scan's whole grid, where the mask will be.
    """

    def __init__(self, *, for_training: bool = False) -> None:
        self.for_training = for_training

    def __call__(self, data: Mapping[str, Any]) -> Item:
        pixels, spacing = data["image"], data["spacing"]
        _, depth, width = pixels.shape
        columns = max(round(width * spacing.lateral_um / WORKING_LATERAL_UM), 2)
        rows = max(round(depth * spacing.axial_um / WORKING_AXIAL_UM), 2)
        # OpenCV averages over areas only when no axis grows.
        shrunk = resize_bscans(pixels, (min(columns, width), min(rows, depth)), cv2.INTER_AREA)
        working = _levelled(resize_bscans(shrunk, (columns, rows), cv2.INTER_LINEAR))
        if not self.for_training:
            item = {**data, "image": to_tensor(working), "shape": pixels.shape}
            if "frame" in data and isinstance(data.get("label"), np.ndarray):
                item["label"] = data["frame"].uncrop(data["label"])
            return item
        return {
            "image": working,
            "label": resize_bscans(data["label"], (columns, rows), cv2.INTER_NEAREST_EXACT),
            "spacing": Spacing(WORKING_AXIAL_UM, WORKING_LATERAL_UM, spacing.between_um),
        }


def _levelled(pixels: np.ndarray) -> np.ndarray:
    """Black margins do not count, and become vitreous: the network takes its bearings from the whole picture."""
    flat = pixels.reshape(-1, pixels.shape[-1])
    margins = _black_margins(flat)
    counts = cv2.calcHist([flat], [0], (~margins).view(np.uint8), [256], [0, 256]).ravel()
    counts[250:] = 0  # white margins and burnt-in text
    dark, bright = np.searchsorted(counts.cumsum(), np.array([0.25, 0.995]) * counts.sum())
    table = to_bytes(DARK + (np.arange(256) - dark) * (BRIGHT - DARK) / max(bright - dark, 16))
    return np.where(margins, np.uint8(DARK), cv2.LUT(flat, table)).reshape(pixels.shape)


def _black_margins(picture: np.ndarray) -> np.ndarray:
    """The black areas that registration or rotation leaves, unless black is the scan's own ground.

    Beside a margin lies the scan's noise. Beside a black ground lies more near-black, or the retina itself.
    """
    square = np.ones((9, 9), np.uint8)
    black = (cv2.morphologyEx(picture, cv2.MORPH_CLOSE, square) <= _BLACK).view(np.uint8)  # closing drops specks
    beside = picture[cv2.dilate(black, square) > black]
    if beside.size:
        lower_quartile, median = np.percentile(beside, (25, 50))
        if lower_quartile > 2 * _BLACK and median < np.percentile(picture[black == 0][::7], 75):
            return black.view(bool)
    return np.zeros(picture.shape, bool)
