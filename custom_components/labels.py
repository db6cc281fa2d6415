"""Label values.

An OCT array is (B-scan, depth, width), with the vitreous at depth 0. A photograph is (row, column, RGB).
"""

from typing import Literal

Modality = Literal["oct", "fundus"]

BACKGROUND = 0
RETINA, EDEMA, HOLE = 1, 2, 3
RIM, CUP = 1, 2

CLASS_NAMES: dict[Modality, tuple[str, ...]] = {
    "oct": ("background", "retina", "edema", "hole"),
    "fundus": ("background", "rim", "cup"),
}

# Reference labels can leave the class of a voxel partly or wholly open. Predicted masks never do.
IGNORE = 255
UNDIVIDED = 254  # class 1 or 2: a disc whose cup, or a retina whose edema, was not drawn
NOT_EDEMA = 253  # any class but 2: outside the fluid in a set that labels fluid alone
