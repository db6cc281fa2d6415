"""Markdown tables of figures."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# An underscore inside a word is not markup, and column names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&#~$]|(?<![^\W_])_|_(?![^\W_])")


def escape(text: str) -> str:
    """Keep a user's name as text on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    """Such as `0.9600 (0.9550 to 0.9640)`, with one decimal for large values, and blank for None."""
    if value is None:
        return ""
    if low is None or high is None:
        return f"{value:.{_decimals(value)}f}"
    decimals = _decimals(low, high)
    return f"{value:.{decimals}f} ({low:.{decimals}f} to {high:.{decimals}f})"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (header, ["---"] * len(header), *rows))


def write_blocks(blocks: Iterable[str], path: Path) -> None:
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8", errors="backslashreplace")


def _decimals(*values: float) -> int:
    return 4 if max(map(abs, values)) < 10 else 1
