"""The base of the training transforms, and the random fields that they draw."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from monai.transforms import RandomizableTransform

Item = dict[str, Any]
Random = np.random.RandomState


class RandItemTransform(RandomizableTransform):
    """Applies `change` to a shallow copy of the item with probability `prob`. It must not edit arrays in place."""

    def __init__(self, *, prob: float = 1.0) -> None:
        super().__init__(prob)

    def __call__(self, data: Mapping[str, Any]) -> Item:
        item = dict(data)
        if self.chance(self.prob):
            self.change(item)
        return item

    def change(self, item: Item) -> None:
        raise NotImplementedError

    def chance(self, probability: float) -> bool:
        return bool(self.R.random_sample() < probability)


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def smooth_noise(random: Random, shape: tuple[int, ...], grain: float | tuple[float, float]) -> np.ndarray:
    """A (rows, columns) float32 field of spread near 1 whose features are `grain` pixels across."""
    cells = np.maximum(np.ceil(np.divide(shape[:2], grain)), 2).astype(int)
    coarse = random.standard_normal(cells).astype(np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def white_noise(random: Random, shape: tuple[int, ...]) -> np.ndarray:
    """Standard normal float32 noise, from a generator several times faster than `random`."""
    return np.random.default_rng(random.randint(2**31)).standard_normal(shape, dtype=np.float32)


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    return np.clip(pixels + 0.5, 0, 255).astype(np.uint8)
