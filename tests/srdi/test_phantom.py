import numpy as np
import pytest

from custom_components.io.records import Spacing
from custom_components.labels import BACKGROUND, EDEMA, HOLE, RETINA
from custom_components.srdi.phantom import make_phantom

SMALL = {"shape": (3, 200, 150), "spacing": Spacing(5, 14, 90)}


def test_the_seed_sets_the_speckle_and_not_the_mask():
    first, again, other = (make_phantom(**SMALL, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.scan.pixels, again.scan.pixels)
    assert not np.array_equal(first.scan.pixels, other.scan.pixels)
    assert np.array_equal(first.mask, other.mask)


def test_tissue_is_brighter_than_fluid_and_the_rpe_lies_under_the_hole():
    phantom = make_phantom(**SMALL)
    grey = {label: phantom.scan.pixels[phantom.mask == label].mean() for label in (RETINA, EDEMA, HOLE)}
    assert grey[RETINA] > 2 * max(grey[EDEMA], grey[HOLE])
    ascan = phantom.mask[1, :, 75]
    assert ascan[np.flatnonzero(np.diff(ascan, prepend=9))].tolist() == [BACKGROUND, HOLE, RETINA, BACKGROUND]


def test_the_two_bscan_orders_mirror_each_other():
    up, down = (make_phantom(**SMALL, offset_um=(200, 70), order=o) for o in ("inferior_first", "superior_first"))
    assert np.array_equal(up.mask, down.mask[::-1])
    assert (up.mask[2] == HOLE).sum() > (up.mask[0] == HOLE).sum()


def test_a_phantom_needs_spacing():
    with pytest.raises(ValueError, match="spacing"):
        make_phantom(spacing=Spacing(4, 11))
