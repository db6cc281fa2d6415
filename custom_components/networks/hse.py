"""DEFN's attention: S3DSA and the Harmonic Squeeze-and-Excitation branch."""

import torch
from monai.networks.layers import DropPath
from torch import nn

from custom_components.networks.layers import ChannelNorm, Conv, cube


class S3DSA(nn.Module):
    """Simplified 3D spatial attention: the input times the sigmoid of a 1 x 1 x 1 convolution of it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = Conv(channels, 1, (1, 1, 1), bias=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * torch.sigmoid(self.gate(x))


class HSEBlock(nn.Module):
    """Two depthwise convolutions whose channels are weighed by squeeze-and-excitation, beside a shortcut."""

    def __init__(self, channels: int, planar: bool, drop_path: float) -> None:
        super().__init__()
        squeezed = max(channels // 16, 2)
        self.axes = [3, 4] if planar else [2, 3, 4]
        self.body = nn.Sequential(
            Conv(channels, channels, cube(3, planar), groups=channels, bias=True),
            ChannelNorm(channels),
            nn.GELU(),
            Conv(channels, channels, cube(3, planar), groups=channels, bias=True),
        )
        self.excite = nn.Sequential(
            Conv(channels, squeezed, (1, 1, 1)), nn.GELU(), Conv(squeezed, channels, (1, 1, 1)), nn.Sigmoid()
        )
        self.drop_path = DropPath(drop_path)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.body(x)
        return x + self.drop_path(y * self.excite(y.mean(self.axes, keepdim=True)))


class HSEStage(nn.Sequential):
    """One stage of the second encoder: FuGH, a strided convolution, and HSE blocks."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        harmonics: nn.Module,
        first: bool,
        blocks: int,
        planar: bool,
        drop_path: float,
    ) -> None:
        super().__init__(
            harmonics,
            nn.Identity() if first else ChannelNorm(inputs),
            Conv(inputs, outputs, cube(7 if first else 2, planar), stride=cube(2, planar), bias=True),
            ChannelNorm(outputs),
            *(HSEBlock(outputs, planar, drop_path) for _ in range(blocks)),
        )
