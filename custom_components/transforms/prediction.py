"""`pred`, which is always a mask, laid out as MONAI lays out what it loads: (1, x, y) or (1, x, y, z) of the file.

Stock transforms can change it before it is measured, and `SaveImaged` writes it upright under the input's name.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.data import MetaTensor

from custom_components.io.masks import from_file_grid, on_file_grid
from custom_components.transforms.base import Item, ItemTransform, labels_of


def as_pred(mask: np.ndarray, item: Mapping[str, Any]) -> MetaTensor:
    """From (row, column) or (B-scan, depth, width)."""
    meta: dict[str, Any] = {"filename_or_obj": str(item["case"].path)} if "case" in item else {}
    if "scan" in item:
        voxels, grid = on_file_grid(mask, item["scan"])
        meta |= {"affine": grid.affine, "original_affine": grid.affine}
    else:
        voxels = mask.T
    return MetaTensor(np.ascontiguousarray(voxels.T).T[None], meta=meta)


def mask_of(item: Mapping[str, Any], key: Any = "pred") -> np.ndarray:
    """The way back."""
    voxels = labels_of(np.asarray(item[key])[0].T[None]).T  # transposed, it is contiguous already
    return from_file_grid(voxels, item["scan"]) if "scan" in item else voxels.T


class ToLabelReplyd(ItemTransform):
    """The mask as MONAI Label's own writer takes it, for its stock app. It is never JPEG, which would blur labels."""

    def __init__(self, keys: KeysCollection = "pred") -> None:
        super().__init__(keys)

    def __call__(self, data: Mapping[str, Any]) -> Item:
        pred, ending = data[self.key], ".nii.gz" if "scan" in data else ".png"
        reply = {"image_meta_dict": {"original_affine": pred.meta.get("original_affine")}, self.key: pred.numpy()[0]}
        return {**data, **reply, "result_extension": data.get("result_extension") or ending}
