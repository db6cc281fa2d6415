"""Naming, ordering, opening and safely writing files."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from custom_components.errors import UserError

PICTURES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".jp2", ".webp", ".ppm", ".pgm"})
VOLUMES = frozenset({".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"})
DICOM = frozenset({".dcm", ".dicom", ".ima"})
STATE_FOLDER = ".retina-bundles"  # our records in a folder that we write to

_SYSTEM_NAMES = frozenset(
    {"__macosx", "$recycle.bin", "system volume information", "@eadir", "lost+found", "dicomdir", "thumbs.db"}
)
_DIGITS = re.compile(r"(\d+)")


def suffix(path: Path | str) -> str:
    """The suffix in lower case, `.nii.gz` counting as one."""
    name = os.fspath(path).lower()
    return ".nii.gz" if name.endswith(".nii.gz") else os.path.splitext(name)[1]  # noqa: PTH122 (faster than Path)


def stem(path: Path) -> str:
    """The name without its `suffix`."""
    return path.name[: len(path.name) - len(suffix(path))]


def natural_key(name: str) -> list[str | int]:
    """Text and numbers in turn, which sorts 1, 2, 10 in that order and ignores case."""
    return [int(part) if index % 2 else part for index, part in enumerate(_DIGITS.split(name.lower()))]


def contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files and the folders directly in a folder, in natural order, without hidden and system ones."""
    with os.scandir(folder) as found:
        entries = [e for e in found if not e.name.startswith((".", "~$")) and e.name.lower() not in _SYSTEM_NAMES]
    files: list[Path] = []
    folders: list[Path] = []
    for entry in sorted(entries, key=lambda entry: (natural_key(entry.name), entry.name)):
        (folders if entry.is_dir() else files).append(folder / entry.name)
    return files, folders


def visible_files(folder: Path) -> list[Path]:
    """The files of `contents`."""
    return contents(folder)[0]


def pictures_in(folder: Path) -> list[Path]:
    """The pictures directly in a folder, in natural order."""
    return [path for path in visible_files(folder) if suffix(path) in PICTURES]


def named(paths: Iterable[Path], *names: str) -> Path | None:
    """The path that has the earliest of these lower-case names, in any letter case."""
    found = {path.name.lower(): path for path in paths if path.name.lower() in names}
    return next((found[name] for name in names if name in found), None)


def holds_results(folder: Path) -> bool:
    """Whether a batch has written to the folder. Other jobs keep their records a level deeper."""
    return (folder / STATE_FOLDER / "journal.jsonl").is_file()


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file, to tell its format by. Nothing for a folder, a pipe or a file that cannot be opened."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(count)
    return b""


def has_dicom_mark(path: Path) -> bool:
    """Whether the file starts as DICOM does, whatever its name."""
    return first_bytes(path, 132)[128:] == b"DICM"


def is_dicom(path: Path) -> bool:
    """By suffix or, as archives often name files by a bare number or UID, by content."""
    kind = suffix(path)
    return kind in DICOM or (not kind[1:].isalpha() and kind not in PICTURES | VOLUMES and has_dicom_mark(path))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a decoder raises on a bad file into a UserError that names the file and the cause."""
    try:
        if not path.exists():
            raise UserError(f"{path}: the file was not found; check its name and folder.")
        if not path.is_dir() and not path.stat().st_size:
            raise UserError(f"{path}: the file is empty; copy or export it again.")
        yield
    except UserError:
        raise
    except PermissionError as error:
        raise UserError(f"{path}: permission to read it was denied; check its access rights.") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise UserError(f"{path}: the file is truncated or damaged ({cause}); copy or export it again.") from error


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
