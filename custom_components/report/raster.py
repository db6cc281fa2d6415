"""A depth-buffer rasteriser in NumPy, so that pictures of meshes need no display or GPU."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Fragments:
    """The nearest surface at each pixel that one covers.

    Attributes:
        pixels: Indices into the flattened picture.
        values: The vertices' attributes, interpolated.
    """

    pixels: np.ndarray
    nearness: np.ndarray
    values: np.ndarray


def rasterise(screen: np.ndarray, faces: np.ndarray, attributes: np.ndarray, size: tuple[int, int]) -> Fragments:
    """Draw the faces that turn towards the viewer.

    Args:
        screen: Vertices as (column, row, nearness).
        size: Rows and columns of the picture.
    """
    x, y, z = (axis[faces.T] for axis in screen.astype(np.float32).T)
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    left, width = _span(x, size[1])
    top, height = _span(y, size[0])
    counts = width * height * (area < -1e-6)  # rows run downwards, which turns anticlockwise faces negative

    face = np.repeat(np.arange(len(faces)), counts)
    down, across = np.divmod(np.arange(len(face)) - (np.cumsum(counts) - counts)[face], width[face])
    row, column = top[face] + down, left[face] + across
    dx, dy = column.astype(np.float32) - x[0][face], row.astype(np.float32) - y[0][face]
    second = (dx * (y[2] - y[0])[face] - dy * (x[2] - x[0])[face]) / area[face]
    third = (dy * (x[1] - x[0])[face] - dx * (y[1] - y[0])[face]) / area[face]
    inside = np.flatnonzero((second >= -1e-4) & (third >= -1e-4) & (second + third <= 1 + 1e-4))

    face, pixels = face[inside], row[inside] * size[1] + column[inside]
    weights = np.stack([1 - second[inside] - third[inside], second[inside], third[inside]])
    nearness = (weights * z[:, face]).sum(axis=0)
    nearest = np.full(size[0] * size[1], -np.inf, np.float32)
    np.maximum.at(nearest, pixels, nearness)
    seen = np.flatnonzero(nearness == nearest[pixels])
    corners = attributes.astype(np.float32).take(faces[face[seen]].T, axis=0)
    return Fragments(pixels[seen], nearness[seen], np.einsum("cp,cpa->pa", weights[:, seen], corners))


def _span(corners: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The first pixel centre within each face's extent, and how many there are."""
    first = np.clip(np.ceil(corners.min(axis=0)), 0, limit).astype(np.int32)
    return first, np.clip(np.floor(corners.max(axis=0)) + 1, first, limit).astype(np.int32) - first
