"""Names and messages that can be shared: without the folders above a user's data."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path, PurePath, PureWindowsPath
from typing import TypeVar

from custom_components.io.files import suffix
from custom_components.io.records import Case
from custom_components.io.sheets import SHEETS

AnyPath = TypeVar("AnyPath", bound=PurePath)


def place_of(source: str) -> Path:
    """Where a data set is. A folder stands for its manifest.csv and for the loose files in it."""
    path = Path(source).resolve()
    is_named_list = suffix(path) in {*SHEETS, ".json"} and path.stem.lower() != "manifest"
    return path if path.is_dir() else path.with_suffix("") if is_named_list else path.parent


def set_names(cases: Iterable[Case]) -> dict[str, str]:
    """For each source, the shortest ending of its path that tells it from the others."""
    places = {source: place_of(source) for source in {case.source for case in cases}}
    endings = _shortest_endings(places.values())
    return {source: endings[place] for source, place in places.items()}


def short_names(cases: Sequence[Case]) -> list[str]:
    """Each case's name or, where that is an absolute path, the shortest ending that tells it from the others."""
    paths = [PureWindowsPath(case.name.strip('"')) for case in cases]  # which reads both kinds of slash
    endings = _shortest_endings(path for path in paths if path.root)
    return [endings.get(path, case.name) for case, path in zip(cases, paths, strict=True)]


def without_folders(message: str, case: Case, *others: Path) -> str:
    """The message with its absolute paths cut down to what lies below the case's source, or else to the name."""
    if "/" not in message and "\\" not in message:
        return message
    source = Path(case.source)
    named = [path.parent for path in (case.path, case.label, case.cup_label) if path]
    for folder in (source if source.is_dir() else source.parent, *others, *named, source.parent):
        if folder.root and folder.name:
            message = re.sub(rf"(?<![\w.]){re.escape(str(folder))}[\\/]", "", message)
    return message


def _shortest_endings(paths: Iterable[AnyPath]) -> dict[AnyPath, str]:
    distinct = set(paths)
    length = next(n for n in count(1) if len({path.parts[-n:] for path in distinct}) == len(distinct))
    return {path: "/".join(path.parts[-length:]).lstrip("\\/") for path in distinct}
