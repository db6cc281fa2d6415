"""A small picture of a result: the whole photograph beside a close-up of the disc, both with the outlines."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from custom_components.io.records import Photograph
from custom_components.labels import BACKGROUND, CUP, IGNORE

PANEL_PX = 256
CLOSE_UP_DISCS = 1.7
# Green and blue stand out from a red fundus, and from each other without red-green vision.
DISC_RGB, CUP_RGB = (0, 190, 60), (30, 110, 255)
MAX_GAIN = 4.0

_FRACTION_BITS = 4
_WHY_HIDDEN = "Burned-in text: only the disc is shown"
Outlines = list[tuple[tuple[int, int, int], list[np.ndarray]]]


def write_overlay(photograph: Photograph, mask: np.ndarray | None, path: Path, *, size: int = PANEL_PX) -> None:
    """Write two square panels side by side. Without a disc, the second stays black.

    Text that names the patient can lie anywhere, so of a photograph with such text only the close-up's part is shown.

    Args:
        photograph: Its pixels may be reduced.
        mask: At `photograph.shape`, or None for a refusal.
        path: Its suffix chooses the format; `.jpg` is the quickest and smallest.
        size: The side of a panel in pixels.
    """
    rows, columns = photograph.shape
    outlines = [] if mask is None else _outlines(mask)
    left, top, width, height = cv2.boundingRect(max(outlines[0][1], key=cv2.contourArea)) if outlines else (0, 0, 0, 0)
    centre, side = (left + width / 2, top + height / 2), CLOSE_UP_DISCS * max(width, height)
    if photograph.burned_in:
        photograph = _black_beyond(photograph, centre, side)
    whole = _panel(photograph, outlines, (columns / 2, rows / 2), max(rows, columns), size)
    close_up = _panel(photograph, outlines, centre, side, size) if outlines else np.zeros_like(whole)
    if photograph.burned_in:
        cv2.putText(whole, _WHY_HIDDEN, (4, size - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (160, 160, 160), 1, cv2.LINE_AA)
    picture = cv2.cvtColor(np.hstack([whole, close_up]), cv2.COLOR_RGB2BGR)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())


def _black_beyond(photograph: Photograph, centre: tuple[float, float], side: float) -> Photograph:
    """Keeps a square window, given in full-size pixels."""
    reduction = photograph.shape[0] / len(photograph.pixels)
    corners = (np.array(centre) + [[-side / 2], [side / 2]]) / reduction
    (left, top), (right, bottom) = corners.round().clip(0).astype(int)
    pixels = np.zeros_like(photograph.pixels)
    pixels[top:bottom, left:right] = photograph.pixels[top:bottom, left:right]
    return replace(photograph, pixels=pixels)


def _outlines(mask: np.ndarray) -> Outlines:
    """The contours of the disc and then the cup, with their colours; nothing if there is no disc."""
    mask = np.ascontiguousarray(mask, dtype=np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    crop = mask[top : top + height, left : left + width]
    disc = (crop != BACKGROUND) & (crop != IGNORE)
    if not disc.any():
        return []

    def contours(region: np.ndarray) -> list[np.ndarray]:
        return list(
            cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(left, top))[0]
        )

    return [(DISC_RGB, contours(disc)), (CUP_RGB, contours(crop == CUP))]


def _panel(
    photograph: Photograph, outlines: Outlines, centre: tuple[float, float], side: float, size: int
) -> np.ndarray:
    """A square window, given in full-size pixels from the corner of the photograph, with the outlines drawn."""
    corner = np.array(centre) - side / 2
    zoom = size / side
    # From the pixels that were decoded to the panel, with pixel centres at half steps on both.
    scale = zoom * np.array(photograph.shape[::-1]) / photograph.pixels.shape[1::-1]
    shift = scale / 2 - corner * zoom - 0.5
    matrix = np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]]])
    panel = cv2.warpAffine(photograph.pixels, matrix, (size, size), flags=cv2.INTER_LINEAR)
    # The doubtful photographs are often the dark ones, and an outline cannot be judged against black.
    panel = cv2.convertScaleAbs(panel, alpha=255 / max(int(panel.max()), 255 / MAX_GAIN))
    for colour, contours in outlines:
        points = [(((c + 0.5 - corner) * zoom - 0.5) * 2**_FRACTION_BITS).round().astype(np.int32) for c in contours]
        cv2.polylines(panel, points, True, colour, 1, cv2.LINE_AA, _FRACTION_BITS)
    return panel
