"""Reads reference labels and writes masks."""

from pathlib import Path

import numpy as np
from PIL import Image

from custom_components.io.files import atomic_path, visible_files
from custom_components.io.records import Case, Photograph, Scan
from custom_components.io.scans import read_stack
from custom_components.labels import CUP, IGNORE, RIM, UNDIVIDED


def read_photograph_label(case: Case, photograph: Photograph) -> np.ndarray:
    """uint8 (row, column) at `photograph.shape`."""
    assert case.label
    with Image.open(case.label) as image:
        label = np.array(image)
        if "Software" not in image.info and not (label == CUP).any():
            label[label == RIM] = UNDIVIDED
    return label


def read_scan_label(case: Case, scan: Scan) -> np.ndarray:
    """uint8 like `scan.pixels`. B-scans without a label are IGNORE."""
    assert case.label
    if not case.label.is_dir():
        return read_stack(case.label)
    label = np.full_like(scan.pixels, IGNORE)
    stems = [path.stem for path in visible_files(case.path)]
    for path in visible_files(case.label):
        label[stems.index(path.stem)] = read_stack(path)[0]
    return label


def write_photograph_mask(mask: np.ndarray, stem: Path) -> Path:
    """Writes `<stem>.png`, whose grey values are the labels."""
    from PIL.PngImagePlugin import PngInfo

    path, info = stem.with_name(f"{stem.name}.png"), PngInfo()
    info.add_text("Software", "retina-bundles")
    with atomic_path(path) as temporary:
        Image.fromarray(mask.astype(np.uint8)).save(temporary, compress_level=1, pnginfo=info)
    return path


def write_scan_mask(mask: np.ndarray, scan: Scan, stem: Path) -> Path:
    """Writes `<stem>.png` for one B-scan and `<stem>.nii.gz` for a volume."""
    import nibabel

    if len(mask) == 1:
        return write_photograph_mask(mask[0], stem)
    path = stem.with_name(f"{stem.name}.nii.gz")
    with atomic_path(path) as temporary:
        nibabel.save(nibabel.Nifti1Image(mask.astype(np.uint8).T, np.eye(4)), temporary)
    return path
