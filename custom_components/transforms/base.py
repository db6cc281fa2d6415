"""The base of the training transforms."""

from collections.abc import Mapping
from typing import Any

from monai.transforms import RandomizableTransform

Item = dict[str, Any]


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
