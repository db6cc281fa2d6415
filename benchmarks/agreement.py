"""The Dice of the fast paths, beside that of the plain one."""

from collections.abc import Iterator
from pathlib import Path

import torch
from monai.inferers import SimpleInferer
from torch import nn

from benchmarks.devices import column_means
from benchmarks.inputs import new_folder, photographs, scans
from benchmarks.literal import literal
from benchmarks.timing import Row
from custom_components.networks import DEFN, FundusNet
from custom_components.networks.weights import load_weights
from custom_components.workflows.bundles import bundles_folder, run_bundle


class Plain(nn.Module):
    """Float32 in the default layout, whatever the caller chose."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = literal(network)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False):
            return self.network(x.contiguous())


def rounded(network: nn.Module) -> nn.Module:
    """Stands in for bfloat16 on hardware without it: kernels, and all that enters or leaves a layer, are rounded."""
    for layer in network.modules():
        layer.register_forward_pre_hook(lambda _, inputs: tuple(x.bfloat16().float() for x in inputs))
        layer.register_forward_hook(lambda _, __, output: output.bfloat16().float())
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.ConvTranspose3d):
            layer.weight.data = layer.weight.data.bfloat16().float()
    return network


def agreement(oct_sets: list[Path] | None = None, fundus_sets: list[Path] | None = None) -> Iterator[Row]:
    yield from _rows("oct_defn", DEFN, oct_sets or [scans(9, number=2)], inferer=SimpleInferer())
    yield from _rows("fundus_student", FundusNet, fundus_sets or [photographs(16)], batch_size=1)


def _rows(bundle: str, kind: type[nn.Module], manifests: list[Path], **plainly: object) -> Iterator[Row]:
    def network() -> nn.Module:
        return load_weights(kind(), bundles_folder() / bundle / "models/model.pt")

    def dice(manifest: Path, **options: object) -> dict[str, float]:
        run_bundle(bundle, "evaluation", dataset_dir=manifest, output_dir=(folder := new_folder()), **options)
        return column_means(folder / "results.csv", "dice")

    for manifest in manifests:
        plain = dice(manifest, network=Plain(network()), device="cpu", **plainly)
        for path, options in (("default", {}), ("rounded to bfloat16", {"network": rounded(network())})):
            for name, value in dice(manifest, **options).items():
                job = f"{bundle}, {manifest.parent.name}, {name}, {path} against plain"
                yield Row(job, f"{value:.4f}", f"{plain[name]:.4f}", f"{value - plain[name]:+.4f}")
