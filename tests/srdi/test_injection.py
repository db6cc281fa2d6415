import numpy as np
import pytest
from scipy import ndimage

from custom_components.io.records import Spacing
from custom_components.labels import EDEMA, HOLE, IGNORE, RETINA
from custom_components.measure.hole_section import find_section
from custom_components.srdi.bscan import BScan
from custom_components.srdi.phantom import make_phantom
from custom_components.srdi.shapes import draw_hole
from custom_components.transforms.srdi import STRATEGIES, ExpandSequenced, RandSRDId
from tests.training_sets import SPACING, healthy_scan


def item_of(phantom):
    return {"image": phantom.scan.pixels, "label": phantom.mask, "spacing": phantom.scan.spacing}


def applied(transform, item):
    """The tests' arrays have no channel."""
    made = transform(item | {key: item[key][None] for key in ("image", "label")})
    return made | {key: made[key][0] for key in ("image", "label")}


def injected(item, seed, **options):
    return applied(RandSRDId(**{"prob": 1.0} | options).set_random_state(seed), item)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_hole_is_dark_lies_on_the_rpe_and_is_one_piece(strategy):
    item = item_of(healthy_scan(bscans=9))
    before = {key: item[key].copy() for key in ("image", "label")}
    made = injected(item, 1, strategy=strategy, waist_um=(400, 400))
    hole = made["label"] == HOLE
    sizes = np.bincount(ndimage.label(hole, np.ones((3, 3, 3)))[0][hole])
    assert sizes.max() > 0.98 * sizes.sum() and hole.any(axis=(1, 2)).sum() >= 4
    assert made["image"][hole].mean() < 0.5 * made["image"][made["label"] == RETINA].mean()
    for bscan, column in zip(*np.nonzero(hole.any(axis=1)), strict=True):
        assert RETINA in made["label"][bscan, np.flatnonzero(hole[bscan, :, column])[-1] :, column]
    assert all(np.array_equal(item[key], before[key]) for key in before)


@pytest.mark.parametrize("lateral_um", [6.0, 14.0])
@pytest.mark.parametrize("waist_um", [200, 700])
def test_sizes_are_in_micrometres(lateral_um, waist_um):
    item = item_of(make_phantom(shape=(9, 140, int(3000 / lateral_um)), spacing=Spacing(7, lateral_um, 60), hole=None))
    widths = []
    for seed in range(3):
        sections = map(find_section, injected(item, seed, waist_um=(waist_um, waist_um))["label"])
        widths.append(max(section.mld_columns for section in sections if section) * lateral_um)
    assert np.median(widths) == pytest.approx(waist_um, abs=45)


def test_a_seed_fixes_the_result():
    item = item_of(healthy_scan())
    assert np.array_equal(injected(item, 3)["image"], injected(item, 3)["image"])
    assert not np.array_equal(injected(item, 3)["image"], injected(item, 4)["image"])


def test_look_alikes_change_the_scan_but_are_no_holes():
    item = item_of(healthy_scan(bscans=1))
    for seed in range(16):
        made = injected(item, seed, prob=0.0, look_alikes=1.0)
        assert HOLE not in made["label"] and not np.array_equal(made["image"], item["image"])


def test_the_papers_strategies_differ_in_the_edema_that_the_hole_touches():
    item = item_of(healthy_scan(bscans=1))
    depth = (item["label"] > 0).cumsum(axis=1)
    item["label"] = np.where((depth > 10) & (depth < 16), EDEMA, item["label"]).astype(np.uint8)
    isolated, comprehensive = (injected(item, 0, strategy=s)["label"][0] for s in ("isolated", "comprehensive"))
    distance = ndimage.distance_transform_edt(isolated != HOLE, sampling=(SPACING.axial_um, SPACING.lateral_um))
    assert 60 < distance[isolated == EDEMA].min() < 80
    assert EDEMA not in comprehensive and (comprehensive[isolated == EDEMA] == HOLE).all()


def test_a_real_hole_is_left_alone():
    item = item_of(make_phantom(shape=(1, 140, 250), spacing=SPACING))
    assert np.array_equal(injected(item, 0)["image"], item["image"])


def test_expansion_fills_in_the_retina_between_labelled_bscans():
    phantom = make_phantom(shape=(9, 140, 60), spacing=SPACING, hole=None, tilt_across_deg=12, offset_um=(2500, 0))
    item = item_of(phantom) | {"label": phantom.mask.copy()}
    item["label"][1:8] = IGNORE
    made = applied(ExpandSequenced(bscans=17).set_random_state(0), item)
    assert made["image"].shape == (17, 140, 60) and made["spacing"].between_um == 45
    assert np.mean(made["label"][8] != phantom.mask[4]) < 0.015 < np.mean(phantom.mask[0] != phantom.mask[4])


def test_a_gap_is_filled_with_vitreous_where_the_retina_nearly_touches_the_top():
    label = np.zeros((90, 200), np.uint8)
    label[2:60, :160] = label[30:80, 160:] = RETINA
    bscan = BScan(np.where(label, 150, 10).astype(np.float32), label, 6, 11.5)
    assert (bscan.stitched_vitreous(np.random.RandomState(0)) == 10).all()


def test_small_holes_come_both_as_hourglasses_and_as_slits_in_a_thin_retina():
    holes = [draw_hole(np.random.RandomState(seed), (50, 150)) for seed in range(60)]
    slits = sum(hole.crest_um < 290 and hole.undercut_um < 120 for hole in holes)
    assert 6 < slits < 30
