"""Whether torch.compile repays its start-up. It needs a C++ compiler."""

import os
from collections.abc import Iterator
from functools import partial

import torch
from torch import nn

from benchmarks.inputs import new_folder
from benchmarks.timing import DEVICE, Row, faster, seconds, shown
from custom_components.networks import DEFN, FundusNet
from custom_components.networks.runtime import run_network, to_device


def _step(batch: torch.Tensor, network: nn.Module) -> None:
    run_network(batch, network).square().mean().backward()


def compiling() -> Iterator[Row]:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(new_folder())
    for network, shape in ((DEFN(), (8, 1, 1, 144, 224)), (FundusNet(), (20, 3, 128, 128))):
        network, batch = to_device(network, DEVICE), torch.randn(shape)
        compiled, eager = (partial(_step, batch, variant) for variant in (torch.compile(network), network))
        start_up = seconds(compiled, repeats=1, warm_up=False)
        job = f"{type(network).__name__} training step, compiled in {shown(start_up)}, against eager"
        yield faster(job, seconds(compiled, repeats=7), seconds(eager, repeats=7))
