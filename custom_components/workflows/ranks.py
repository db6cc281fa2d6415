"""The processes of a torchrun launch. Without torchrun there is one, and nothing here does anything."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist

Value = TypeVar("Value")
_PATIENCE = timedelta(days=2)  # a rank with easy cases waits for the slowest one


def own_device(wanted: torch.device | str | None = None) -> torch.device:
    """The device, by default a GPU if there is any. `cuda` without a number is this process's own."""
    device = torch.device(wanted or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type != "cuda" or device.index is not None:
        return device
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % max(torch.cuda.device_count(), 1))


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1

    def from_first(self, value: Value) -> Value:
        """Rank 0's value, once it has one."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def wait_for_all(self) -> None:
        if self.size > 1:
            dist.barrier()


def current_ranks() -> Ranks:
    return Ranks(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else Ranks()


def start_training_group(device: torch.device | str) -> None:
    """Join the other processes for good, on the backend that suits the device's gradients."""
    device = own_device(device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if not dist.is_initialized():
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)


@contextmanager
def join_ranks() -> Iterator[Ranks]:
    """Only short messages pass between the ranks, so gloo serves on GPUs too."""
    starts_group = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized()
    if starts_group:
        dist.init_process_group("gloo", timeout=_PATIENCE)
    try:
        yield current_ranks()
    finally:
        if starts_group:
            dist.destroy_process_group()
