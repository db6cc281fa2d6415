"""B-scans kept as pictures: one file, the pages of a TIFF, or a numbered series in a folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from custom_components.errors import UserError
from custom_components.io.files import natural_key, reading, stem
from custom_components.io.formats.pictures import coloured_share, decode, orientation_of, to_grey, to_uint8, upright
from custom_components.io.formats.tiff import pages, size_of
from custom_components.io.limits import check_stack_size, size_text
from custom_components.io.records import Scan

IN_COLOUR = "the picture is in colour, so it may be a photograph or a false-colour export and not a grey B-scan"
_MIN_SERIES = 10  # among fewer, B-scans of different eyes too often look alike by chance
_NUMBERS_CASES = re.compile(r"(patient|subject|participant|case|visit)[\W_]*$")
# Neighbours correlate at about 0.8 in dense volumes and 0.6 in sparse ones; B-scans of different eyes reach 0.7.
_ALIKE, _SURELY_ALIKE = 0.55, 0.7
_ALIKE_BEYOND_MEAN = 0.2
_LOOSE_FIX = "if they are separate B-scans, list them in a manifest"


def read_stack(path: Path, files: Sequence[Path]) -> Scan:
    """The pictures `files` as one scan, in that order. `path` names them in messages."""
    doubts: tuple[str, ...] = ()
    if len(files) > 1:
        numbers = series_numbers(files)
        unnumbered = ("the B-scans have no running number, and were stacked in order of name",)
        doubts = check_numbering(path, numbers) if numbers else unnumbered
    pixels, colour_doubts = grey_stack(pictures_of(path, files))
    if len(files) > 1 and not _alike((pixels[i], pixels[i + 1]) for i in _some_neighbours(len(pixels))):
        doubts += (f"the pictures were stacked as one volume, but neighbours do not look alike; {_LOOSE_FIX}",)
    return Scan(pixels, doubts=doubts + colour_doubts)


def pictures_of(path: Path, files: Sequence[Path]) -> Iterator[tuple[Path, np.ndarray]]:
    """Every page of every file, upright, with the file that it came from."""
    for file in files:
        with reading(file):
            for number, page in enumerate(pages(file)):
                check_stack_size(path, len(files), page.height, page.width)
                if number and len(files) > 1:
                    raise UserError(f"{file}: it has several pages, so it is a volume of its own; list it by itself.")
                yield file, upright(decode(page, file), orientation_of(page))


def grey_stack(b_scans: Iterable[tuple[Path, np.ndarray]]) -> tuple[np.ndarray, tuple[str, ...]]:
    """uint8 (B-scan, depth, width) from grey or RGB B-scans and their files, and a doubt if they are in colour."""
    greys: list[np.ndarray] = []
    in_colour = False
    for file, pixels in b_scans:
        if greys and pixels.shape[:2] != greys[0].shape:
            raise UserError(
                f"{file}: B-scan {len(greys) + 1} is {size_text(pixels.shape[1::-1])} pixels and the first is "
                f"{size_text(greys[0].shape[::-1])}; a volume needs B-scans of one size."
            )
        in_colour = in_colour or coloured_share(pixels) > 0.2
        greys.append(to_grey(pixels))
    return to_uint8(np.stack(greys)), (IN_COLOUR,) if in_colour else ()


def series_numbers(files: Sequence[Path]) -> list[int] | None:
    """The running number of each file, if their names differ in that alone."""
    keys = [natural_key(stem(file)) for file in files]
    if len({len(key) for key in keys}) != 1:
        return None
    varying = [parts for parts in zip(*keys, strict=True) if len(set(parts)) > 1]
    return list(varying[0]) if len(varying) == 1 and isinstance(varying[0][0], int) else None


def check_numbering(path: Path, numbers: Sequence[int]) -> tuple[str, ...]:
    """Refuses ascending B-scan numbers with a gap or a repeat. Even steps other than 1 are a doubt."""
    steps = {after - before for before, after in pairwise(numbers)}
    if 0 in steps:
        twice = next(before for before, after in pairwise(numbers) if before == after)
        raise UserError(f"{path}: two files are B-scan {twice}; keep one of them.")
    if len(steps) > 1:
        gaps = [f"{a + 1}" if b == a + 2 else f"{a + 1}-{b - 1}" for a, b in pairwise(numbers) if b > a + 1]
        missing = ", ".join(gaps[:8]) + (" and more" if gaps[8:] else "")
        raise UserError(f"{path}: the numbering has a gap, with B-scan {missing} missing; add that, or {_LOOSE_FIX}.")
    return tuple(f"the B-scans are numbered in steps of {step}, so some may be missing" for step in steps - {1})


def find_volumes(pictures: Sequence[Path]) -> list[tuple[Path, ...]]:
    """The folder rule: ten or more pictures of one size whose names differ only in a running number are one volume.

    Numbers with gaps leave it open. Scattered numbers on pictures that do not look alike are taken as the names of
    separate B-scans. Otherwise the series is a volume, which fails with its gap when it is read.
    """
    if series_numbers(pictures):
        candidates = [list(pictures)]
    else:
        groups = defaultdict(list)
        for picture in pictures:
            key = natural_key(stem(picture))
            groups[(*key[:-2], key[-1])].append(picture)
        candidates = list(groups.values())
    return [tuple(files) for files in candidates if len(files) >= _MIN_SERIES and _is_volume(files)]


def _is_volume(files: Sequence[Path]) -> bool:
    numbers = series_numbers(files)
    if not numbers or _numbers_cases(files):
        return False
    sizes = set()
    for file in files:
        try:
            count, *size = size_of(file)
        except UserError:
            continue  # reading the volume, or the picture by itself, reports it
        sizes.add(tuple(size))
        if len(sizes) > 1 or count > 1:
            return False
    if not sizes:
        return False
    if len(numbers) >= 0.6 * (numbers[-1] - numbers[0] + 1):
        return True
    try:
        pairs = (grey_stack(pictures_of(files[i], files[i : i + 2]))[0] for i in _some_neighbours(len(files)))
        return _alike((pair[0], pair[1]) for pair in pairs)
    except UserError:
        return False


def _numbers_cases(files: Sequence[Path]) -> bool:
    """Whether a series counts cases and not B-scans, as patient1.jpg does, or the files in nnU-Net's imagesTr."""
    first, last = (natural_key(stem(file)) for file in (files[0], files[-1]))
    number_at = next(index for index, part in enumerate(first) if part != last[index])
    in_case_folder = files[0].parent.name.lower() in ("imagestr", "imagests")
    return in_case_folder or bool(_NUMBERS_CASES.search(str(first[number_at - 1])))


def _some_neighbours(count: int) -> range:
    return range(0, count - 1, max(1, count // 15))


def _alike(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Any two B-scans of one device are somewhat alike. Neighbours also depart from the mean B-scan in the same way."""
    small = np.array([[cv2.resize(each, (32, 64), interpolation=cv2.INTER_AREA) for each in pair] for pair in pairs])
    whole, beyond_mean = _correlation(small), _correlation(small - small.mean(axis=(0, 1)))
    return whole >= _SURELY_ALIKE or (whole >= _ALIKE and beyond_mean >= _ALIKE_BEYOND_MEAN)


def _correlation(pairs: np.ndarray) -> float:
    return float(np.median([cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED) for a, b in pairs.astype(np.float32)]))
