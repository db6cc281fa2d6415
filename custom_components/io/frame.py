"""Finds the B-scan in an exported picture: inside any border, beside any localizer, and whichever way its greys run."""

from dataclasses import dataclass

import cv2
import numpy as np

_PLAIN = 2  # grey levels by which a plain line may vary
_JPEG_BLOCK = 8  # lines, over which a border ripples beside the picture
_MIN_SIDE = 32  # anything smaller is no B-scan
_MIN_GREYS = 8  # fewer make a drawing or a mask, in which every area is plain
_SEAM = 3  # pixels by which a rescaled localizer may miss being square
_SEAM_OVER_USUAL_STEP = 6
_ROW_EDGE, _COLUMN_EDGE = 0.5, 0.2  # the share of a line that makes an edge: in a column, only the retina may show

_LIGHT_GROUND = 145  # lighter than a bright retina
_TISSUE_GREYS = (70, 250)  # between ground and a white margin


@dataclass(frozen=True)
class Frame:
    """Where the B-scans lie in their pictures.

    Attributes:
        size: The pictures' rows and columns.
        inverted: Tissue is dark on a light ground.
    """

    size: tuple[int, int]
    rows: slice
    columns: slice
    inverted: bool = False

    def crop(self, volume: np.ndarray) -> np.ndarray:
        """The frame's part of a (B-scan, depth, width) array."""
        return np.ascontiguousarray(volume[:, self.rows, self.columns])

    def bscans(self, pixels: np.ndarray) -> np.ndarray:
        """The frame's part of the pictures, light on dark."""
        return 255 - self.crop(pixels) if self.inverted else self.crop(pixels)

    def uncrop(self, part: np.ndarray) -> np.ndarray:
        """A cropped (B-scan, depth, width) array back on the pictures' grid, with zeros around it."""
        if part.shape[1:] == self.size:
            return part
        whole = np.zeros((len(part), *self.size), part.dtype)
        whole[:, self.rows, self.columns] = part
        return whole


def find_frame(pixels: np.ndarray) -> Frame:
    """The one frame that uint8 (B-scan, depth, width) pictures share."""
    _, depth, width = pixels.shape
    some = pixels[:: max(1, len(pixels) // 7)]
    if np.count_nonzero(np.bincount(some[:, ::2, ::2].ravel())) < _MIN_GREYS:
        return Frame((depth, width), slice(0, depth), slice(0, width))
    rows, columns = _inside_borders(pixels, slice(0, depth), slice(0, width))
    if side := _localizer_side(some[:, rows, columns].mean(axis=0).astype(np.uint8)):
        beside = slice(rows.start, min(rows.start + side, rows.stop)), slice(columns.start + side, columns.stop)
        rows, columns = _inside_borders(pixels, *beside)
    inverted = _is_inverted(some[:, rows, columns])
    is_on_dark = not (side or inverted) and np.median(some[:, 0]) < _TISSUE_GREYS[0]
    if is_on_dark and _ends_in_tissue(some[:, rows, columns]):
        rows = slice(0, depth)
    return Frame((depth, width), rows, columns, inverted)


def _inside_borders(pixels: np.ndarray, rows: slice, columns: slice) -> tuple[slice, slice]:
    """Peels border after border, since one can hide another, or run across its ends."""
    while True:
        part = pixels[:, rows, columns]
        by_row, by_column = part.transpose(1, 0, 2), part.transpose(2, 0, 1)
        if (narrower := _peeled(columns, by_column, _COLUMN_EDGE)) != columns:
            columns = narrower
        elif (lower := _peeled(rows, by_row, _ROW_EDGE)) != rows:
            rows = lower
        else:
            return rows, columns


def _ends_in_tissue(pixels: np.ndarray) -> bool:
    """A B-scan has ground above and below. Where the retina was flattened or cut out, that ground is plain too."""
    darkest, lightest = _TISSUE_GREYS
    ends = pixels[:, :_JPEG_BLOCK], pixels[:, -_JPEG_BLOCK:]
    return any(((darkest < end) & (end < lightest)).mean() > _ROW_EDGE for end in ends)


def _peeled(span: slice, lines: np.ndarray, edge_share: float) -> slice:
    before, after = _border_width(lines, edge_share), _border_width(lines[::-1], edge_share)
    return slice(span.start + before, span.stop - after) if len(lines) - before - after >= _MIN_SIDE else span


def _border_width(lines: np.ndarray, edge_share: float) -> int:
    """How many of the first lines are plain and end in a straight edge.

    The scan's own blanks have no such edge: a registration's wedge ends on a slant, and a black vitreous at the retina.
    """
    level = int(np.median(lines[0]))

    def departure(line: np.ndarray) -> np.ndarray:
        return np.abs(line.astype(np.int16) - level)

    plain = next((index for index, line in enumerate(lines) if departure(line).max() > _PLAIN), 0)
    if not plain:
        return 0
    steps = np.quantile(departure(lines[plain : plain + _JPEG_BLOCK + 1]), 1 - edge_share, axis=(1, 2))
    return plain + int(np.argmax(steps > steps[-1] / 2)) if steps[-1] > _PLAIN else 0


def _localizer_side(picture: np.ndarray) -> int:
    """The side of a square picture of the fundus at the top left, or 0.

    A shadow makes a seam too, but no square: the localizer also ends that far down, at a text bar or the picture's end.
    """
    depth, width = picture.shape
    first, last = max(depth // 2, _MIN_SIDE), min(depth + _SEAM, width * 2 // 3)
    if last - first < _MIN_SIDE:
        return 0
    # Averaging down each column removes speckle, and the median the thin lines that mark the scan.
    smooth = cv2.medianBlur(cv2.blur(picture, (1, 15)), 5).astype(np.float32)
    steps = np.abs(np.diff(smooth[:, first - 1 : last + 1], axis=1)).mean(axis=0)
    side = first + int(steps.argmax())
    if steps.max() < _SEAM_OVER_USUAL_STEP * np.median(steps) + 1:
        return 0
    if side + _SEAM >= depth:
        return side
    last_row, bar = picture[side - _SEAM - 1, :side], picture[side + _SEAM :]
    ground = np.median(bar)
    is_bar = np.median(np.abs(bar - ground)) <= _PLAIN and np.quantile(np.abs(last_row - ground), 0.75) > 4 * _PLAIN
    return side if is_bar else 0


def _is_inverted(pixels: np.ndarray) -> bool:
    """Most of a B-scan is ground, so its median grey lies near the ground's end. Blank margins do not count."""
    sample = pixels[:, ::2, ::2]
    greys = sample[(sample > 5) & (sample < 250)]
    if not greys.size:
        return False
    darkest, median, lightest = np.percentile(greys, (1, 50, 99))
    return bool(median > _LIGHT_GROUND and median - darkest > lightest - median)
