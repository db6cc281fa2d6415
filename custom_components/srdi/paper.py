"""The paper's two injections: a twisted hourglass filled with stitched background."""

import numpy as np
from scipy import ndimage

from custom_components.fields import Random
from custom_components.labels import EDEMA, HOLE, RETINA
from custom_components.srdi.bscan import BScan
from custom_components.srdi.shapes import Defect


def hourglass(bscan: BScan, defect: Defect, column: float, across_um: float) -> np.ndarray:
    """The retina above the RPE that lies within the defect."""
    floor = bscan.bottom - defect.rpe_um / bscan.axial_um
    level = (floor - bscan.rows) / np.maximum(floor - bscan.top, 1)
    flare = np.where(
        level < defect.waist_level,
        defect.undercut_um * (1 - level / defect.waist_level) ** 2,
        defect.nose_um * ((level - defect.waist_level) / (1 - defect.waist_level)) ** 2,
    )
    twist_um = 4 * defect.roughness_um * np.sin(2 * np.pi * (level - defect.waist_level))
    distance = np.hypot(bscan.offsets_um(column) - twist_um, across_um * defect.aspect)
    return bscan.tissue & (level > 0) & (distance < defect.waist_um / 2 + flare)


def inject_cut(
    bscans: list[BScan], hole: np.ndarray, *, comprehensive: bool, isolation_um: float, random: Random
) -> None:
    """Turn a (B-scan, depth, width) region into a hole.

    Args:
        comprehensive: Edema that touches the region becomes hole too.
        isolation_um: Edema left within this distance of the hole becomes retina, so that the two labels never meet.
    """
    edema = np.stack([bscan.label == EDEMA for bscan in bscans])
    if comprehensive:
        pieces = ndimage.label(hole | edema)[0]
        hole = np.isin(pieces, np.unique(pieces[hole]))
    for bscan, region, fluid in zip(bscans, hole, edema, strict=True):
        if not region.any():
            continue
        vitreous = bscan.stitched_vitreous(random)
        distance = ndimage.distance_transform_edt(~region, sampling=(bscan.axial_um, bscan.lateral_um))
        bscan.paint(fluid & (distance <= isolation_um), vitreous - vitreous.mean() + bscan.tissue_level, RETINA)
        # The label's surface can lie a little inside the tissue, which would leave a bright lid.
        above = region.any(axis=0) & (distance < 25) & (bscan.rows < bscan.top + 1)
        bscan.paint(region | above, vitreous)
        bscan.label[region] = HOLE
