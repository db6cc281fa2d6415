"""Reads an OCT scan."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from custom_components.errors import UserError
from custom_components.io.files import PICTURES, VOLUMES, suffix, visible_files
from custom_components.io.records import Case, Scan


def read_stack(path: Path) -> np.ndarray:
    """(B-scan, depth, width) from a picture, a folder of them or a NIfTI file."""
    if path.is_dir():
        return np.concatenate([read_stack(file) for file in visible_files(path) if suffix(file) in PICTURES])
    if suffix(path) in VOLUMES:
        import nibabel

        volume: Any = nibabel.load(path)
        return np.ascontiguousarray(np.atleast_3d(np.asarray(volume.dataobj)).T, dtype=np.uint8)
    with Image.open(path) as image:
        return np.stack([np.asarray(page.convert("L")) for page in ImageSequence.Iterator(image)])


def read_scan(case: Case) -> Scan:
    """Reads a volume or a single B-scan."""
    try:
        pixels = read_stack(case.path)
    except OSError as error:
        raise UserError(f"{case.path}: {error}; export it again") from error
    known = "stated" if case.spacing.axial_um else ""
    return Scan(pixels, case.spacing, case.eye, case.order, known, "stated" if case.eye else "")
