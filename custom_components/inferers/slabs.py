"""Runs a network over a scan in slabs of whole B-scans."""

from typing import Any

import torch
from monai.inferers import Inferer

from custom_components.networks.runtime import run_network

VOXELS_AT_ONCE = {"cpu": 2_500_000, "cuda": 32_000_000}
BYTES_A_VOXEL = 160  # the compact DEFN's activations, with a margin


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
        step = self._bscans_at_once(inputs[:, :, 0].numel(), next(network.parameters()).device)
        slabs = []
        for start in range(0, count, step):
            first = max(start - self.halo, 0)
            slab = inputs[:, :, first : start + step + self.halo]
            logits = run_network(slab, network)
            if self.mirror:
                logits = (logits + run_network(slab.flip(-1), network).flip(-1)) / 2
            slabs.append(logits[:, :, start - first :][:, :, :step].half().cpu())
        return torch.cat(slabs, dim=2)

    def _bscans_at_once(self, voxels_a_bscan: int, device: torch.device) -> int:
        """Without their halos."""
        step = max(VOXELS_AT_ONCE.get(device.type, VOXELS_AT_ONCE["cpu"]) // voxels_a_bscan, 4 * self.halo, 1)
        if device.type != "cuda":
            return step
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        fitting = (torch.cuda.mem_get_info(device)[0] + cached) // (BYTES_A_VOXEL * voxels_a_bscan)
        return max(min(step, fitting - 2 * self.halo), 1)
