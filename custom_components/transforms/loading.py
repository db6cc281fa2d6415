"""What the loading transforms share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from custom_components.io.records import Case


def case_of(data: Mapping[str, Any]) -> Case:
    """The item's `case`, or one made from its `image` and `label` paths, as MONAI Label and user scripts give them."""
    if "case" in data:
        return data["case"]
    path, label = Path(data["image"]), data.get("label")
    return Case(name=path.name, path=path, label=Path(label) if isinstance(label, str | Path) and label else None)
