"""Stores masks without ever replacing one that a person made or edited."""

from collections.abc import Container, Iterable
from itertools import count
from pathlib import Path

from custom_components.io.files import suffix
from custom_components.workflows.batch_inputs import MASKS
from custom_components.workflows.journal import Journal
from custom_components.workflows.resume import file_digest


class MaskStore:
    """The journal holds, for each mask file written, the digests that we gave it and the digest of its input.

    Args:
        labels: Files that this run reads as labels. They are kept even if we wrote them.
    """

    def __init__(self, folder: Path, journal: Journal, labels: Iterable[Path]) -> None:
        self.folder, self.journal = folder, journal
        self.labels = {label for label in map(Path.resolve, labels) if label.is_relative_to(folder)}
        self._unlisted: dict[str, list[str]] = {}

    def find_unlisted(self, listed: Container[str]) -> None:
        """Note the earlier cases that are not `listed` now. Their inputs may be back under another name or set."""
        for case in self.journal.cases_with("masks"):
            for written in () if case in listed else self._written(case).values():
                self._unlisted.setdefault(written["input"], []).append(case)

    def corrected(self, case: str, input_digest: str) -> Path | None:
        """The mask of this very input that was edited since we wrote it."""
        for owner in (case, *reversed(self._unlisted.get(input_digest, []))):
            for name, written in reversed(self._written(owner).items()):
                path = self.folder / name
                if written["input"] == input_digest and path.is_file() and file_digest(path) not in written["digests"]:
                    return path
        return None

    def put(self, case: str, staged: Path, stem: str, input_digest: str) -> tuple[Path, Path | None]:
        """Move a new mask to its place. Returns that, and the file that was in the way, if any."""
        written, digest = self._written(case), file_digest(staged)
        names = (f"{MASKS}/{stem}{'' if n == 1 else f'~{n}'}{suffix(staged)}" for n in count(1))
        in_the_way = None
        for name in names:
            path = self.folder / name
            present = [file_digest(path)] if path.is_file() else []
            is_ours = present == [digest] or (self._is_ours(name, written) and path not in self.labels)
            if is_ours or not path.exists():
                break
            in_the_way = in_the_way or path
        # Recorded first, and with the digest being replaced: after a kill, neither file passes for a correction.
        self.journal.set(case, "masks", written | {name: {"digests": [digest, *present], "input": input_digest}})
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(path)
        if present not in ([], [digest]):
            self.journal.set(case, "masks", written | {name: {"digests": [digest], "input": input_digest}})
        return path, in_the_way

    def discard(self, case: str) -> None:
        """Remove the case's unedited masks, which would pass for current ones."""
        written = self._written(case)
        for name in written:
            if self._is_ours(name, written) and self.folder / name not in self.labels:
                (self.folder / name).unlink()

    def _written(self, case: str) -> dict[str, dict]:
        return self.journal.get(case, "masks") or {}

    def _is_ours(self, name: str, written: dict[str, dict]) -> bool:
        path = self.folder / name
        return name in written and path.is_file() and file_digest(path) in written[name]["digests"]
