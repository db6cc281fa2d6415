"""The public OCT sets as published: OIMHS, Duke DME and RETOUCH."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from custom_components.errors import UserError
from custom_components.io.files import named, reading, visible_files
from custom_components.io.formats.pictures import coloured_share, to_uint8
from custom_components.io.formats.stacks import grey_stack, pictures_of, series_numbers
from custom_components.io.limits import check_volume_size
from custom_components.io.records import Case, Scan
from custom_components.io.sheets import read_rows
from custom_components.labels import BACKGROUND, EDEMA, IGNORE, NOT_EDEMA, RETINA, UNDIVIDED

_DEMOGRAPHICS = "demographics of the participants.xlsx"


def is_oimhs_eye(pictures: Sequence[Path]) -> bool:
    """Whether numbered PNGs each show a grey B-scan on the left and its label in pure colours on the right."""
    if not pictures or not all(re.fullmatch(r"\d+\.png", picture.name.lower()) for picture in pictures):
        return False
    try:
        _, pixels = next(pictures_of(pictures[0], pictures[:1]))
    except UserError:
        return False
    if pixels.ndim != 3 or pixels.shape[1] % 2:
        return False
    b_scan, label = np.hsplit(pixels, 2)
    return coloured_share(b_scan) < 0.01 < coloured_share(label) and np.isin(label[::4, ::4], (0, 255)).mean() > 0.99


def oimhs_cases(folder: Path, pictures: Sequence[Path]) -> list[Case]:
    """One case for each unbroken run of an eye's B-scans, so that a gap is not closed."""
    numbered = enumerate(zip(series_numbers(pictures) or range(len(pictures)), pictures, strict=True))
    runs = [tuple(file for _, (_, file) in run) for _, run in groupby(numbered, lambda item: item[1][0] - item[0])]
    patient = _oimhs_patients(folder.resolve().parent.parent).get(folder.resolve().name)
    eye = Case("", folder, folder, patient=patient, label_format="oimhs", side_by_side=True)
    return [replace(eye, series=number if runs[1:] else None, files=run) for number, run in enumerate(runs, 1)]


def read_oimhs(case: Case) -> Scan:
    """The left halves."""
    return Scan(grey_stack((file, halves[0]) for file, halves in oimhs_halves(case))[0])


def oimhs_halves(case: Case) -> Iterator[tuple[Path, list[np.ndarray]]]:
    """Each picture's B-scan and label."""
    for file, pixels in pictures_of(case.path, case.files):
        yield file, np.hsplit(pixels, 2)


def retouch_case(files: Sequence[Path]) -> Case | None:
    """The case of a folder with oct.mhd and reference.mhd."""
    scan, label = named(files, "oct.mhd"), named(files, "reference.mhd")
    return Case("", scan, label, label_format="retouch") if scan and label else None


def matlab_case(path: Path) -> Case:
    """The case of a .mat file that was found in a folder. Only those named as the Duke set's are read."""
    if re.fullmatch(r"subject_\d+\.mat", path.name.lower()):
        return Case("", path)
    problem = f"{path}: only the Duke DME set's .mat files are read; save the scan as NIfTI or a multi-page TIFF."
    return Case("", path, problem=problem)


def read_duke(path: Path) -> Scan:
    """The B-scans of a Duke .mat file, which states no spacing."""
    return Scan(to_uint8(_variables(path, "images")[0]))


def read_duke_label(path: Path) -> np.ndarray:
    """The first grader's retina and fluid. Where only one of them was drawn, the other stays open."""
    fluid, layers = _variables(path, "manualFluid1", "manualLayers1")
    label = np.full(fluid.shape, IGNORE, np.uint8)
    rows = np.arange(1, fluid.shape[1] + 1)[:, None]  # MATLAB counts from 1
    for target, wet, (top, *_, bottom) in zip(label, fluid, layers, strict=True):
        graded, traced = ~np.isnan(wet), ~np.isnan(top + bottom)
        inside = (rows >= top) & (rows <= bottom)
        target[graded] = NOT_EDEMA
        target[:, traced] = BACKGROUND
        target[inside] = np.where(graded, RETINA, UNDIVIDED)[inside]
        target[wet > 0] = EDEMA
    return label


def _variables(path: Path, *names: str) -> list[np.ndarray]:
    """MATLAB arrays with their last axis, the B-scan, first."""
    from scipy.io import loadmat, whosmat

    with reading(path):
        shapes = {name: shape for name, shape, _ in whosmat(str(path))}
        for name in names:
            if name not in shapes:
                raise UserError(f"{path}: it has no variable `{name}`; only the Duke DME set's .mat files are read.")
            check_volume_size(path, shapes[name])
        found = loadmat(str(path), variable_names=names)
        return [np.atleast_3d(found[name]).transpose(2, 0, 1) for name in names]


def _oimhs_patients(root: Path) -> dict[str, str]:
    """The patient of each eye, from the first two columns of the set's table."""
    table = named(visible_files(root), _DEMOGRAPHICS)
    return {row[1]: f"oimhs-{row[0]}" for row in read_rows(table) if len(row) > 1} if table else {}
