"""Markdown tables of figures."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from custom_components.io.files import atomic_path

# An underscore inside a word is not markup, and column names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&#~$]|(?<![^\W_])_|_(?![^\W_])")


def escape(text: str) -> str:
    """Keep a user's name as text on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def number(value: float | None) -> str:
    """Four decimals for a score or a distance in mm, fewer for larger values, and blank for None."""
    if value is None:
        return ""
    return f"{value:.{4 if abs(value) < 1.5 else 2 if abs(value) < 15 else 1}f}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (header, ["---"] * len(header), *rows))


def write_blocks(blocks: Iterable[str], path: Path) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text("\n\n".join(blocks) + "\n", encoding="utf-8", errors="backslashreplace")
