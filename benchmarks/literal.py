"""The papers' networks as the papers write them."""

import copy

import torch
from monai.bundle import ConfigParser
from torch import nn
from torch.nn import functional as F

from custom_components.networks import FuGH
from custom_components.workflows.bundles import bundles_folder


class LiteralFuGH(nn.Module):
    """The full complex transform, and grouped convolutions on its real and imaginary parts."""

    def __init__(self, block: FuGH) -> None:
        super().__init__()
        self.block = block

    def net(self, z: torch.Tensor) -> torch.Tensor:
        block, groups = self.block, z.shape[1]
        inner = F.gelu(F.conv3d(z, block.inner_gain[..., None], block.inner_bias.flatten(), groups=groups))
        return F.conv3d(inner, block.outer_gain[..., None], block.outer_bias.flatten(), groups=groups) + z

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        spectrum = torch.fft.fftn(x, dim=self.block.axes, norm="ortho")
        changed = torch.complex(self.net(spectrum.real), self.net(spectrum.imag))
        return torch.fft.ifftn(changed, dim=self.block.axes, norm="ortho").real


def literal(network: nn.Module) -> nn.Module:
    """The same weights with the full FFT, 3D convolutions, instance norm's own kernel, and the default layout."""
    network = copy.deepcopy(network)
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, FuGH):
                setattr(parent, name, LiteralFuGH(child))
            elif isinstance(child, nn.GroupNorm):
                norm = nn.InstanceNorm3d(child.num_channels, affine=True)
                norm.weight, norm.bias = child.weight, child.bias
                setattr(parent, name, norm)
            elif isinstance(child, nn.Conv3d | nn.ConvTranspose3d):
                child.planar = False  # type: ignore[assignment]
                child.weight.data = torch.empty(child.weight.shape, device=child.weight.device).copy_(child.weight.data)
                child.register_forward_pre_hook(lambda _, inputs: inputs[0].flatten().view(inputs[0].shape))
    return network


def paper_unet() -> nn.Module:
    config = ConfigParser.load_config_file(bundles_folder() / "fundus_teacher/configs/paper.json")
    return ConfigParser(config).get_parsed_content("network_def")
