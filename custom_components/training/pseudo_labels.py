"""Noisy Student's model-labelled data: teachers label a pool once, and the doubtful labels are dropped."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from monai.inferers import Inferer
from torch import nn
from tqdm import tqdm

from custom_components.batch.inputs import list_items
from custom_components.batch.mask_store import MASK_SUFFIXES
from custom_components.batch.writers import Writer
from custom_components.errors import UserError
from custom_components.io.records import Case
from custom_components.io.tables import write_table
from custom_components.networks.runtime import to_device
from custom_components.networks.weights import load_weights
from custom_components.storage import resume
from custom_components.storage.digests import digest
from custom_components.storage.journal import Journal
from custom_components.storage.owned_folder import OwnedFolder
from custom_components.training.data import Split, people, split_cases
from custom_components.training.run_folder import recipe_options
from custom_components.transforms.base import Item
from custom_components.workflows.options import user_error_in
from custom_components.workflows.ranks import Ranks, join_ranks


class Ensemble(nn.Module):
    """Logits of the members' mean probabilities."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.stack([member(x).log_softmax(1) for member in self.members]).logsumexp(0)


class PseudoLabeller:
    """Labels pools of unlabelled cases.

    Args:
        teacher: One weights file for `network`, or several, which vote.
        inferer: Holds the test-time augmentation.
        postprocessing: Leaves the mask in `pred` and the verdict in `result`. Only `ok` labels are kept.
        writer: Writes the masks.
    """

    def __init__(
        self,
        *,
        teacher: str | Path | Sequence[str | Path],
        network: nn.Module,
        device: torch.device | str,
        preprocessing: Callable[[Item], Item],
        inferer: Inferer,
        postprocessing: Callable[[Item], Item],
        writer: Writer,
    ) -> None:
        self.teachers = [Path(path) for path in ([teacher] if isinstance(teacher, str | Path) else teacher or [])]
        self.network, self.device, self.writer = network, device, writer
        self.preprocessing, self.inferer, self.postprocessing = preprocessing, inferer, postprocessing

    def label(self, sources: Any, folder: str | Path, *, labelled: Split, validation_fraction: float) -> Split:
        """The kept cases of `sources`, less anyone whom `labelled` holds out. `folder` keeps the labels for reuse."""
        if not sources:
            return Split([], [])
        pool = [item["case"] for item in list_items(sources, self.writer.modality)]
        pool = [replace(case, cup_label=None, label_format=None) for case in pool]
        cases = [
            case for case, shared in zip(pool, _shares_a_person(pool, labelled.validation), strict=True) if not shared
        ]
        with join_ranks() as ranks:
            rows = self._rows(cases, Path(folder), ranks)
        kept = [
            replace(c, label=Path(folder, row["label"])) for c, row in zip(cases, rows, strict=True) if row["label"]
        ]
        if not kept:
            raise UserError(f"{sources}: the teacher was sure of no case; the reasons are in {folder}/labels.csv.")
        split = split_cases(kept, validation_fraction, pseudo=True)
        seen = _shares_a_person([item["case"] for item in split.validation], labelled.train)
        unseen = [not shared for shared in seen]
        return Split([*split.train, *compress(split.validation, seen)], [*compress(split.validation, unseen)])

    def _rows(self, cases: list[Case], folder: Path, ranks: Ranks) -> list[dict[str, Any]]:
        """Each rank labels its share of the cases that an earlier run did not get to."""
        if not self.teachers:
            raise UserError("Unlabelled data needs a teacher; give its model.pt as --teacher.")
        members = [load_weights(copy.deepcopy(self.network), path) for path in self.teachers]
        teacher, owned = to_device(Ensemble(members), self.device).eval(), OwnedFolder(folder, "labels", ranks.rank)
        journal, by_name = Journal(folder, ranks.rank), {f"{index:06}": case for index, case in enumerate(cases)}
        with owned.locked() if ranks.rank == 0 else nullcontext():
            if ranks.rank == 0:
                names = [f"{name}{ending}" for name in by_name for ending in MASK_SUFFIXES]
                owned.claim([*names, "labels.csv"], from_first_release=(folder / "journal.jsonl").exists())
                self._claim(journal, folder, cases)
            pending = ranks.from_first([name for name in by_name if not journal.get(name, "row")])
            quiet = ranks.rank > 0 or not pending
            for name in tqdm(pending[ranks.rank :: ranks.size], desc="Labelling", disable=quiet):
                with owned.writing() as staging:
                    row = self._row(by_name[name], teacher, staging / name)
                journal.set(name, "row", row)
            ranks.wait_for_all()
            journal.load()
            rows = [journal.get(name, "row") for name in by_name]
            if ranks.rank == 0:
                with owned.writing() as staging:
                    write_table(rows, staging / "labels.csv")
                print(_summary(rows))
        return rows

    def _claim(self, journal: Journal, folder: Path, cases: list[Case]) -> None:
        files = [tuple(self.teachers), *(resume.watched_files(case, with_label=False)[0] for case in cases)]
        contents = [resume.fingerprint(group)[1] for group in files]
        key = digest([contents, [resume.case_key("", case) for case in cases], recipe_options()])
        journal.load()
        if journal.get("pool", "key") not in (None, key):
            raise UserError(f"{folder}: was made with another teacher, pool or options; choose another --output_dir.")
        journal.set("pool", "key", key, at_merge=True)
        journal.merge()

    def _row(self, case: Case, teacher: nn.Module, stem: Path) -> dict[str, Any]:
        row: dict[str, Any] = {"input": str(case.path), "label": None, "uncertainty": None, "dropped_because": None}
        try:
            if case.problem:
                raise UserError(case.problem)
            item = self.preprocessing({"image": str(case.path), "case": case})
            with torch.no_grad():
                item = self.postprocessing({**item, "pred": self.inferer(item["image"][None], teacher)[0]})
        except (RuntimeError, UserError) as error:
            if mistake := user_error_in(error):
                return row | {"dropped_because": f"could not be used; {mistake}"}
            raise
        row["uncertainty"] = item["result"]["uncertainty"]
        if item["result"]["status"] != "ok":
            return row | {"dropped_because": item["result"]["reason"]}
        return row | {"label": self.writer.write_mask(item, stem).name}


def _shares_a_person(cases: Sequence[Case], items: Sequence[Item]) -> list[bool]:
    """For each case, whether its person is among the items."""
    numbers = people([*cases, *(item["case"] for item in items)])
    among = set(numbers[len(cases) :])
    return [number in among for number in numbers[: len(cases)]]


def _summary(rows: list[dict[str, Any]]) -> str:
    reasons = Counter(re.sub(r"[\d.]+", "N", row["dropped_because"].split(";")[0]) for row in rows if not row["label"])
    lines = [f"Kept {len(rows) - reasons.total()} of {len(rows)} model-labelled cases."]
    return "\n".join(lines + [f"  dropped {count}: {reason}" for reason, count in reasons.most_common()])
