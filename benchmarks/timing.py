"""Clocks, and the row that a benchmark reports."""

import contextlib
import io
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from custom_components.workflows.ranks import own_device

DEVICE = own_device()
ON_GPU = DEVICE.type == "cuda"


@dataclass
class Row:
    job: str
    ours: str
    baseline: str = ""
    result: str = ""


def seconds(job: Callable[[], object], *, repeats: int = 3, warm_up: bool = True) -> float:
    """The median wall time of `job`, whose printing is dropped."""
    times = []
    for _ in range(warm_up + repeats):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            start = time.perf_counter()
            job()
            if ON_GPU:
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
    return statistics.median(times[warm_up:])


def command(arguments: Sequence[object]) -> str:
    """The wall time and peak memory of `python ARGUMENTS`, from start to exit."""
    start = time.perf_counter()
    # Through a bare interpreter: a child of this large process would start with its peak memory.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    kilobytes = subprocess.check_output([sys.executable, "-c", launcher, sys.executable, *map(str, arguments)])
    return f"{shown(time.perf_counter() - start)}, {int(kilobytes) / 1e6:.2f} GB"


def shown(duration: float) -> str:
    return f"{duration:.3g} s" if duration >= 1 else f"{duration * 1e3:.3g} ms"


def faster(job: str, ours: float, baseline: float) -> Row:
    return Row(job, shown(ours), shown(baseline), f"{baseline / ours:.2f}× as fast")


def slower(job: str, ours: float, baseline: float) -> Row:
    return Row(job, shown(ours), shown(baseline), f"{ours / baseline:.2f}× its time")


def hardware() -> str:
    from custom_components.networks.runtime import has_bfloat16

    name = torch.cuda.get_device_name() if ON_GPU else f"CPU ({torch.backends.cpu.get_cpu_capability()})"
    precision = "bfloat16" if has_bfloat16(DEVICE.type) else "float32"
    return f"{name}, {os.cpu_count()} cores, {precision}, torch {torch.__version__}"
