"""Takes charge of an output folder without harm to what is in it."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from custom_components.errors import UserError
from custom_components.io.files import STATE_FOLDER
from custom_components.io.records import Case
from custom_components.labels import Modality
from custom_components.workflows.batch_inputs import MASKS, OWN_FILES, OWN_FOLDERS
from custom_components.workflows.journal import Journal


def refuse_inputs_in_the_way(folder: Path, cases: Iterable[Case]) -> None:
    """Labels may lie among the masks, where the mask store guards them. Nothing else may lie where we write."""

    @cache
    def top_folder(parent: Path) -> str | None:
        parent = parent.resolve()
        return (*parent.relative_to(folder).parts, "")[0] if parent.is_relative_to(folder) else None

    for case in cases:
        for path, allowed in ((Path(case.source), None), (case.path, None), (case.label, MASKS)):
            top = top_folder(path.parent) if path else None
            if path and top is not None and (top or path.name) in {*OWN_FILES, *OWN_FOLDERS} - {allowed}:
                raise UserError(f"{path}: this input lies where the results go; choose another --output_dir.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps a second run out. The system lifts the lock when its process dies."""
    (folder / STATE_FOLDER).mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / STATE_FOLDER / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError(
            f"{folder}: another run is writing here; wait for it, or choose another --output_dir."
        ) from None
    try:
        yield
    finally:
        lock.release()


def claim_for(modality: Modality, folder: Path, journal: Journal) -> None:
    """A run of the other modality would remove the first one's table, and its masks of the pictures that both list."""
    if (earlier := journal.get("", "modality")) not in (None, modality):
        kind = "OCT scans" if earlier == "oct" else "photographs"
        raise UserError(f"{folder}: it holds the results of {kind}; choose another --output_dir.")
    journal.set("", "modality", modality, at_merge=True)


def staging_folder(folder: Path) -> Path:
    return folder / STATE_FOLDER / "staging"


def remove_unfinished_files(folder: Path, *, among_cases: bool) -> None:
    """Remove what `atomic_path` left behind at a kill."""
    shutil.rmtree(staging_folder(folder), ignore_errors=True)
    searches = [folder.glob, *((folder / name).rglob for name in OWN_FOLDERS if among_cases or name == STATE_FOLDER)]
    for path in [path for search in searches for path in search(".partial-*")]:
        path.unlink()


def remove_batch_files(folder: Path, journal: Journal) -> None:
    """The tables and pages of an earlier run must not be read beside this run's masks. Older files are the user's."""
    if journal.get("", "found") is None:
        journal.set("", "found", [name for name in OWN_FILES if (folder / name).exists()], at_merge=True)
    for name in set(OWN_FILES) - set(journal.get("", "found")):
        (folder / name).unlink(missing_ok=True)
