from functools import cache

import numpy as np
import pytest

from custom_components.io.formats.axes import is_upside_down
from custom_components.io.frame import find_frame
from custom_components.io.records import Spacing
from custom_components.srdi.phantom import make_phantom
from tests.exports import as_jpeg, bordered, spectralis_export


@cache
def phantom():
    return make_phantom(shape=(2, 300, 420), spacing=Spacing(3.87, 11.4, 60), tilt_deg=4, offset_um=(300, 0))


def edges(pixels):
    frame = find_frame(pixels)
    return frame.rows.start, frame.rows.stop, frame.columns.start, frame.columns.stop


@pytest.mark.parametrize("seed", range(12))
def test_any_nest_of_plain_borders_is_peeled(seed):
    random, clean = np.random.default_rng(seed), phantom().scan.pixels
    pixels = 255 - clean if seed % 2 else clean
    for grey in random.choice([0, 128, 255], random.integers(1, 4)):
        pixels = bordered(pixels, grey, *random.integers(1, 130, (2, 2)) * random.integers(0, 2, (2, 2)))
    assert np.array_equal(find_frame(pixels).bscans(pixels), clean)


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_border_is_found_through_jpeg_ripple(grey):
    pixels = as_jpeg(bordered(phantom().scan.pixels, grey, (37, 100), (61, 0)))
    assert edges(pixels) == pytest.approx((37, 337, 61, 481), abs=1)


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize(
    ("saved", "shift"),
    [(np.copy, 0), (as_jpeg, 0), (lambda pixels: pixels[:, :300], 0), (lambda pixels: bordered(pixels, 255), 100)],
    ids=["lossless", "jpeg", "no bar", "on a page"],
)
def test_the_bscan_is_found_beside_its_localizer(saved, shift, inverted):
    pixels = saved(spectralis_export(255 - phantom().scan.pixels if inverted else phantom().scan.pixels))
    assert edges(pixels) == pytest.approx(np.add((0, 300, 300, 720), shift), abs=1)
    assert find_frame(pixels).inverted == inverted


def test_the_scans_own_blanks_and_shadows_are_not_cropped():
    clean = phantom().scan.pixels
    rows, columns = np.indices(clean.shape[1:])
    wedge = np.where(rows < 20 + columns / 12, np.uint8(255), clean)
    black_vitreous = clean * (phantom().mask.cumsum(axis=1) > 0)
    shadow = clean // np.where(columns < 200, 4, 1).astype(np.uint8)
    for pixels in (clean, wedge, black_vitreous, shadow, 0 * clean):
        assert edges(pixels) == (0, 300, 0, 420) and not find_frame(pixels).inverted


def test_a_margin_that_one_bscan_fills_is_no_border():
    pixels = np.repeat(phantom().scan.pixels[:1], 20, axis=0)
    pixels[np.arange(20) != 7, :30] = 255
    assert edges(pixels) == (0, 300, 0, 420)


def test_which_way_is_up_is_read_in_the_frame():
    clean = phantom().scan.pixels
    assert not is_upside_down(spectralis_export(255 - clean))
    assert is_upside_down(spectralis_export(255 - clean[:, ::-1]))


def test_the_plain_ground_of_a_flattened_and_cut_out_retina_is_no_border():
    cut_out = np.pad(np.random.default_rng(0).integers(90, 180, (2, 80, 420), np.uint8), ((0, 0), (120, 100), (0, 0)))
    assert edges(cut_out) == (0, 300, 0, 420)


def test_a_drawn_scan_is_taken_whole():
    drawn = np.full((2, 160, 200), 20, np.uint8)
    drawn[:, 50:130] = 150
    drawn[:, 50:120, 71:110] = 20
    assert edges(drawn) == (0, 160, 0, 200) and not find_frame(drawn).inverted


def test_a_wide_field_localizer_has_black_corners():
    pixels = spectralis_export(phantom().scan.pixels)
    pixels[:, :300, :300] *= np.hypot(*np.indices((300, 300)) - 150) < 160
    assert edges(pixels) == pytest.approx((0, 300, 300, 720), abs=1)
