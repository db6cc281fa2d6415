"""A mask seen from above: what each A-scan holds."""

from dataclasses import dataclass

import numpy as np

from custom_components.io.records import Scan
from custom_components.labels import BACKGROUND, EDEMA, HOLE, NOT_EDEMA, RETINA, UNDIVIDED


@dataclass(frozen=True)
class EnFace:
    """Maps of shape (B-scan, width).

    Attributes:
        retina: Voxels of that class in each A-scan, as are `edema`, `hole` and `undivided`.
        labelled: No voxel of the A-scan is left open.
        cut: The retina touches the top or the bottom of the frame.
    """

    retina: np.ndarray
    edema: np.ndarray
    hole: np.ndarray
    undivided: np.ndarray
    labelled: np.ndarray
    cut: np.ndarray

    @property
    def tissue(self) -> np.ndarray:
        """Thickness in voxels: cysts count, the hole does not."""
        return self.retina + self.edema + self.undivided

    @property
    def covered(self) -> np.ndarray:
        """The A-scans whose thickness is known."""
        return self.labelled & ~self.cut & (self.tissue + self.hole > 0)


def project(mask: np.ndarray) -> EnFace:
    """Count the voxels in each A-scan of a (B-scan, depth, width) mask."""
    values = (RETINA, EDEMA, HOLE, UNDIVIDED, BACKGROUND)
    counts = [[(bscan == value).view(np.uint8).sum(axis=0, dtype=np.uint16) for value in values] for bscan in mask]
    retina, edema, hole, undivided, background = np.array(counts, np.int32).transpose(1, 0, 2)
    labelled = retina + edema + hole + undivided + background == mask.shape[1]
    frame = mask[:, [0, -1]]
    cut = (((frame > BACKGROUND) & (frame < NOT_EDEMA)) | (frame == UNDIVIDED)).any(axis=1)
    return EnFace(retina, edema, hole, undivided, labelled, cut)


@dataclass(frozen=True)
class Scale:
    """A scan's voxel sizes in µm, once enough of them are known to measure a B-scan.

    Attributes:
        between: None unless the B-scans stack into a volume.
        upwards: 1 where the B-scan index rises towards the top of the en-face view, else -1.
    """

    axial: float
    lateral: float
    between: float | None
    upwards: int

    @classmethod
    def of(cls, scan: Scan) -> "Scale | None":
        spacing = scan.spacing
        if spacing.axial_um is None or spacing.lateral_um is None:
            return None
        between = spacing.between_um if is_volume(scan) else None
        return cls(spacing.axial_um, spacing.lateral_um, between, 1 if scan.order == "inferior_first" else -1)


def is_volume(scan: Scan) -> bool:
    """Whether the B-scans stack into a volume."""
    return scan.raster and len(scan.pixels) > 1
