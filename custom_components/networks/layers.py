"""Building blocks over (batch, channel, B-scan, depth, width) tensors."""

import torch
from torch import nn
from torch.nn import functional as F

Size = tuple[int, int, int]


def cube(side: int, planar: bool) -> Size:
    """A kernel or stride that stays within one B-scan when `planar`."""
    return (1 if planar else side, side, side)


def fold(x: torch.Tensor) -> torch.Tensor:
    """B-scans as a batch of pictures. Free for channels-last tensors."""
    return x.permute(0, 2, 3, 4, 1).flatten(0, 1).permute(0, 3, 1, 2)


def unfold(x: torch.Tensor, batch: int) -> torch.Tensor:
    """The inverse of `fold`."""
    return x.permute(0, 2, 3, 1).unflatten(0, (batch, -1)).permute(0, 4, 1, 2, 3)


class Conv(nn.Conv3d):
    """A convolution that runs in 2D when its kernel lies within a B-scan, where the CPU kernels are faster."""

    def __init__(
        self, inputs: int, outputs: int, kernel: Size, *, stride: Size = (1, 1, 1), groups: int = 1, bias: bool = False
    ) -> None:
        padding = ((kernel[0] - 1) // 2, (kernel[1] - 1) // 2, (kernel[2] - 1) // 2)
        super().__init__(inputs, outputs, kernel, stride, padding, groups=groups, bias=bias)
        self.planar = kernel[0] == 1
        self.planar_padding = list(padding[1:])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.planar:
            return self._conv_forward(x, self.weight, self.bias)
        y = F.conv2d(fold(x), self.weight[:, :, 0], self.bias, self.stride[1:], self.planar_padding, 1, self.groups)
        return unfold(y, x.shape[0])


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of each voxel."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = F.layer_norm(x.permute(0, 2, 3, 4, 1), self.normalized_shape, self.weight, self.bias, self.eps)
        return y.permute(0, 4, 1, 2, 3)


class InstanceNorm(nn.GroupNorm):
    """Affine instance norm that keeps the channels-last layout."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.training and len(x) == 1 and x.numel() > self.num_channels:  # the same, with a far faster backward pass
            return F.batch_norm(x, None, None, self.weight, self.bias, training=True, eps=self.eps)
        return F.group_norm(x, self.num_groups, self.weight, self.bias, self.eps)


def conv_norm(inputs: int, outputs: int, kernel: Size, norm: str) -> list[nn.Module]:
    """A convolution with batch or instance norm."""
    return [Conv(inputs, outputs, kernel), nn.BatchNorm3d(outputs) if norm == "batch" else InstanceNorm(outputs)]


def activation() -> nn.Module:
    return nn.LeakyReLU(0.1, inplace=True)


def double_conv(inputs: int, outputs: int, kernel: Size, norm: str) -> nn.Sequential:
    """Two convolutions, each with its norm, and an activation between them."""
    return nn.Sequential(
        *conv_norm(inputs, outputs, kernel, norm), activation(), *conv_norm(outputs, outputs, kernel, norm)
    )


class ResidualBlock(nn.Module):
    """Two convolutions beside a shortcut."""

    def __init__(self, inputs: int, outputs: int, kernel: Size, norm: str) -> None:
        super().__init__()
        self.body = double_conv(inputs, outputs, kernel, norm)
        self.shortcut = nn.Sequential(*(conv_norm(inputs, outputs, (1, 1, 1), norm) if inputs != outputs else []))
        self.activation = activation()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.activation(self.body(x).add_(self.shortcut(x)))


class UpBlock(nn.Module):
    """Doubles the resolution and merges the encoder's features of that level."""

    def __init__(self, inputs: int, outputs: int, planar: bool, norm: str) -> None:
        super().__init__()
        self.up = nn.ConvTranspose3d(inputs, outputs, cube(2, planar), cube(2, planar), bias=False)
        self.merge = ResidualBlock(2 * outputs, outputs, cube(3, planar), norm)

    def forward(self, x: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        return self.merge(torch.cat([self.up(x), skip], dim=1))


class AcrossBScans(nn.Module):
    """A 3 x 1 x 1 convolution, written as a correction from how the two neighbouring B-scans differ.

    A lone B-scan passes unchanged, so one set of weights serves pictures and volumes.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = Conv(2 * channels, channels, (1, 1, 1))
        nn.init.zeros_(self.mix.weight)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        before = torch.cat([x[:, :, :1], x[:, :, :-1]], dim=2)
        after = torch.cat([x[:, :, 1:], x[:, :, -1:]], dim=2)
        return x + self.mix(torch.cat([before - x, after - x], dim=1))


class PerBScan(nn.Module):
    """Lets a 2D network, whose sides must be a `multiple`, segment each B-scan of a scan of any size."""

    def __init__(self, *, network: nn.Module, multiple: int) -> None:
        super().__init__()
        self.network, self.multiple = network, multiple

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows, columns = x.shape[3:]
        padded = F.pad(fold(x), [0, -columns % self.multiple, 0, -rows % self.multiple], mode="replicate")
        return unfold(self.network(padded), len(x))[..., :rows, :columns]
