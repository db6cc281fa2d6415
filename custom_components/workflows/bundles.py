"""Finds the bundles and runs their configs from Python."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from custom_components.errors import UserError

PACKAGE = Path(__file__).resolve().parents[1]
BUNDLES = ("oct_srdi", "oct_defn", "fundus_teacher", "fundus_student")
CONFIGS = {
    "training": "train.json",
    "inference": "inference.json",
    "evaluation": "evaluate.json",
    "measurement": "measure.json",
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

    with own_config():
        run(job, config_file=str(config_file(bundle, job)), **options)


@contextmanager
def own_config() -> Iterator[None]:
    """Raises a UserError as itself, and drops MONAI's warning against configs from strangers."""
    from custom_components.workflows.options import user_error_in

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "parsing config_file")
            yield
    except RuntimeError as error:
        if mistake := user_error_in(error):
            raise mistake from None
        raise
