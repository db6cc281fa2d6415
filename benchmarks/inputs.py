"""Made-up inputs, written once a run."""

import tempfile
from functools import cache
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from skimage.data import retina

from custom_components.io.masks import write_scan_mask
from custom_components.io.records import Spacing
from custom_components.io.tables import write_table
from custom_components.srdi.phantom import make_phantom

_ROOT = tempfile.TemporaryDirectory()
_numbers = count()


def new_folder() -> Path:
    folder = Path(_ROOT.name, str(next(_numbers)))
    folder.mkdir()
    return folder


@cache
def photographs(number: int, columns: int = 512, rows: int = 512) -> Path:
    """A manifest of one real photograph, turned and scaled, with a disc drawn as its label."""
    folder, pixels = new_folder(), retina()[..., ::-1]
    label = np.zeros(pixels.shape[:2], np.uint8)
    cv2.circle(label, (225, 640), 105, (1,), -1)
    cv2.circle(label, (230, 640), 45, (2,), -1)
    pixels = cv2.GaussianBlur(pixels, (0, 0), max(0.4 * len(pixels) / rows, 0.3))
    random = np.random.default_rng(0)
    for index in range(number):
        if index < 100:
            matrix = cv2.getRotationMatrix2D((705, 705), random.uniform(0, 360), random.uniform(0.9, 1) * rows / 1411)
            matrix[:, 2] += (columns / 2 - 705, rows / 2 - 705)
            cv2.imwrite(str(folder / f"{index}.jpg"), cv2.warpAffine(pixels, matrix, (columns, rows)))
            mask = cv2.warpAffine(label, matrix, (columns, rows), flags=cv2.INTER_NEAREST)
            cv2.imwrite(str(folder / f"{index}.png"), mask)
        else:
            (folder / f"{index}.jpg").write_bytes((folder / f"{index % 100}.jpg").read_bytes())
    write_table(({"input": f"{i}.jpg", "label": f"{i % 100}.png"} for i in range(number)), folder / "manifest.csv")
    return folder / "manifest.csv"


@cache
def scans(bscans: int, *, hole: bool = True, number: int = 1) -> Path:
    """A manifest of phantoms of 496 x 512 pixels over 6 mm, as NIfTI, with their masks."""
    folder, rows = new_folder(), []
    spacing = Spacing(3.87, 11.4, 5880 / bscans)
    for seed in range(number):
        phantom = make_phantom(shape=(bscans, 496, 512), spacing=spacing, hole=hole, tilt_deg=3, seed=seed)
        image = write_scan_mask(phantom.scan.pixels, phantom.scan, folder / f"scan{seed}")
        label = write_scan_mask(phantom.mask, phantom.scan, folder / f"label{seed}")
        rows.append({"input": image.name, "label": label.name, **vars(spacing)})
    write_table(rows, folder / "manifest.csv")
    return folder / "manifest.csv"
