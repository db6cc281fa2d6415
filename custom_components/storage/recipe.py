"""What a job was asked to do, read from its components themselves, however they were put together."""

import logging
import re
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import monai
import numpy as np
import torch
from ignite.engine import Engine
from monai.data import Dataset

from custom_components.storage.digests import digest, file_digest

# State that changes as a job runs, or that is free to differ between its runs.
_NO_SETTINGS = (np.random.RandomState, np.random.Generator, logging.Logger, Engine, torch.device)
_PASSING_STATE = ("training", "_do_transform", "roi_weight_map")


class Recipe:
    """Digests by name.

    Args:
        facts: Digests that any version of this package makes alike: of options and of files.
        parts: Components. What they hold changes with the code, so only the same code compares them.
    """

    def __init__(self, facts: Mapping[str, str], parts: Mapping[str, Any]) -> None:
        self.facts = dict(facts)
        self.parts = {name: digest([settings(part)]) for name, part in parts.items()}

    def saved(self) -> dict[str, Any]:
        return {"recipe": self.facts, "parts": self.parts, "code": code_digest()}

    def differences(self, saved: Mapping[str, Any]) -> list[str]:
        """The facts that differ from a saved recipe's or, if none does, the parts."""

        def differing(now: Mapping[str, str], then: Mapping[str, str]) -> list[str]:
            return [name for name in now if then.get(name, now[name]) != now[name]]

        parts = saved["parts"] if saved.get("code") == code_digest() else {}
        return differing(self.facts, saved["recipe"]) or differing(self.parts, parts)


def settings(value: Any, within: tuple[int, ...] = ()) -> Any:
    """An object's class and all that it holds, as plain values. Of a network's parameters, not the values."""
    if value is None or isinstance(value, bool | int | float | str | Path):
        return value
    if isinstance(value, _NO_SETTINGS) or id(value) in within:
        return type(value).__name__
    if isinstance(value, torch.nn.Parameter):
        return [*value.shape, value.requires_grad]
    if isinstance(value, torch.Tensor | np.ndarray):
        return digest([value.tolist()])
    if isinstance(value, type | ModuleType):
        return str(value) if isinstance(value, type) else value.__name__
    return [type(value).__qualname__, [settings(part, (*within, id(value))) for part in _contents(value)]]


def _contents(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda entry: str(entry[0]))
    if isinstance(value, list | tuple | set | frozenset):
        return list(value) if isinstance(value, list | tuple) else sorted(value, key=str)
    if isinstance(value, Dataset):
        return [value.transform]  # its items count by their files
    if isinstance(value, torch.optim.Optimizer):
        return [group | {"lr": group.get("initial_lr", group["lr"])} for group in value.param_groups]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, FunctionType):
        # A config's `$lambda` finds the ids that it refers to among its globals.
        named = value.__code__.co_names if value.__name__ == "<lambda>" else ()
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, held, [value.__globals__.get(name) for name in named]]
    if isinstance(value, CodeType):
        return [value.co_qualname, value.co_code.hex(), value.co_consts, value.co_names]
    if hasattr(value, "__dict__"):
        return [{name: held for name, held in vars(value).items() if name not in _PASSING_STATE}]
    return [re.sub(r" at 0x\w+", "", repr(value))]


@cache
def code_digest() -> str:
    """Two checkouts can differ under one version number."""
    files = sorted(Path(__file__).parents[1].rglob("*"))
    own = digest(file_digest(file) for file in files if file.suffix in (".py", ".html", ".js", ".css"))
    return digest([own, torch.__version__, monai.__version__])
