"""Runs a network in the fastest layout and precision that the hardware has."""

import os
from functools import cache

import torch
from torch import nn

# On Linux, half of a large CPU pass is otherwise spent on faulting in small pages.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}


@cache
def has_bfloat16(device_type: str) -> bool:
    """Whether bfloat16 is native. Emulated, it is slower than float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def to_device(network: nn.Module, device: torch.device | str) -> nn.Module:
    """Move `network`, with its kernels channels-last."""
    # Dead channels decay into denormal numbers, which a CPU multiplies many times slower.
    torch.set_flush_denormal(True)
    for parameter in network.to(device).parameters():
        if parameter.ndim in LAYOUTS:
            parameter.data = parameter.data.contiguous(memory_format=LAYOUTS[parameter.ndim])
    return network


def run_network(inputs: torch.Tensor, network: nn.Module) -> torch.Tensor:
    """Float32 logits, on the network's device, for a batch on any device."""
    device = next(network.parameters()).device
    inputs = inputs.to(device, memory_format=LAYOUTS[inputs.ndim])
    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device.type)):
        return network(inputs).float()
