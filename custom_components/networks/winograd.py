"""A 3 x 3 x 3 convolution in half the multiplications: Winograd's F(4, 3) across B-scans, over 2D convolutions.

Four output B-scans cost six planar convolutions, not twelve. It pays on a CPU in float32, where multiplications are
the limit; bfloat16 is too coarse for it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.nn import functional as F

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
_OUTPUT = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]).T
_VALUES_AT_ONCE = 2**21


def _chunks(planes: torch.Tensor, weight: torch.Tensor) -> Iterator[range]:
    """The first B-scans of the runs of four, in groups that stay in the cache: new large tensors cost page faults."""
    per_run = 6 * planes[0, ..., 0].numel() * max(weight.shape[:2])
    step = 4 * max(_VALUES_AT_ONCE // per_run, 1)
    return (range(start, min(start + step, len(planes)), 4) for start in range(0, len(planes), step))


def _windows(planes: torch.Tensor, matrix: torch.Tensor, starts: range) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Each run's B-scans as rows, with the columns of `matrix` that apply to them. Those past the ends are zero."""
    halo = (matrix.shape[1] - 4) // 2
    for start in starts:
        first, stop = max(start - halo, 0), min(start + 4 + halo, len(planes))
        yield matrix[:, first - start + halo : stop - start + halo], planes[first:stop].flatten(1)


def _to_points(planes: torch.Tensor, matrix: torch.Tensor, starts: range) -> torch.Tensor:
    """(B-scan, depth, width, channel) to (point, run, channel, depth, width), channels-last."""
    points = planes.new_empty(6, len(starts), *planes.shape[1:])
    for run, (columns, rows) in enumerate(_windows(planes, matrix, starts)):
        torch.mm(columns, rows, out=points[:, run].flatten(1))
    return points.permute(0, 1, 4, 2, 3)


def _add_points(planes: torch.Tensor, matrix: torch.Tensor, starts: range, points: Sequence[torch.Tensor]) -> None:
    """The transpose of `_to_points`, added to `planes`."""
    stacked = torch.stack([point.permute(0, 2, 3, 1).flatten(1) for point in points], dim=1)
    for run, (columns, rows) in zip(stacked, _windows(planes, matrix, starts), strict=True):
        rows.addmm_(columns.T, run)


def _planes(x: torch.Tensor) -> torch.Tensor:
    return x[0].permute(1, 2, 3, 0).contiguous()


def _volume(planes: torch.Tensor) -> torch.Tensor:
    return planes[None].permute(0, 4, 1, 2, 3)


def _kernels(weight: torch.Tensor) -> torch.Tensor:
    return torch.einsum("pd,oidhw->pohwi", _KERNEL, weight).contiguous().permute(0, 1, 4, 2, 3)


def _conv2d_backward(gradient: torch.Tensor, x: torch.Tensor, kernel: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Both gradients of `conv2d(x, kernel, padding=1)`. `torch.nn.grad` would copy a stand-in for each."""
    stride = padding = dilation = [1, 1]
    return torch.ops.aten.convolution_backward(
        gradient, x, kernel, None, stride, padding, dilation, False, [0, 0], 1, [True, True, False]
    )


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x, weight)
        planes, kernels = _planes(x), _kernels(weight)
        output = planes.new_zeros(*planes.shape[:3], len(weight))
        for starts in _chunks(planes, weight):
            pairs = zip(_to_points(planes, _INPUT, starts), kernels, strict=True)
            _add_points(output, _OUTPUT, starts, [F.conv2d(point, kernel, padding=1) for point, kernel in pairs])
        return _volume(output)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:  # type: ignore[override]
        x, weight = ctx.saved_tensors
        planes, changes, kernels = _planes(x), _planes(gradient), _kernels(weight)
        to_planes, to_kernels = torch.zeros_like(planes), torch.zeros_like(kernels)
        for starts in _chunks(planes, weight):
            to_points = []
            points, to_products = _to_points(planes, _INPUT, starts), _to_points(changes, _OUTPUT, starts)
            for point, kernel, to_product, to_kernel in zip(points, kernels, to_products, to_kernels, strict=True):
                to_point, change, _ = _conv2d_backward(to_product, point, kernel)
                to_points.append(to_point)
                to_kernel += change
            _add_points(to_planes, _INPUT, starts, to_points)
        return _volume(to_planes), torch.einsum("pd,poihw->oidhw", _KERNEL, to_kernels)


def suits(x: torch.Tensor) -> bool:
    """Whether `winograd` takes this input, and is faster on it."""
    batch, channels, count = x.shape[:3]
    is_plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    is_exported = torch.jit.is_tracing() or torch.compiler.is_compiling()
    return is_plain and not is_exported and batch == 1 and channels >= 16 and count >= 8 and count % 4 == 0


def winograd(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """`conv3d(x, weight, padding=1)` for a batch of one."""
    return _Winograd.apply(x, weight)
