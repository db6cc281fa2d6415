"""Refuses a misspelt id in an override or an overlay, which MONAI would accept and never use."""

import difflib
import inspect
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from pydoc import locate
from typing import Any

from monai.bundle import ConfigComponent, ConfigParser

from custom_components.errors import UserError
from custom_components.workflows.bundles import CONFIGS

_PLUMBING = ("imports", "initialize", "finalize", "run")


def check_override(name: str, config: dict[str, Any]) -> None:
    if problem := _unknown(name, config, "--"):
        raise UserError(f"Unknown option --{name}; {problem}")


def check_overlays(files: Sequence[str | Path], run_id: str, overrides: Iterable[Any]) -> None:
    """An overlay may set the ids of any of the bundle's jobs, and add ids that something refers to."""
    contents = [ConfigParser.load_config_file(file) for file in files]
    everything = str([contents, *overrides])
    referred_to = {"#".join(_parts(id)) for id in re.findall(r"[@%][#:]*([\w#:]+)", everything)}
    job_files = filter(Path.is_file, (Path(files[0]).with_name(name) for name in CONFIGS.values()))
    other_jobs = {id for file in job_files for id in ConfigParser.load_config_file(file)}
    for place, (file, overlay) in enumerate(zip(files[1:], contents[1:], strict=True), 1):
        earlier = ConfigParser.load_config_files(files[:place])
        for id in ("#".join(_parts(key.removeprefix("+"))) for key in overlay):
            is_used = any(f"{other}#".startswith(f"{id}#") for other in referred_to)
            if is_used or id in {*_PLUMBING, run_id, *other_jobs} or id.startswith("_"):
                continue
            if problem := _unknown(id, earlier, ""):
                raise UserError(f"{file}: nothing uses the id {id}; {problem}")


def job_of(config: dict[str, Any]) -> str:
    """The id that `"run": "%training"` stands for."""
    return str(config.get("run")).lstrip("%")


def _unknown(id: str, config: dict[str, Any], dashes: str) -> str | None:
    """What to write instead, unless the id is in the config or is an argument of its component."""
    *parents, key = _parts(id)
    parser = ConfigParser(config)
    if id in parser or (parents and key.startswith("_")):
        return None
    if not parents:
        ids = [id for id in config if id not in (*_PLUMBING, job_of(config)) and not id.startswith("_")]
        options = [f"--{id}" for id in ids if not isinstance(config[id], dict)]
        return _closest(key, ids, dashes) or f"the options are {', '.join(options)}."
    where = "#".join(parents)
    parent = parser.get(where)
    if not isinstance(parent, dict):
        return f"the config has no component {where}."
    names = _arguments(parent) if "_target_" in parent else list(parent) if where in ("train", "validate") else None
    if names is None or key in names:
        return None
    return _closest(key, names, f"{dashes}{where}#") or f"{where} takes {', '.join(names)}."


def _arguments(component: dict[str, Any]) -> list[str] | None:
    """None if it takes any."""
    target = locate(ConfigComponent(component).resolve_module_name())
    arguments = inspect.signature(target).parameters if callable(target) else {}
    return list(arguments) if arguments and not any(a.kind is a.VAR_KEYWORD for a in arguments.values()) else None


def _closest(key: str, names: Iterable[str], prefix: str) -> str | None:
    return next((f"did you mean {prefix}{name}?" for name in difflib.get_close_matches(key, names, n=1)), None)


def _parts(id: str) -> list[str]:
    return re.split("#|::", id)
