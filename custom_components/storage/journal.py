"""A record of finished work that survives a kill at any moment."""

import json
import threading
from pathlib import Path
from typing import Any

import numpy as np

from custom_components.io.files import atomic_path


class Journal:
    """Values by case and kind, each appended to this rank's file as it is set. The last one counts."""

    def __init__(self, folder: Path, rank: int = 0) -> None:
        self._merged, self._own = folder / "journal.jsonl", folder / f"journal-{rank}.jsonl"
        self._values: dict[tuple[str, str], str] = {}  # as text, a quarter of the size of the objects
        self._lock = threading.Lock()

    def load(self) -> None:
        self._values.clear()
        for path in filter(Path.exists, [self._merged, *self._rank_files()]):
            with path.open(encoding="ascii", errors="replace") as file:
                for line in file:
                    try:
                        case, kind, value = json.loads(line)
                    except ValueError:
                        continue  # cut short by a kill
                    self._values[case, kind] = json.dumps(value)

    def merge(self) -> None:
        """Fold every rank's file into one, while no other rank is writing."""
        with atomic_path(self._merged) as temporary, temporary.open("w", encoding="ascii") as file:
            file.writelines(_line(*key, text) for key, text in self._values.items() if text != "null")
        for path in [*self._rank_files(), *self._merged.parent.glob(".partial-*")]:
            path.unlink()

    @property
    def has_unmerged(self) -> bool:
        return bool(self._rank_files())

    def get(self, case: str, kind: str) -> Any:
        return json.loads(self._values.get((case, kind), "null"))

    def cases_with(self, kind: str) -> list[str]:
        return [case for (case, own_kind), text in self._values.items() if own_kind == kind and text != "null"]

    def all_of(self, kind: str) -> list[Any]:
        return [self.get(case, kind) for case in self.cases_with(kind)]

    def set(self, case: str, kind: str, value: Any, *, at_merge: bool = False) -> None:
        """Store a value. With `at_merge` it reaches the disk with the next `merge`."""
        text = self._values[case, kind] = json.dumps(value, default=_plain)
        if not at_merge:
            with self._lock, self._own.open("a", encoding="ascii") as file:
                file.write(_line(case, kind, text))

    def _rank_files(self) -> list[Path]:
        return sorted(self._merged.parent.glob("journal-*.jsonl"))


def _line(case: str, kind: str, text: str) -> str:
    return f"[{json.dumps(case)}, {json.dumps(kind)}, {text}]\n"


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)
