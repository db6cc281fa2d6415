"""B-scans as viewers and slide decks export them."""

import cv2
import numpy as np
from skimage import data


def bordered(pixels, grey, rows=(100, 100), columns=(100, 100)):
    return np.pad(pixels, ((0, 0), rows, columns), constant_values=grey)


def spectralis_export(pixels):
    """A square localizer with the scan's line, the B-scan to its right, and a 100 px bar of text below."""
    _, depth, width = pixels.shape
    localizer = cv2.resize(data.retina()[300:1100, 200:1000, 1], (depth, depth), interpolation=cv2.INTER_AREA)
    cv2.arrowedLine(localizer, (depth // 6, depth // 2), (depth * 5 // 6, depth // 2), (150,), 2, tipLength=0.03)
    bar = np.zeros((100, depth + width), np.uint8)
    for row, text in ((30, "04/01/2020, OS"), (60, "IR&OCT 30 ART [HS] ART(9) Q: 28")):
        cv2.putText(bar, text, (8, row), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,))
    return np.stack([np.vstack([np.hstack([localizer, bscan]), bar]) for bscan in pixels])


def as_jpeg(pixels):
    files = (cv2.imencode(".jpg", bscan, [cv2.IMWRITE_JPEG_QUALITY, 85])[1] for bscan in pixels)
    return np.stack([cv2.imdecode(file, cv2.IMREAD_GRAYSCALE) for file in files])
