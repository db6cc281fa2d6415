"""The one template environment of every HTML page. It escapes whatever it is given."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

TEMPLATES = Path(__file__).parent / "templates"
STATUSES = ("review", "failed", "ok")


def doubt_order(row: Mapping[str, Any]) -> tuple[int, float]:
    """Sorts results, the most doubtful first. A doubtful number can mislead where a refusal cannot."""
    status = row.get("status")
    return STATUSES.index(status) if status in STATUSES else 0, -float(row.get("uncertainty") or 0)


def cell_text(value: object) -> str:
    """A cell of results.csv as text, with a path fit for a link."""
    return "" if value is None else value.as_posix() if isinstance(value, PurePath) else str(value)


def format_number(value: object, digits: int = 0) -> str:
    """Show a number, or its text from a CSV file, to fixed decimals. Not measured is a dash."""
    return "–" if value is None or value == "" else f"{float(str(value)):.{digits}f}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = format_number
    return environment


def render_page(template: str, **context: Any) -> str:
    """Fill a template. One that extends `base.html` gets the shared style and the research notice."""
    return _environment().get_template(template).render(**context)
