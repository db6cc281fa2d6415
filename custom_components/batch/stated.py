"""The options of a batch, from the forms in which people type them."""

import math
import re
from dataclasses import astuple
from typing import Any

from custom_components.errors import UserError
from custom_components.io.facts import SPACING_RANGES_UM, parse_eye, parse_order, parse_spacing
from custom_components.io.records import BScanOrder, Eye, Spacing


def read_spacing(value: Any) -> Spacing:
    if value is None:
        return Spacing()
    numbers = astuple(value) if isinstance(value, Spacing) else _numbers(value)
    if len(numbers) not in (2, 3):
        raise UserError(
            f"--spacing_um is {value!r}; give axial,lateral,between in µm, such as 3.87,11.4,123 "
            "(the first two for single B-scans)."
        )
    return Spacing(*map(parse_spacing, SPACING_RANGES_UM, map(str, numbers)))


def read_eye(value: Any) -> Eye | None:
    return parse_eye(str(value))


def read_order(value: Any) -> BScanOrder | None:
    return parse_order(str(value))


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
