"""A 3 x 3 x 3 convolution in half the multiplications: Winograd's F(4, 3) across B-scans, over 2D convolutions.

Four output B-scans cost six planar convolutions, not twelve. It pays on a CPU in float32, where multiplications are
the limit; bfloat16 is too coarse for it.
"""

from typing import Any

import torch
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

# Evaluation at, and interpolation from, the points 0, 1, -1, 2, -2 and infinity.
_INPUT = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = torch.tensor([[6.0, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])


def _to_points(x: torch.Tensor, matrix: torch.Tensor) -> torch.Tensor:
    """(channel, B-scan, depth, width) to (point, run of four B-scans, channel, depth, width), channels-last."""
    channels, count, *size = x.shape
    halo = (matrix.shape[1] - 4) // 2
    planes = x.permute(1, 2, 3, 0).reshape(count, -1)
    points = x.new_empty(6, count // 4, planes.shape[1])
    for run, start in enumerate(range(-halo, count - halo, 4)):
        first, stop = max(start, 0), min(start + matrix.shape[1], count)
        torch.mm(matrix[:, first - start : stop - start], planes[first:stop], out=points[:, run])
    return points.view(6, -1, *size, channels).permute(0, 1, 4, 2, 3)


def _convolve(points: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    kernels = torch.einsum("pd,oidhw->poihw", _KERNEL, weight)
    _, runs, _, *size = points.shape
    products = points.new_empty(runs, 6, *size, len(weight))
    for index, (planes, kernel) in enumerate(zip(points, kernels, strict=True)):
        products[:, index] = F.conv2d(planes, kernel, padding=1).permute(0, 2, 3, 1)
    return torch.matmul(_OUTPUT, products.flatten(2)).view(1, 4 * runs, *size, -1).permute(0, 4, 1, 2, 3)


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        points = _to_points(x[0], _INPUT)
        ctx.save_for_backward(points, weight)
        return _convolve(points, weight)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:  # type: ignore[override]
        points, weight = ctx.saved_tensors
        to_input = _convolve(_to_points(gradient[0], _INPUT), weight.transpose(0, 1).flip(2, 3, 4))
        pairs = zip(points, _to_points(gradient[0], _OUTPUT.T), strict=True)
        kernels = [conv2d_weight(x, weight[:, :, 0].shape, change, padding=1) for x, change in pairs]
        to_weight = torch.einsum("pd,poihw->oidhw", _KERNEL, torch.stack(kernels))
        return to_input, to_weight


def suits(x: torch.Tensor) -> bool:
    """Whether `winograd` takes this input, and is faster on it."""
    batch, channels, count = x.shape[:3]
    is_plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    is_exported = torch.jit.is_tracing() or torch.compiler.is_compiling()
    return is_plain and not is_exported and batch == 1 and channels >= 16 and count >= 8 and count % 4 == 0


def winograd(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """`conv3d(x, weight, padding=1)` for a batch of one."""
    return _Winograd.apply(x, weight)
