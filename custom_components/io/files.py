"""Finding, ordering and safely writing files."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PICTURES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"})
VOLUMES = frozenset({".nii", ".nii.gz"})


def suffix(path: Path | str) -> str:
    """The suffix in lower case, `.nii.gz` counting as one."""
    name = os.fspath(path).lower()
    return ".nii.gz" if name.endswith(".nii.gz") else os.path.splitext(name)[1]  # noqa: PTH122 (five times faster)


def stem(path: Path) -> str:
    """The name without its `suffix`."""
    return path.name[: len(path.name) - len(suffix(path))]


def natural_key(name: str) -> list[str | int]:
    """Sorts 1, 2, 10 in that order, ignoring case."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name.lower()))]


def visible_files(folder: Path) -> list[Path]:
    """The files directly in a folder, in natural order."""
    names = [entry.name for entry in os.scandir(folder) if entry.is_file() and not entry.name.startswith(".")]
    return [folder / name for name in sorted(names, key=natural_key)]


@contextmanager
def atomic_path(path: Path | str) -> Iterator[Path]:
    """Yields a hidden path with the same suffix, which replaces `path` once the block succeeds. Makes the folder."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{suffix(path)}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
