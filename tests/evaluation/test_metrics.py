from itertools import combinations

import numpy as np
import pytest
import torch
from monai import metrics as monai_metrics
from scipy.ndimage import gaussian_filter

from custom_components.evaluation.metrics import overlap, surface_distances


def blobs(shape, seed):
    """Two similar masks in many pieces, some of which touch the array's border."""
    field, noise = (gaussian_filter(draw, 2) for draw in np.random.default_rng(seed).normal(size=(2, *shape)))
    return field + noise / 2 > 0.03, field > 0.03


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((41, 67), None), ((41, 67), (0.004, 0.011)), ((7, 30, 45), None), ((7, 30, 45), (0.12, 0.004, 0.011))],
)
@pytest.mark.parametrize("margin", [0, 3])
def test_the_values_are_monais(shape, spacing, seed, margin):
    predicted, reference = (np.pad(mask, margin) for mask in blobs(shape, seed))
    pair = [torch.from_numpy(mask)[None, None] for mask in (predicted, reference)]
    options = {"include_background": True, "spacing": spacing}
    expected = {
        "dice": monai_metrics.compute_dice(*pair),
        "iou": monai_metrics.compute_iou(*pair),
        "assd": monai_metrics.compute_average_surface_distance(*pair, symmetric=True, **options),
        "hd": monai_metrics.compute_hausdorff_distance(*pair, **options),
        "hd95": monai_metrics.compute_hausdorff_distance(*pair, percentile=95, **options),
    }
    found = overlap(predicted, reference) | surface_distances(predicted, reference, spacing=spacing)
    assert {key: found[key] for key in expected} == pytest.approx({k: v.item() for k, v in expected.items()}, rel=1e-5)


def test_adjusted_rand_agrees_with_listing_every_pair():
    predicted, reference = (mask.ravel() for mask in blobs((9, 14), 1))
    first, second = (np.array([a == b for a, b in combinations(mask, 2)]) for mask in (predicted, reference))
    chance = first.mean() * second.mean()
    expected = ((first & second).mean() - chance) / ((first.mean() + second.mean()) / 2 - chance)
    assert 0 < expected < 1
    assert overlap(predicted, reference)["rand"] == pytest.approx(expected)


def test_adjusted_rand_nears_dice_in_a_huge_background_without_overflow():
    scores = overlap(*blobs((20, 30), 0), total=10**10)
    assert scores["rand"] == pytest.approx(scores["dice"], abs=1e-6)


def test_identical_and_empty_predictions():
    _, reference = blobs((20, 30), 0)
    assert overlap(reference, reference) == {"dice": 1, "iou": 1, "rand": 1}
    assert surface_distances(reference, reference) == {"assd": 0, "hd": 0, "hd95": 0}
    assert overlap(np.zeros_like(reference), reference) == {"dice": 0, "iou": 0, "rand": 0}
    assert surface_distances(np.zeros_like(reference), reference) == {}
