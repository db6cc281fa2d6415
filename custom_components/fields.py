"""Random numbers and noise fields for injection and augmentation."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

Random = np.random.RandomState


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


def single(values: ArrayLike) -> np.ndarray:
    """As float32, which keeps a picture that it is combined with from growing to float64."""
    return np.asarray(values, np.float32)
