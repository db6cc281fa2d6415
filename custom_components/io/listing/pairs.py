"""Matches inputs to the files of a labels/ folder, by name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from custom_components.io.files import PICTURES, VOLUMES, contents, stem, suffix
from custom_components.io.formats.stacks import series_numbers
from custom_components.io.records import Case
from custom_components.labels import Modality

_CUP = re.compile(r"^cups?/|[_-](cup|oc|cupsegsoftmap)$")
_DECORATION = re.compile(r"^discs?/|[_-](disc|od|odsegsoftmap|mask|label|seg|gt)$")


def with_labels(cases: Sequence[Case], images: Path, labels: Path, modality: Modality) -> list[Case]:
    """Gives each case the file or folder that has its path below `images`, whatever the suffix.

    A label's name may add `_mask`, `_label`, `_seg`, `_gt` or `_disc`, and `_cup` is the cup's own file.
    A label file that is named for a folder of numbered pictures makes them a volume, however few they are.
    """
    exact: dict[str, list[Path]] = defaultdict(list)
    decorated: dict[str, list[Path]] = defaultdict(list)
    cups: dict[str, list[Path]] = defaultdict(list)
    for path in _everything(labels):
        key = _key(path, labels)
        exact[key].append(path)
        (cups if _CUP.search(key) else decorated)[(_CUP if _CUP.search(key) else _DECORATION).sub("", key)].append(path)

    def labels_of(key: str) -> list[Path] | None:
        return exact.get(key) or decorated.get(key) or exact.get(key.removesuffix("_0000"))  # nnU-Net's channel

    def labelled(case: Case) -> Case:
        key = _key(case.path, images)
        found = labels_of(key)
        if case.label or not found:
            return case
        if len(found) > 1:
            return replace(case, problem=f"{case.path}: both {found[0]} and {found[1]} could be its label; keep one.")
        return replace(case, label=found[0], cup_label=next(iter(cups.get(key, ())), None))

    def stacked(folder: Path, group: list[Case]) -> list[Case]:
        files = tuple(case.path for case in group)
        if folder.is_relative_to(images) and all(suffix(file) in PICTURES for file in files):
            has_label_file = any(label.is_file() for label in labels_of(_key(folder, images)) or ())
            if has_label_file and series_numbers(files):
                return [Case("", folder, files=files)]
        return group

    if modality == "oct":
        by_folder = groupby(cases, lambda case: case.path.parent)
        cases = [case for folder, group in by_folder for case in stacked(folder, list(group))]
    return [labelled(case) for case in cases]


def _everything(folder: Path) -> list[Path]:
    files, folders = contents(folder)
    below = [path for child in folders if not child.is_symlink() for path in _everything(child)]
    return [folder, *(file for file in files if suffix(file) in PICTURES | VOLUMES), *below]


def _key(path: Path, root: Path) -> str:
    bare = path if path.is_dir() else path.with_name(stem(path).removesuffix(".seg"))
    return bare.relative_to(root).as_posix().lower()
