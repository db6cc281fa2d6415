"""OCT scans onto the network's grid."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import torch
from monai.transforms import Transform

from custom_components.fields import to_bytes
from custom_components.io.masks import read_scan_label
from custom_components.io.records import Scan, Spacing
from custom_components.io.scans import read_scan
from custom_components.transforms.base import Item
from custom_components.transforms.loading import case_of

WORKING_AXIAL_UM, WORKING_LATERAL_UM = 6.0, 11.5
DARK, BRIGHT = 24, 216  # where a scan's vitreous and its RPE are put


def assumed_spacing(scan: Scan) -> Spacing:
    """The scan's spacing, with a usual macular scan's where it has none. This scales pictures and is never reported."""
    _, depth, width = scan.pixels.shape
    return Spacing(
        scan.spacing.axial_um or float(np.clip(2000 / depth, 1.9, 8)),
        scan.spacing.lateral_um or float(np.clip(7000 / width, 5, 30)),
        scan.spacing.between_um or 60.0,
    )


def resize_bscans(volume: np.ndarray, size: tuple[int, int], interpolation: int) -> np.ndarray:
    """Each B-scan at (width, depth)."""
    return np.stack([cv2.resize(bscan, size, interpolation=interpolation) for bscan in volume])


def to_tensor(pixels: np.ndarray) -> torch.Tensor:
    """uint8 (B-scan, depth, width) as the network's (1, B-scan, depth, width)."""
    return torch.from_numpy(pixels)[None].float().sub_(64).div_(64)


class LoadScand(Transform):
    """Reads `image` as uint8 (B-scan, depth, width), and adds `case`, `scan` and the `spacing` to work with.

    Args:
        with_label: Also read `label`.
    """

    def __init__(self, *, with_label: bool = False) -> None:
        self.with_label = with_label

    def __call__(self, data: Mapping[str, Any]) -> Item:
        case = case_of(data)
        scan = data.get("scan") or read_scan(case)
        item = {**data, "case": case, "scan": scan, "image": scan.pixels, "spacing": assumed_spacing(scan)}
        if self.with_label:
            item["label"] = read_scan_label(case, scan)
        return item


class ToWorkingGridd(Transform):
    """Resamples each B-scan to the network's pixel size and levels the scan's contrast. B-scans stay as they are.

    Args:
        for_training: Resample `label` too, keep both uint8, and drop the rest, so that they can be cached.
            Otherwise `image` becomes the network's tensor and `shape` remembers the grid that it came from.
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
            return {**data, "image": to_tensor(working), "shape": pixels.shape}
        return {
            "image": working,
            "label": resize_bscans(data["label"], (columns, rows), cv2.INTER_NEAREST_EXACT),
            "spacing": Spacing(WORKING_AXIAL_UM, WORKING_LATERAL_UM, spacing.between_um),
        }


def _levelled(pixels: np.ndarray) -> np.ndarray:
    flat = pixels.reshape(-1, pixels.shape[-1])
    counts = cv2.calcHist([flat], [0], None, [256], [0, 256]).ravel()
    counts[250:] = 0  # white margins and burnt-in text
    dark, bright = np.searchsorted(counts.cumsum(), np.array([0.25, 0.995]) * counts.sum())
    table = to_bytes(DARK + (np.arange(256) - dark) * (BRIGHT - DARK) / max(bright - dark, 16))
    return cv2.LUT(flat, table).reshape(pixels.shape)
