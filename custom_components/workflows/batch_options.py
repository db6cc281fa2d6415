"""The options of a batch, from the forms in which people type them."""

import math
import re
from typing import Any, cast, get_args

from custom_components.errors import UserError
from custom_components.io.records import BScanOrder, Eye, Spacing

_EYES: dict[str, Eye] = {"right": "right", "r": "right", "od": "right", "left": "left", "l": "left", "os": "left"}


def read_spacing(value: Any) -> Spacing:
    if value is None or isinstance(value, Spacing):
        return value or Spacing()
    numbers = _numbers(value)
    if len(numbers) not in (2, 3) or min(numbers) <= 0:
        raise UserError(
            f"--spacing_um is {value!r}; give axial,lateral,between in µm, such as 3.87,11.4,123 "
            "(the first two for single B-scans)."
        )
    return Spacing(*numbers)


def read_eye(value: Any) -> Eye | None:
    if value is not None and str(value).lower() not in _EYES:
        raise UserError(f"--eye is {value!r}; give right or left.")
    return _EYES.get(str(value).lower())


def read_order(value: Any) -> BScanOrder | None:
    if value is not None and value not in get_args(BScanOrder):
        raise UserError(f"--order is {value!r}; give {' or '.join(get_args(BScanOrder))}.")
    return cast(BScanOrder | None, value)


def read_centre(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    numbers = _numbers(value)
    if len(numbers) != 2 or min(numbers) < 0:
        raise UserError(f"--centre is {value!r}; give B-scan,column, counted from 0, such as 24,256.")
    return numbers[0], numbers[1]


def _numbers(value: Any) -> list[float]:
    """The numbers in a sequence or a text, or none if anything else is among them."""
    parts = re.split(r"[,\s]+", value.strip("[]() ")) if isinstance(value, str) else value
    try:
        numbers = [float(part) for part in parts]
    except (TypeError, ValueError):
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
