"""Finds the bundles and runs their configs from Python."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from custom_components.errors import UserError, user_error_in

PACKAGE = Path(__file__).resolve().parents[1]
BUNDLES = ("oct_srdi", "oct_defn", "fundus_teacher", "fundus_student")
CONFIGS = {
    "training": "train.json",
    "inference": "inference.json",
    "evaluation": "evaluate.json",
    "measurement": "measure.json",
}
_LOG_LEVELS = {
    "custom_components": logging.INFO,
    "monai.bundle.scripts": logging.WARNING,
    "monai.bundle.workflows": logging.ERROR,
    "ignite.engine": logging.CRITICAL,
}


def bundles_folder() -> Path:
    """Inside the package when installed from a wheel, beside it in a checkout, and above it in an exported bundle."""
    places = (PACKAGE / "bundles", PACKAGE.parent / "bundles")
    return next(filter(Path.is_dir, places), PACKAGE.parent.parent)


def config_file(bundle: str, job: str) -> Path:
    path = bundles_folder() / bundle / "configs" / CONFIGS[job]
    if not path.is_file():
        able = sorted(found.parents[1].name for found in bundles_folder().glob(f"*/configs/{CONFIGS[job]}"))
        raise UserError(f"{path}: no such config; the bundles for {job} are {', '.join(able)}.")
    return path


def run_bundle(bundle: str, job: str, **options: Any) -> None:
    """Do what `python -m monai.bundle run JOB` does with the bundle's own config. An option of None is left out."""
    from monai.bundle import run

    with own_config(), nullcontext() if "logging_file" in options else _printed_log():
        options.setdefault("logging_file", False)
        run(job, config_file=str(config_file(bundle, job)), **options)


@contextmanager
def own_config() -> Iterator[None]:
    """Raises a UserError as itself, and leaves the caller's import path and random numbers as they were."""
    import torch

    import_path = list(sys.path)
    gpus = range(torch.cuda.device_count())
    try:
        with warnings.catch_warnings(), torch.random.fork_rng(gpus if torch.cuda.is_initialized() else []):
            warnings.filterwarnings("ignore", "parsing config_file")  # MONAI's, against configs from strangers
            yield
    except RuntimeError as error:
        if mistake := user_error_in(error):
            raise mistake from None
        raise
    finally:
        sys.path[:] = import_path


@contextmanager
def _printed_log() -> Iterator[None]:
    """What a bundle's logging.conf does, for one run: applying the file would close the caller's handlers for good."""
    levels = {logging.getLogger(name): level for name, level in _LOG_LEVELS.items()}
    before = {logger: logger.level for logger in levels}
    ours, console = logging.getLogger("custom_components"), logging.StreamHandler(sys.stdout)
    ours.addHandler(console)
    for logger, level in levels.items():
        logger.setLevel(level)
    try:
        yield
    finally:
        ours.removeHandler(console)
        for logger, level in before.items():
            logger.setLevel(level)
