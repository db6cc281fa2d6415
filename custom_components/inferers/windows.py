"""Sliding windows, for the networks that are trained on cubes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from monai.inferers import SlidingWindowInferer

from custom_components.networks.runtime import run_network


class WindowInferer(SlidingWindowInferer):
    """MONAI's sliding window, with each window on the network's device and in its fastest layout."""

    def __init__(self, *, roi_size: Sequence[int], overlap: float = 0.25, sw_batch_size: int = 1) -> None:
        super().__init__(roi_size, sw_batch_size, overlap, mode="gaussian", padding_mode="replicate")

    def __call__(self, inputs: torch.Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        # MONAI keeps its weights and its sum on the input's device, and multiplies each window's logits by them.
        return super().__call__(inputs.to(next(network.parameters()).device), partial(run_network, network=network))
