"""Reading and writing `model.pt`: a bare state dict."""

import pickle
from pathlib import Path

import torch
from torch import nn

from custom_components.errors import UserError
from custom_components.io.files import atomic_path


def load_weights(network: nn.Module, path: str | Path) -> nn.Module:
    """Fill every parameter of `network` from `path`, or raise UserError."""
    if not Path(path).is_file():
        raise UserError(f"{path}: no such weights file; give the model.pt that training wrote.")
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError, OSError) as error:
        raise UserError(
            f"{path}: damaged, or not a PyTorch state dict; give the model.pt that training wrote."
        ) from error
    found = {key: getattr(value, "shape", None) for key, value in state.items()} if isinstance(state, dict) else {}
    expected = {key: value.shape for key, value in network.state_dict().items()}
    if wrong := sorted(str(key) for key in found.keys() | expected.keys() if found.get(key) != expected.get(key)):
        raise UserError(
            f"{path}: not weights of this {type(network).__name__} ({len(wrong)} tensors differ, such as {wrong[0]}); "
            "give the model.pt of this bundle, and the overlays that it was trained with."
        )
    network.load_state_dict(state)
    return network


def save_weights(network: nn.Module, path: Path) -> None:
    """Write the state dict, with the kernels in half precision to halve the file."""
    state = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    state |= {key: value.half() for key, value in state.items() if value.ndim > 2 and value.is_floating_point()}
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        torch.save(state, file)
