"""Sequence expansion: a dense, labelled volume from a few labelled B-scans."""

import numpy as np

from custom_components.fields import Random, to_bytes, white_noise
from custom_components.srdi.bscan import BScan


def expand(
    image: np.ndarray, label: np.ndarray, positions: np.ndarray, axial_um: float, lateral_um: float, random: Random
) -> tuple[np.ndarray, np.ndarray]:
    """B-scans at fractional `positions` of a (B-scan, depth, width) scan, with their labels.

    Each is the nearest labelled B-scan, bent to where the retina's two surfaces lie between its labelled neighbours.
    Blending pictures would blur them and leave their cysts' labels untrue.
    """

    def copy(index: int) -> BScan:
        return BScan(image[index].astype(np.float32), label[index].copy(), axial_um, lateral_um)

    sources = {index: bscan for index in range(len(label)) if (bscan := copy(index)).whole.any()}
    if not sources:
        raise ValueError("no B-scan has a labelled retina")
    indices = np.array(list(sources))
    made = []
    for position in positions:
        before, after = indices[np.clip(np.searchsorted(indices, position) + np.array([-1, 0]), 0, len(indices) - 1)]
        share = np.clip((position - before) / max(after - before, 1), 0, 1)
        nearest = after if share > 0.5 else before
        bscan, source, ends = copy(nearest), sources[nearest], (sources[before], sources[after])
        if position != nearest:
            top = ends[0].top + share * (ends[1].top - ends[0].top)
            bottom = ends[0].bottom + share * (ends[1].bottom - ends[0].bottom)
            level = np.clip((bscan.rows - top) / np.maximum(bottom - top, 1), 0, 1)
            bscan.move(bscan.rows + (1 - level) * (source.top - top) + level * (source.bottom - bottom))
            bscan.pixels *= 1 + 0.04 * white_noise(random, bscan.pixels.shape)  # no two B-scans share their speckle
        made.append(bscan)
    return to_bytes(np.stack([bscan.pixels for bscan in made])), np.stack([bscan.label for bscan in made])
