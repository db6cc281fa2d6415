"""Decodes JPEG, PNG, TIFF and the like, as a viewer shows them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from custom_components.errors import UserError
from custom_components.io.files import reading
from custom_components.io.limits import MAX_PIXELS, check_picture_size, picture_too_large

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "JPEG2000", "WEBP", "PPM", "GIF")
_ORIENTATION_TAG = 274
_DEEP_GREY = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """A picture whose header has passed the size limit. Whatever goes wrong in the block becomes a UserError."""
    with reading(path):
        try:
            image = Image.open(path, formats=_FORMATS)
        except Image.DecompressionBombError as error:
            raise picture_too_large(path, f"more than {2 * MAX_PIXELS // 10**6} megapixels") from error
        except UnidentifiedImageError as error:
            raise UserError(
                f"{path}: the content is damaged, or not a JPEG, PNG, TIFF, BMP or DICOM picture; export it as one."
            ) from error
        with image:
            check_picture_size(path, image.height, image.width)
            yield image


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation still to be applied. Pillow applies a TIFF's as it decodes."""
    has_exif = image.format != "TIFF" and "exif" in image.info
    orientation = image.getexif().get(_ORIENTATION_TAG) if has_exif else 1
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an EXIF orientation to (row, column, ...)."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    flips = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}.get(orientation, ())
    return np.flip(pixels, flips)


def decode(image: Image.Image, path: Path) -> np.ndarray:
    """(row, column) or (row, column, RGB) at the file's own bit depth. What is transparent is black."""
    if image.mode in ("RGB", "RGBA") and _has_16_bit_colour(image):
        # Pillow would keep the top byte alone, which is nearly black when a camera fills 12 bits.
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        page = image.tell()
        _, deep = cv2.imdecodemulti(np.fromfile(path, np.uint8), flags, range=(page, page + 1))
        if not deep:
            raise OSError("its 16-bit colours cannot be decoded")
        return deep[0][..., ::-1]
    if image.mode in ("L", "RGB", *_DEEP_GREY):
        return np.asarray(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Scales 10- to 16-bit integers by the bits that they fill, 0..1 to 0..255, and anything else by its range."""
    if pixels.dtype == np.uint8:
        return pixels
    is_float = pixels.dtype.kind == "f"
    if is_float and not np.isfinite(pixels).all():
        pixels = np.nan_to_num(pixels, nan=0, posinf=0, neginf=0)
    low, high = float(pixels.min()), float(pixels.max())
    if low < 0 or high > 65535:
        scale = 255 / ((high - low) or 1)
    elif is_float and high <= 1:
        low, scale = 0, 255
    else:
        low, scale = 0, 255 / next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if high <= 2**bits - 1)
    result = np.empty(pixels.shape, np.uint8)
    for part, target in zip(pixels, result, strict=True):  # in parts, to keep a volume's floats out of memory
        target[...] = np.rint((part.astype(np.float32) - low) * scale)
    return result


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """(row, column) from one grey or RGB picture."""
    return pixels if pixels.ndim == 2 else cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY)


def coloured_share(pixels: np.ndarray) -> float:
    """The share of a picture's pixels that are clearly not grey."""
    if pixels.ndim == 2:
        return 0.0
    channels = np.moveaxis(to_uint8(sampled(pixels)), -1, 0).copy()  # numpy is slow along a short last axis
    return float((np.ptp(channels, axis=0) > 12).mean())


def sampled(pixels: np.ndarray) -> np.ndarray:
    """Every nth row and column, leaving about a hundred along the longer side."""
    step = max(1, max(pixels.shape[:2]) // 100)
    return pixels[::step, ::step]


def _has_16_bit_colour(image: Image.Image) -> bool:
    return any(";16" in str(tile[3]) for tile in getattr(image, "tile", ()))
