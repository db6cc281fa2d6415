"""What MONAI leaves to a bundle: finding its folder, checking the options, and reporting a user's mistake.

Every config has these three lines:

    "imports": ["$import custom_components.workflows.options as options"],
    "bundle_root": "$options.bundle_root()",
    "initialize": ["$options.check_options()"]

An option is a top-level id, and its default gives its type. Ids that end in `_dir`, `bundle_root`, `weights` and
`teacher` are paths: an override of one becomes a `Path` or a list of them, which MONAI never evaluates.
"""

import difflib
import inspect
import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from pydoc import locate
from types import FrameType, TracebackType
from typing import Any

import torch
from monai.bundle import ConfigComponent, ConfigParser, ConfigWorkflow, create_workflow

from custom_components.errors import UserError, print_any_name

_PATH_OPTION = re.compile(r"\w+_dir|bundle_root|weights|teacher")
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_LEAST_COUNTS = {
    **dict.fromkeys(("epochs", "steps_per_epoch", "val_interval", "batch_size", "rounds", "copies", "bscans"), 1),
    **dict.fromkeys(("seed", "cache_num", "num_workers", "threads", "labelled_per_batch"), 0),
}
_LARGEST = {
    **dict.fromkeys(("p", "s", "style_p", "gentle_share", "hole_prob", "look_alikes"), 1),
    "learning_rate": math.inf,
}
_LIST_ENTRY = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")
_WORDS = {"true": True, "false": False, "null": None, "none": None}
# A data loader's worker process hands an error over as the text of its traceback.
_FROM_WORKER = re.compile(rf"^{UserError.__module__}\.UserError: (.*)$", re.MULTILINE)


def running_workflow() -> ConfigWorkflow | None:
    """The workflow whose config is being evaluated. MONAI gives a config no other way to reach it."""
    owners = (frame.f_locals.get("self") for frame in _callers())
    return next((owner for owner in owners if isinstance(owner, ConfigWorkflow)), None)


def bundle_root() -> str:
    """The folder of the bundle that is running, or the working directory when a bare parser reads the config."""
    workflow = running_workflow()
    return str(workflow.config_root_path.resolve().parent if workflow else Path.cwd())


def check_options() -> None:
    """Refuse unknown or ill-typed overrides and put the rest in their proper types. Call it first in `initialize`."""
    if _on_command_line():
        sys.excepthook = _report_briefly
        print_any_name()
    call = next((frame.f_locals for frame in _callers() if frame.f_code is create_workflow.__code__), None)
    workflow = running_workflow()
    if call is None or workflow is None:
        return  # a workflow built by hand, whose overrides cannot be told from its files
    defaults = ConfigParser.load_config_files(call["config_file"])
    if "run_id" in call["_args"] and workflow.run_id not in defaults:
        raise UserError(f"{call['config_file']}: there is no job '{workflow.run_id}'; use 'run {_job(defaults)}'.")
    for name, value in call["_args"].items():
        if name in inspect.signature(ConfigWorkflow).parameters:
            continue
        top_id = re.split("#|::", name)[0]
        if top_id not in defaults:
            raise UserError(f"Unknown option --{name}; {_suggestion(name, defaults)}")
        _check_nested(name, ConfigParser(defaults))
        default = defaults.get(name)
        if isinstance(default, str) and default.startswith("@"):  # as --meshes follows --report
            default = defaults.get(default[1:], default)
        workflow.parser[name] = _checked(name, _read(name, value, default))
    workflow.parser.parse(reset=True)


def user_error_in(error: BaseException | None) -> UserError | None:
    """The user's mistake under MONAI's wrappers, if that is what caused `error`."""
    while error is not None:
        if isinstance(error, UserError):
            return error
        if found := _FROM_WORKER.search(str(error)):
            return UserError(found[1])
        error = error.__cause__
    return None


def _check_nested(name: str, parser: ConfigParser) -> None:
    """An override such as `inferer#views` must name something that is there, or an argument of the component."""
    *parents, key = re.split("#|::", name)
    if not parents or name in parser:
        return
    parent = parser.get("#".join(parents))
    if not isinstance(parent, dict):
        raise UserError(f"Unknown option --{name}; the config has no component {'#'.join(parents)}.")
    if "_target_" in parent and not key.startswith("_"):
        target = locate(ConfigComponent(parent).resolve_module_name())
        arguments = inspect.signature(target).parameters if callable(target) else {}
        if arguments and key not in arguments and not any(a.kind is a.VAR_KEYWORD for a in arguments.values()):
            raise UserError(f"Unknown option --{name}; {'#'.join(parents)} takes {', '.join(arguments)}.")


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _on_command_line() -> bool:
    return getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "") == "monai.bundle.__main__"


def _report_briefly(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if mistake := user_error_in(error):
        print(f"Error: {mistake}", file=sys.stderr)
    elif isinstance(error, KeyboardInterrupt):
        print("Interrupted. The same command resumes.", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)


def _job(defaults: dict[str, Any]) -> str:
    """The id that `"run": "%training"` stands for."""
    return str(defaults.get("run")).lstrip("%")


def _suggestion(name: str, defaults: dict[str, Any]) -> str:
    plumbing = ("imports", "initialize", "finalize", "run", "_workflow_", _job(defaults))
    known = [key for key, value in defaults.items() if key not in plumbing and not isinstance(value, dict)]
    if close := difflib.get_close_matches(name, known, n=1):
        return f"did you mean --{close[0]}?"
    return f"the options are {', '.join(f'--{key}' for key in known)}."


def _read(name: str, value: Any, default: Any) -> Any:
    if _PATH_OPTION.fullmatch(name):
        return _read_path(name, value)
    if _is_config_syntax(value):
        return value
    if name == "device":
        return _read_device(value)
    word = str(value).lower()
    if isinstance(default, bool):
        if word not in _BOOLEANS:
            raise UserError(f"--{name} is {value!r}; give True or False.")
        return _BOOLEANS[word]
    if isinstance(default, int | float):
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise UserError(f"--{name} is {value!r}; give a number, such as {default}.")
        return value
    is_text = isinstance(default, str) and not _is_config_syntax(default)
    return _WORDS.get(word, value) if isinstance(value, str) and not is_text else value


def _checked(name: str, value: Any) -> Any:
    """Refuses a value that would only fail deep in the job, perhaps after hours."""
    if value is None or _is_config_syntax(value):
        return value
    if name in _LEAST_COUNTS and not (type(value) is int and value >= _LEAST_COUNTS[name]):
        raise UserError(f"--{name} is {value!r}; give a whole number from {_LEAST_COUNTS[name]} up.")
    if name in _LARGEST and not 0 <= value <= _LARGEST[name]:
        raise UserError(f"--{name} is {value!r}; give a number from 0 {'to 1' if _LARGEST[name] == 1 else 'up'}.")
    if name in ("weights", "output_dir") and isinstance(value, list):
        raise UserError(f"--{name} names {len(value)} paths; give one.")
    if name == "output_dir":
        nearest = next(path for path in (value, *value.absolute().parents) if os.path.exists(path))  # noqa: PTH110
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise UserError(f"{nearest}: this is not a folder that can be written; choose another --output_dir.")
    return value


def _read_device(value: Any) -> torch.device:
    try:
        return torch.empty(0, device=value).device
    except (RuntimeError, AssertionError, TypeError, ImportError):
        usable = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        raise UserError(f"--device is {value!r}; this machine has {', '.join(usable)}.") from None


def _read_path(name: str, value: Any) -> Any:
    if isinstance(value, Path):
        return value
    if isinstance(value, bool):
        raise UserError(f"--{name} has no value; give a path.")
    typed = _as_typed(name) or (value if isinstance(value, str) else None)
    if typed is None:
        return [_path(each) for each in value] if isinstance(value, list | tuple) else _path(value)
    if typed.lower() in ("null", "none"):
        return None
    if _path(typed).exists():
        return _path(typed)
    if typed[:1] + typed[-1:] in ("[]", "()"):
        # Not read as Python, in which the \t of C:\temp is a tab. A backslash that was doubled for Python is one.
        entries = [entry[entry.lastindex or 0].strip() for entry in _LIST_ENTRY.finditer(typed[1:-1])]
        return [_path(entry if _path(entry).exists() else entry.replace("\\\\", "\\")) for entry in entries]
    parts = [_path(part.strip()) for part in typed.split(",")]
    return parts if len(parts) > 1 and all(part.exists() for part in parts) else _path(typed)


def _path(text: Any) -> Path:
    return Path(str(text)).expanduser()


def _as_typed(name: str) -> str | None:
    """A value before Fire read it as Python, which turns `2024_01` into 202401 and `scans #2` into `scans`."""
    running = {id(owner) for frame in _callers() if isinstance(owner := frame.f_locals.get("self"), ConfigWorkflow)}
    if not _on_command_line() or len(running) > 1:  # a run that another one started was not typed
        return None
    typed = None
    for argument, following in zip(sys.argv, [*sys.argv[1:], None], strict=True):
        flag, has_value, value = argument.partition("=")
        if flag.startswith("--") and flag[2:].replace("-", "_") == name:
            typed = value if has_value else following
    return typed


def _is_config_syntax(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(("$", "@", "%"))
