from dataclasses import replace

import nibabel
import numpy as np
import pytest

from custom_components.errors import UserError
from custom_components.io.masks import read_scan_label, write_scan_mask
from custom_components.labels import IGNORE
from tests.io import made

OFFSETS = [(0, 0, 0), (3, -6, 0), (-2.2, 4.3, 0.25), (1, 0, -0.3)]
ALIGNED = np.zeros((4, 64, 40), np.uint8)
ALIGNED[:, 25:40, 5:35] = made.retina((4, 64, 40))[:, 20:35, 5:35]


def as_stored():
    stored = np.zeros_like(ALIGNED)
    for index, row, column in np.argwhere(ALIGNED):
        right, down, slope = OFFSETS[index]
        at = column + round(right)
        stored[index, row + round(down + slope * (at - 20)), at] = ALIGNED[index, row, column]
    return stored


def labels_of(pixels):
    return np.digitize(pixels, (100, 200, 210)).astype(np.uint8)


@pytest.fixture
def path(tmp_path):
    return made.e2e(tmp_path / "a.e2e", {"R": as_stored()}, offsets=OFFSETS)


def test_b_scans_are_aligned_as_the_file_says(path):
    assert np.array_equal(made.scan_of(path).pixels, ALIGNED)


def test_a_mask_is_written_on_the_stored_b_scans(path, tmp_path):
    written = write_scan_mask(labels_of(ALIGNED), made.scan_of(path), tmp_path / "mask")
    assert np.array_equal(nibabel.load(written).get_fdata().T, labels_of(as_stored()))


def test_a_mask_drawn_on_the_stored_b_scans_follows_them(path, tmp_path):
    drawn, expected = labels_of(as_stored()), labels_of(ALIGNED)
    drawn[2] = expected[2] = IGNORE
    label = made.nifti(tmp_path / "mask.nii.gz", drawn.T, (1, 0.004, 1))  # with the axial spacing alone
    assert np.array_equal(read_scan_label(replace(made.only(path), label=label), made.scan_of(path)), expected)


@pytest.mark.parametrize("offset", [(np.nan, 0, 0), (0, 64, 0), (0, 0, 1e9)])
def test_a_registration_that_cannot_be_true_is_refused(tmp_path, offset):
    with pytest.raises(UserError, match="registration"):
        made.scan_of(made.e2e(tmp_path / "a.e2e", {"R": ALIGNED}, offsets=[offset]))
