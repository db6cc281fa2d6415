"""A mask in the form that MONAI Label's own writer takes, for its stock `monaibundle` app."""

from collections.abc import Mapping
from typing import Any

from monai.transforms import Transform

from custom_components.io.masks import on_file_grid
from custom_components.transforms.base import Item


class ToLabelReplyd(Transform):
    """Puts `pred` in the axis order of its file, fastest first. The reply is never JPEG, which would blur labels."""

    def __call__(self, data: Mapping[str, Any]) -> Item:
        if "scan" in data:
            pred, grid = on_file_grid(data["pred"], data["scan"])
            affine, ending = grid.affine, ".nii.gz"
        else:
            pred, affine, ending = data["pred"].T, None, ".png"
        reply = {"image_meta_dict": {"original_affine": affine}, "pred": pred}
        return {**data, **reply, "result_extension": data.get("result_extension") or ending}
