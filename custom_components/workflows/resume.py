"""Everything that a result depends on, as digests: when one changes, the result is stale."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import astuple
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from custom_components.io.cases import files_of
from custom_components.io.records import Case
from custom_components.transforms.outputs import stated_centre
from custom_components.workflows.options import running_workflow

# Ids that change no result, or that count by their content: the weights, and what each case takes from the options.
_NOT_IN_KEY = frozenset(
    {"bundle_root", "dataset_dir", "output_dir", "weights", "device", "batch_size", "threads"}
    | {"spacing_um", "eye", "order"}
)

# The digest of the files' sizes and times, then that of their content.
Fingerprint = list[str]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def run_key(weights_digest: str | None) -> str:
    """The running config with its overlays and overrides, the weights, and this package's code."""
    workflow = running_workflow()
    config = workflow.parser.get() if workflow else {}
    return digest([{key: config[key] for key in config.keys() - _NOT_IN_KEY}, weights_digest, _code_digest()])


def case_key(run: str, case: Case) -> str:
    stated = [astuple(case.spacing), case.eye, case.order, case.label_format, stated_centre(case)]
    return digest([run, stated, case.problem])


def watched_files(case: Case, *, with_label: bool) -> list[tuple[Path, ...]]:
    """The files of the input, and those of its label."""
    labels = [label for label in (case.label, case.cup_label) if label and with_label]
    label_files = [file for label in labels for file in files_of(Case(case.name, label))]
    return [tuple(filter(Path.exists, files)) for files in (files_of(case), label_files)]


def stamp(files: tuple[Path, ...]) -> str:
    stats = ((str(file), file.stat()) for file in files)
    return digest((name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats)


def fingerprint(files: tuple[Path, ...], known: Fingerprint | None = None) -> Fingerprint:
    """Reads the content only if the sizes or times differ from the `known` ones, so that a copy still matches."""
    now = stamp(files)
    return known if known and known[0] == now else [now, _content_digest(files, now)]


@lru_cache(maxsize=4)  # the series of one container follow each other
def _content_digest(files: tuple[Path, ...], stamp: str) -> str:
    return digest((file.name if len(files) > 1 else "", file_digest(file)) for file in files)


@cache
def _code_digest() -> str:
    """Two checkouts can differ under one version number."""
    files = sorted(Path(__file__).parents[1].rglob("*"))
    return digest(file_digest(file) for file in files if file.suffix in (".py", ".html", ".js", ".css"))


def digest(parts: Iterable[Any]) -> str:
    """A short hash of values that JSON, or their text, can hold."""
    return hashlib.sha256(json.dumps(list(parts), sort_keys=True, default=str).encode()).hexdigest()[:32]
