"""Matches inputs to the files of a labels/ folder, by name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from custom_components.io.files import PICTURES, VOLUMES, contents, stem, suffix
from custom_components.io.records import Case

_CUP = re.compile(r"^cups?/|[_-](cup|oc|cupsegsoftmap)$")
_DECORATION = re.compile(r"^discs?/|[_-](disc|od|odsegsoftmap|mask|label|seg|gt)$")


def with_labels(cases: Sequence[Case], images: Path, labels: Path) -> list[Case]:
    """Gives each case the file or folder that has its path below `images`, whatever the suffix.

    A label's name may add `_mask`, `_label`, `_seg`, `_gt` or `_disc`, and `_cup` is the cup's own file.
    """
    exact: dict[str, list[Path]] = defaultdict(list)
    decorated: dict[str, list[Path]] = defaultdict(list)
    cups: dict[str, list[Path]] = defaultdict(list)
    for path in _everything(labels):
        key = _key(path, labels)
        exact[key].append(path)
        (cups if _CUP.search(key) else decorated)[(_CUP if _CUP.search(key) else _DECORATION).sub("", key)].append(path)

    def labelled(case: Case) -> Case:
        key = _key(case.path, images)
        found = exact.get(key) or decorated.get(key) or exact.get(key.removesuffix("_0000"))  # nnU-Net's channel
        if case.label or not found:
            return case
        if len(found) > 1:
            return replace(case, problem=f"{case.path}: both {found[0]} and {found[1]} could be its label; keep one.")
        return replace(case, label=found[0], cup_label=next(iter(cups.get(key, ())), None))

    return [labelled(case) for case in cases]


def _everything(folder: Path) -> list[Path]:
    files, folders = contents(folder)
    below = [path for child in folders if not child.is_symlink() for path in _everything(child)]
    return [folder, *(file for file in files if suffix(file) in PICTURES | VOLUMES), *below]


def _key(path: Path, root: Path) -> str:
    bare = path if path.is_dir() else path.with_name(stem(path).removesuffix(".seg"))
    return bare.relative_to(root).as_posix().lower()
