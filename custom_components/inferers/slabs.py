"""Runs a network over a scan in slabs of whole B-scans."""

from typing import Any

import torch
from monai.inferers import Inferer

from custom_components.networks.runtime import run_network

VOXELS_AT_ONCE = {"cpu": 2_500_000, "cuda": 32_000_000}


class SlabInferer(Inferer):
    """Gives the logits of one pass over the whole scan, in bounded memory.

    Args:
        halo: How many B-scans the network sees on each side.
        mirror: Average with the scan mirrored left to right, at twice the cost.
    """

    def __init__(self, *, halo: int = 3, mirror: bool = False) -> None:
        self.halo, self.mirror = halo, mirror

    def __call__(self, inputs: torch.Tensor, network: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        """(batch, 1, B-scan, depth, width) to half-precision logits of that size, on the CPU."""
        count = inputs.shape[2]
        budget = VOXELS_AT_ONCE.get(next(network.parameters()).device.type, VOXELS_AT_ONCE["cpu"])
        step = max(budget // inputs[:, :, 0].numel(), 4 * self.halo, 1)
        slabs = []
        for start in range(0, count, step):
            first = max(start - self.halo, 0)
            slab = inputs[:, :, first : start + step + self.halo]
            logits = run_network(slab, network)
            if self.mirror:
                logits = (logits + run_network(slab.flip(-1), network).flip(-1)) / 2
            slabs.append(logits[:, :, start - first :][:, :, :step].half().cpu())
        return torch.cat(slabs, dim=2)
