"""Fourier Group Harmonics."""

import torch
from torch import nn
from torch.nn import functional as F


class FuGH(nn.Module):
    """Passes the real and imaginary parts of each channel's spectrum through one small residual net `f`.

    The paper keeps the real part of the inverse of the full spectrum. With `a + ib` the half spectrum, that equals
    `x + irfftn(f(a) + i (f(b) - f(-b)) / 2)`, which is half the work. The transform is orthonormal and in float32.

    Args:
        channels: Channels of the (batch, channel, B-scan, depth, width) input.
        planar: Transform each B-scan alone and leave out the biases, so that the result depends neither on the
            number of B-scans nor, through a bias, on the size of the picture.
    """

    def __init__(self, channels: int, *, planar: bool = False) -> None:
        super().__init__()
        self.axes = [3, 4] if planar else [2, 3, 4]
        self.biased = not planar
        # A 1x1 convolution with one group a channel is a gain and a bias a channel.
        shape = (channels, 1, 1, 1)
        self.inner_gain = nn.Parameter(torch.empty(shape).uniform_(-1, 1))
        self.outer_gain = nn.Parameter(torch.zeros(shape))
        self.inner_bias = nn.Parameter(torch.zeros(shape), requires_grad=self.biased)
        self.outer_bias = nn.Parameter(torch.zeros(shape), requires_grad=self.biased)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        spectrum = torch.fft.rfftn(x.float(), dim=self.axes, norm="ortho")
        real, imaginary = torch.view_as_real(spectrum).unbind(-1)
        real, imaginary = self.harmonics(real, imaginary)
        size = [x.shape[axis] for axis in self.axes]
        change = torch.fft.irfftn(torch.complex(real, imaginary), s=size, dim=self.axes, norm="ortho")
        return x + change.to(x.dtype)

    def harmonics(self, real: torch.Tensor, imaginary: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """What the net adds to the half spectrum."""
        if not self.biased:  # gelu(z) - gelu(-z) = z
            return F.gelu(real * self.inner_gain) * self.outer_gain, imaginary * (self.inner_gain * self.outer_gain / 2)
        even = F.gelu(torch.addcmul(self.inner_bias, real, self.inner_gain))
        scaled = imaginary * self.inner_gain
        odd = F.gelu(self.inner_bias + scaled) - F.gelu(self.inner_bias - scaled)
        return torch.addcmul(self.outer_bias, even, self.outer_gain), odd * (self.outer_gain / 2)
