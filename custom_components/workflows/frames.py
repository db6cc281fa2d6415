"""What MONAI gives a config no way to ask, read from its call stack. tests/workflows/test_frames.py pins each trick.

It serves to find the bundle's folder, to check what the user typed, and to start the stages of a job. Whether a result
or a checkpoint is still good never depends on it.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from monai.bundle import ConfigWorkflow, create_workflow


def running_workflow() -> ConfigWorkflow | None:
    """The workflow whose config is being evaluated."""
    return next(_workflows(), None)


def given_arguments() -> tuple[Any, dict[str, Any]] | None:
    """The config files and the other arguments of the `create_workflow` under way, which `run` calls too."""
    call = next((frame.f_locals for frame in _callers() if frame.f_code is create_workflow.__code__), None)
    return call and (call["config_file"], call["_args"]) or None


def on_command_line() -> bool:
    return getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "") == "monai.bundle.__main__"


def as_typed(name: str) -> str | None:
    """A value before Fire read it as Python, which turns `2024_01` into 202401 and `scans #2` into `scans`."""
    if not on_command_line() or len(set(map(id, _workflows()))) > 1:  # a run that another one started was not typed
        return None
    typed = None
    for argument, following in zip(sys.argv, [*sys.argv[1:], None], strict=True):
        flag, has_value, value = argument.partition("=")
        if flag.startswith("--") and flag[2:].replace("-", "_") == name:
            typed = value if has_value else following
    return typed


def _workflows() -> Iterator[ConfigWorkflow]:
    return (owner for frame in _callers() if isinstance(owner := frame.f_locals.get("self"), ConfigWorkflow))


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back
