"""OCT scans onto the network's grid."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection

from custom_components.errors import UserError
from custom_components.fields import to_bytes
from custom_components.io.frame import find_frame
from custom_components.io.masks import read_scan_label
from custom_components.io.records import Spacing
from custom_components.io.scans import read_scan
from custom_components.measure.scan_checks import refuse_impossible_field
from custom_components.transforms.base import PAIR, Item, ItemTransform, LoadTransform, labels_of, pixels_of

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


class LoadScand(LoadTransform):
    """Reads a uint8 image, and adds `case`, `scan` and the `spacing` to work with.

    Image and label hold the B-scans alone, light on dark, and `frame` says where they lie in the scan's pictures.
    """

    def __call__(self, data: Mapping[str, Any]) -> Item:
        item = self.located(data)
        case = item["case"]
        scan = data.get("scan") or read_scan(case)
        frame = find_frame(scan.pixels)
        image = frame.bscans(scan.pixels)
        try:
            refuse_impossible_field(replace(scan, pixels=image))
        except UserError as error:
            raise UserError(f"{case.name}: {error}") from None
        spacing = assumed_spacing(scan.spacing, image.shape)
        item |= {"scan": scan, self.key: image[None], "frame": frame, "spacing": spacing}
        if self.with_label:
            item[self.label_key] = frame.crop(read_scan_label(case, scan))[None]
        return item


class ToWorkingGridd(ItemTransform):
    """Resamples each B-scan to the network's pixel size and levels the scan's contrast. B-scans stay as they are.

    Args:
        for_training: Resample `label` too, keep both uint8, and drop the rest, so that they can be cached.
            Otherwise `image` becomes the network's tensor and `shape` remembers the grid that it came from.
            A label that was read goes back on the scan's whole grid, where the mask will be.
    """

    def __init__(self, keys: KeysCollection = PAIR, *, for_training: bool = False) -> None:
        super().__init__(keys)
        self.for_training = for_training

    def __call__(self, data: Mapping[str, Any]) -> Item:
        pixels, spacing, label_key = pixels_of(data[self.key]), data["spacing"], self.label_key
        _, depth, width = pixels.shape
        columns = max(round(width * spacing.lateral_um / WORKING_LATERAL_UM), 2)
        rows = max(round(depth * spacing.axial_um / WORKING_AXIAL_UM), 2)
        # OpenCV averages over areas only when no axis grows.
        shrunk = resize_bscans(pixels, (min(columns, width), min(rows, depth)), cv2.INTER_AREA)
        working = _levelled(resize_bscans(shrunk, (columns, rows), cv2.INTER_LINEAR))
        if not self.for_training:
            item = {**data, self.key: to_tensor(working), "shape": pixels.shape}
            if "frame" in data and hasattr(data.get(label_key), "shape"):
                item[label_key] = data["frame"].uncrop(labels_of(data[label_key]))[None]
            return item
        return {
            self.key: working[None],
            label_key: resize_bscans(labels_of(data[label_key]), (columns, rows), cv2.INTER_NEAREST_EXACT)[None],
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
