"""The pages of a TIFF, in the layout that tifffile finds: plain, ImageJ's or OME's."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from custom_components.errors import UserError
from custom_components.io.files import first_bytes, reading
from custom_components.io.formats.pictures import open_picture, upright
from custom_components.io.limits import MAX_B_SCANS, check_picture_size, check_stack_size
from custom_components.process import quiet_log

_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WITHOUT_CODECS = (tifffile.COMPRESSION.NONE, tifffile.COMPRESSION.ADOBE_DEFLATE, tifffile.COMPRESSION.DEFLATE)
_AXIS_NAMES = {"C": "channels", "Z": "slices", "T": "time points"}
_MAX_CHANNELS = 4  # more, with no other axis, are B-scans: Python's writers call a stack's unnamed axis channels


def pages(path: Path, *, as_stored: bool = False) -> Iterator[Image.Image]:
    """Each page of a TIFF but its thumbnails, once all have passed the size limit. Other formats have one.

    Args:
        as_stored: Give a grey TIFF's own values, even if it says to show them inverted.
    """
    if first_bytes(path, 4) not in _MARKS:
        with open_picture(path) as image:
            yield image
        return
    with _opened(path) as file:
        directories = _directories(path, file)
        count = _page_count(path, file, directories)
        if count > len(directories):  # ImageJ puts a long stack behind one directory
            first = directories[0]
            yield from (_image(first, plane, as_stored) for plane in file.asarray().reshape(count, *first.shape))
        elif all(map(_is_plain_grey, directories)):
            yield from (_image(page, page.asarray(), as_stored) for page in directories)
        else:
            yield from _through_libtiff(path, directories, as_stored)


def size_of(path: Path) -> tuple[int, int, int]:
    """A picture's pages, rows and columns, from its header."""
    if first_bytes(path, 4) not in _MARKS:
        with open_picture(path) as image:
            return 1, image.height, image.width
    with _opened(path) as file:
        directories = _directories(path, file)
        count = _stack_length(file) or len(directories)
        return count, directories[0].imagelength, directories[0].imagewidth


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    """tifffile logs damage and reads on. Here damage is refused, in one line."""
    with reading(path), quiet_log("tifffile"), tifffile.TiffFile(path, _multifile=False) as file:
        yield file


def _directories(path: Path, file: tifffile.TiffFile) -> list[Any]:
    found: list[Any] = list(islice(file.pages, MAX_B_SCANS + 1))
    for count, page in enumerate(found, 1):
        check_picture_size(path, page.imagelength, page.imagewidth)
        check_stack_size(path, count, page.imagelength, page.imagewidth)
        if max(np.add(page.dataoffsets, page.databytecounts)) > file.filehandle.size:
            raise EOFError(f"page {count} is cut off")
    if not found or _next_directory(file, found[-1]):
        raise EOFError(f"page {len(found) + 1} is missing")
    return [page for page in found if page is found[0] or not page.is_reduced]


def _next_directory(file: tifffile.TiffFile, page: tifffile.TiffPage) -> int:
    """Where the page says that the next one is, or 0 for none. tifffile just stops at a page that is cut off."""
    layout, handle = file.tiff, file.filehandle
    handle.seek(page.offset)
    (tags,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
    handle.seek(tags * layout.tagsize, 1)
    return struct.unpack(layout.offsetformat, handle.read(layout.offsetsize))[0]


def _stack_length(file: tifffile.TiffFile) -> int | None:
    """How many pages lie behind the first directory, if it stands for them all."""
    series = file.series[0]
    return series.size // series.keyframe.size if series.is_truncated else None


def _page_count(path: Path, file: tifffile.TiffFile, directories: list[Any]) -> int:
    """Refuses pages that are not the B-scans of one volume."""
    first, series = directories[0], file.series[0]
    count = _stack_length(file) or len(directories)
    check_stack_size(path, count, first.imagelength, first.imagewidth)
    if (listed := (file.imagej_metadata or {}).get("images", 1)) > count:
        raise EOFError(f"its ImageJ header lists {listed} pictures")
    if count == 1 or series.kind == "generic":
        return count
    if sum(other.size > other.keyframe.size for other in file.series if not other.keyframe.is_reduced) > 1:
        raise UserError(f"{path}: it holds several stacks; save each as its own file.")
    axes = [(axis, size) for axis, size in zip(series.axes, series.shape, strict=True) if size > 1]
    across_pages = axes[: len(axes) - sum(size > 1 for size in first.shape)]
    if len(across_pages) > 1 or any(axis == "C" and size <= _MAX_CHANNELS for axis, size in across_pages):
        held = " × ".join(f"{size} {_AXIS_NAMES.get(axis, 'planes')}" for axis, size in across_pages)
        raise UserError(
            f"{path}: it is a hyperstack of {held}; save the one channel and time point to be read, with the "
            "B-scans as slices (in ImageJ, Image > Duplicate)."
        )
    return count


def _is_plain_grey(page: tifffile.TiffPage) -> bool:
    """Whether tifffile decodes it by itself. It knows every number type, but has no LZW, JPEG or fax codec."""
    is_grey = page.samplesperpixel == 1 and page.photometric <= tifffile.PHOTOMETRIC.MINISBLACK
    return is_grey and page.bitspersample % 8 == 0 and page.compression in _WITHOUT_CODECS and page.predictor <= 2


def _shows_inverted(page: tifffile.TiffPage) -> bool:
    return page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and page.bitspersample == 8


def _image(page: tifffile.TiffPage, pixels: np.ndarray, as_stored: bool) -> Image.Image:
    pixels = upright(pixels, page.tags.valueof("Orientation", 1))
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
    image = Image.fromarray(255 - pixels if _shows_inverted(page) and not as_stored else pixels)
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        image.putpalette((page.colormap.T >> 8).astype(np.uint8).tobytes())
    return image


def _through_libtiff(path: Path, directories: list[Any], as_stored: bool) -> Iterator[Image.Image]:
    """Pillow's pages, which come upright and as a viewer shows them."""
    with open_picture(path) as image:
        for page in directories:
            image.seek(page.index)
            yield Image.fromarray(255 - np.asarray(image)) if _shows_inverted(page) and as_stored else image
