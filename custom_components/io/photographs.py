"""Reads a fundus photograph."""

import numpy as np
from PIL import Image, ImageOps

from custom_components.errors import UserError
from custom_components.io.records import Case, Photograph


def read_photograph(case: Case, *, min_side: int | None = None) -> Photograph:
    """Decodes a photograph, upright."""
    try:
        with Image.open(case.path) as image:
            pixels = np.array(ImageOps.exif_transpose(image).convert("RGB"))
    except OSError as error:
        raise UserError(f"{case.path}: {error}; export it again") from error
    return Photograph(pixels, pixels.shape[:2], case.eye, "stated" if case.eye else "")
