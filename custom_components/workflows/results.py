"""The results of a batch: which cases are still to do, and saving each one so that it need not be done again."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from custom_components import __version__
from custom_components.errors import UserError
from custom_components.io.dicom_seg import require_highdicom, write_dicom_seg
from custom_components.io.files import STATE_FOLDER, has_dicom_mark
from custom_components.io.records import Case
from custom_components.io.scans import b_scan_files
from custom_components.transforms.outputs import read_label
from custom_components.workflows import output_folder, resume
from custom_components.workflows.batch_inputs import DICOM_SEG, case_ids, free_stem, set_names
from custom_components.workflows.journal import Journal
from custom_components.workflows.mask_store import MaskStore
from custom_components.workflows.ranks import Ranks
from custom_components.workflows.results_table import write_results
from custom_components.workflows.writers import Writer


@dataclass
class Task:
    """One case on its way through a run. `index` is its place in the data set."""

    index: int
    id: str
    case: Case
    set_name: str
    fingerprints: Sequence[resume.Fingerprint] = ()
    corrected: Path | None = None

    @property
    def input_digest(self) -> str:
        """The series of a container share their file."""
        return f"{self.fingerprints[0][1]}{self.case.series or ''}"


class Results:
    """An output folder. docs/batches.md describes its files and the rules of resuming.

    Args:
        job: `inference` stores masks, and measures those that were corrected in place. `evaluation` stores masks
            and scores them. `measurement` takes each case's label as its mask.
        weights: The file whose hash goes in the rows.
        dicom_seg: Also write each mask of a DICOM input as a DICOM Segmentation.
    """

    def __init__(
        self,
        output_dir: str | Path,
        writer: Writer,
        *,
        job: Literal["inference", "evaluation", "measurement"] = "inference",
        weights: str | Path | None = None,
        dicom_seg: bool = False,
    ) -> None:
        self.folder, self.writer, self.job, self.weights = Path(output_dir).resolve(), writer, job, weights
        self.dicom_seg = dicom_seg
        if dicom_seg:
            require_highdicom()

    @contextmanager
    def open(self, cases: Sequence[Case], ranks: Ranks) -> Iterator[list[Task]]:
        """Yields this rank's unfinished tasks. Once all ranks leave the block, the first writes the tables."""
        self.weights_digest = resume.file_digest(Path(self.weights)) if self.weights else None
        self.run_key = resume.run_key(self.weights_digest)
        self.journal = Journal(self.folder / STATE_FOLDER, ranks.rank)
        labels = [case.label for case in cases if case.label and self.job != "inference"]
        self.masks = MaskStore(self.folder, self.journal, labels)
        names = set_names(cases)
        sets = names if len(set(names.values())) > 1 else {}
        tasks = {
            id: Task(index, id, case, (names if self.job == "evaluation" else sets).get(case.source, ""))
            for index, (id, case) in enumerate(zip(case_ids(cases, sets), cases, strict=True))
        }
        with ExitStack() as stack:
            pending = []
            if ranks.rank == 0:
                output_folder.refuse_inputs_in_the_way(self.folder, cases)
                stack.enter_context(output_folder.locked(self.folder))
                self._recall(tasks)
                pending = self._prepare(list(tasks.values()), sets)
            pending = ranks.from_first(pending)
            if ranks.rank > 0:
                self._recall(tasks)
            yield [tasks[id] for id in pending[ranks.rank :: ranks.size]]
            ranks.wait_for_all()
            if ranks.rank == 0:
                self._conclude(list(tasks.values()), len(pending), reload=ranks.size > 1)

    @contextmanager
    def reading(self, task: Task) -> Iterator[None]:
        """Notes the state of the task's files once they are read, so that a file refused unread is not hashed."""
        watched = self._watched(task)
        before = [resume.stamp(files) for files in watched]
        yield
        self._inspect(task, watched)
        if before != [stamp for stamp, _ in task.fingerprints]:
            raise UserError(f"{task.case.path}: it changed while it was read; run the same command again.")

    def save(self, task: Task, item: Mapping[str, Any]) -> None:
        """Write a measured item's files, and then the record that says they are complete."""
        row, stem = dict(item["result"]), self.journal.get(task.id, "stem")
        is_refused, is_ours = row["status"] == "failed", not (task.corrected or self.job == "measurement")
        if self.job == "evaluation" and task.case.label:
            row |= self._scores(item, is_refused)
        self._forget(task, keep_masks=self.job == "measurement" or (is_ours and not is_refused))
        mask = task.corrected or (None if is_ours else task.case.label)
        if is_ours and not is_refused:
            staged = self.writer.write_mask(item, output_folder.staging_folder(self.folder) / uuid.uuid4().hex)
            mask, kept = self.masks.put(task.id, staged, stem, task.input_digest)
            if kept:
                _remark(
                    row, f"{self._relative(kept)} was edited or is not ours, so it was kept and is not measured here"
                )
        row["mask_source"] = mask and ("model" if is_ours else "corrected" if task.corrected else "label")
        row["weights_sha256"] = self.weights_digest if is_ours else None
        origin = f"weights {row['weights_sha256'][:12]}" if row["weights_sha256"] else f"{row['mask_source']} mask"
        pictures = self.writer.write_pictures(item, self.folder, stem, f"retina-bundles {__version__}, {origin}")
        if self.dicom_seg and not is_refused:
            pictures |= self._write_dicom_seg(task, item, row)
        row |= {column: path and self._relative(path) for column, path in {"mask": mask, **pictures}.items()}
        record = {
            "key": resume.case_key(self.run_key, task.case),
            "fingerprints": task.fingerprints,
            "mask_digest": resume.file_digest(mask) if mask and self.job != "measurement" else None,
            "pictures": [row[column] for column in pictures if row[column]],
            "sectors": getattr(item.get("measurement"), "sectors", []),
        }
        self.journal.set(task.id, "result", record | {"row": row})

    def fail(self, task: Task, reason: str) -> None:
        """Record a case that could not be processed. Without a key, the next run tries it again."""
        self._forget(task, keep_masks=self.job == "measurement")
        self.journal.set(task.id, "result", {"row": {"status": "failed", "reason": reason}})

    def _recall(self, tasks: Mapping[str, Task]) -> None:
        self.journal.load()
        self.masks.find_unlisted(tasks)

    def _prepare(self, tasks: list[Task], sets: dict[str, str]) -> list[str]:
        output_folder.claim_for(self.writer.modality, self.folder, self.journal)
        output_folder.remove_unfinished_files(self.folder, among_cases=self.journal.was_interrupted)
        output_folder.remove_batch_files(self.folder, self.journal)
        taken = {stem.casefold() for stem in self.journal.all_of("stem")}
        for task in tasks:
            if self.journal.get(task.id, "stem") is None:
                stem = free_stem(task.case, sets.get(task.case.source, ""), taken)
                self.journal.set(task.id, "stem", stem, at_merge=True)
        pending = [task.id for task in tasks if not self._is_done(task)]
        self.journal.merge()
        return pending

    def _watched(self, task: Task) -> list[tuple[Path, ...]]:
        return resume.watched_files(task.case, with_label=self.job != "inference")

    def _inspect(self, task: Task, watched: list[tuple[Path, ...]]) -> None:
        known = (self.journal.get(task.id, "result") or {}).get("fingerprints") or (None, None)
        task.fingerprints = list(map(resume.fingerprint, watched, known))
        if self.job == "inference":
            task.corrected = self.masks.corrected(task.id, task.input_digest)

    def _is_done(self, task: Task) -> bool:
        record = self.journal.get(task.id, "result") or {}
        if record.get("key") != resume.case_key(self.run_key, task.case):
            return False
        try:
            self._inspect(task, self._watched(task))
            mask = record["mask_digest"] and self.folder / record["row"]["mask"]
            if mask and resume.file_digest(mask) != record["mask_digest"]:
                return False
        except OSError:
            return False
        if task.fingerprints != record["fingerprints"]:
            if [content for _, content in task.fingerprints] != [content for _, content in record["fingerprints"]]:
                return False
            if self.job == "measurement" and task.case.label:
                record["row"]["mask"] = self._relative(task.case.label)
            self.journal.set(task.id, "result", record | {"fingerprints": task.fingerprints}, at_merge=True)
        return task.corrected in (None, mask) and all((self.folder / name).exists() for name in record["pictures"])

    def _forget(self, task: Task, *, keep_masks: bool) -> None:
        if self.journal.get(task.id, "result"):
            self.journal.set(task.id, "result", None)
        self.writer.remove_pictures(self.folder, self.journal.get(task.id, "stem"))
        self._dicom_seg_path(task).unlink(missing_ok=True)
        if not keep_masks:
            self.masks.discard(task.id)

    def _dicom_seg_path(self, task: Task) -> Path:
        return self.folder / DICOM_SEG / f"{self.journal.get(task.id, 'stem')}.dcm"

    def _write_dicom_seg(self, task: Task, item: Mapping[str, Any], row: dict[str, Any]) -> dict[str, Path]:
        """The file by its column. A header that allows none costs the case a remark, not its measurements."""
        files, path = b_scan_files(task.case), self._dicom_seg_path(task)
        if not has_dicom_mark(files[0]):
            return {}
        try:
            write_dicom_seg(item["pred"], files, path, scan=item.get("scan"), author=row["mask_source"])
        except UserError as error:
            _remark(row, str(error))
            return {}
        return {"dicom_seg": path}

    def _scores(self, item: Mapping[str, Any], is_refused: bool) -> dict[str, Any]:
        from custom_components.evaluation.scores import score_case

        spacing = item["scan"].spacing if "scan" in item else None
        label = read_label(item, item["case"])
        return score_case(None if is_refused else item["pred"], label, self.writer.modality, spacing=spacing)

    def _conclude(self, tasks: list[Task], fresh: int, *, reload: bool) -> None:
        if reload:
            self.journal.load()
        self.journal.merge()
        records = ((task.case, task.set_name, self.journal.get(task.id, "result")) for task in tasks)
        write_results(records, self.writer, self.folder, fresh=fresh, with_summary=self.job == "evaluation")

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.folder)).as_posix()


def _remark(row: dict[str, Any], remark: str) -> None:
    row["reason"] = "; ".join(filter(None, [row["reason"], remark]))
