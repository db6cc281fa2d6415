import numpy as np
import pytest
from PIL import Image

from custom_components.io.records import Photograph
from custom_components.report.photograph_overlay import PANEL_PX, write_overlay
from tests.fundus_masks import disc_mask

MASK = disc_mask(cup_shift=(10, -8))
# The photograph shows the mask in shades of red, so green and blue can only be the outlines.
PIXELS = np.dstack([55 + 100 * MASK, np.zeros_like(MASK), np.zeros_like(MASK)])


def box(region):
    rows, columns = np.nonzero(region)
    return [rows.min(), rows.max(), columns.min(), columns.max()]


@pytest.mark.parametrize("reduction", [1, 8])
def test_outlines_lie_on_the_disc_and_cup_of_a_reduced_photograph(tmp_path, reduction):
    mask = MASK.repeat(reduction, 0).repeat(reduction, 1)
    write_overlay(Photograph(PIXELS, mask.shape), mask, tmp_path / "é" / "overlay.png")
    picture = np.asarray(Image.open(tmp_path / "é" / "overlay.png")).astype(int)
    assert picture.shape == (PANEL_PX, 2 * PANEL_PX, 3)
    for panel in np.hsplit(picture, 2):
        red, green, blue = np.moveaxis(panel, 2, 0)
        assert box(green > blue + 50) == pytest.approx(box(red > 130), abs=2)
        assert box(blue > 130) == pytest.approx(box(red > 230), abs=2)


@pytest.mark.parametrize("mask", [None, np.zeros_like(MASK)])
def test_a_refusal_still_shows_the_photograph_brightened(tmp_path, mask):
    write_overlay(Photograph(PIXELS // 3, MASK.shape), mask, tmp_path / "overlay.jpg")
    with Image.open(tmp_path / "overlay.jpg") as image:
        assert image.format == "JPEG"
        picture = np.asarray(image)
    assert picture[:, :PANEL_PX, 0].max() > 240
    assert picture[:, PANEL_PX + 16 :].max() == 0
