import cv2
import numpy as np

from custom_components.labels import HOLE, RETINA
from custom_components.report.bscan_frames import BScans


def test_burned_in_text_beside_a_tilted_retina_leaves_no_trace():
    rows, columns = np.mgrid[:300, :400]
    mask = np.stack([(np.abs(rows - 60 - 0.45 * columns) < 25) * np.uint8(RETINA)] * 2)
    mask[:, :, 150:250] *= HOLE

    def b_scans(name, *, burned_in):
        pixels = np.where(mask > 0, np.uint8(180), np.uint8(20))
        for b_scan in pixels:
            cv2.putText(b_scan, name, (260, 60), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
        return BScans(pixels, mask, None, burned_in=burned_in)

    hidden, other = b_scans("Surname", burned_in=True), b_scans("Another", burned_in=True)
    assert hidden.frames(0, 10**6) == other.frames(0, 10**6)
    assert np.array_equal(hidden.overlay(0, {}), other.overlay(0, {}))
    assert (hidden.pixels[hidden.mask > 0] == 180).all()
    assert b_scans("Surname", burned_in=False).pixels.max() == 255
