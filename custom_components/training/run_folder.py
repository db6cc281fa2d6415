"""A training run's output folder: the best weights, the checkpoint that resumes it, and its history."""

import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from monai.engines import SupervisedTrainer

from custom_components.errors import UserError
from custom_components.io.tables import write_table
from custom_components.networks.weights import compact_state, load_tensors, save_tensors
from custom_components.storage import resume
from custom_components.storage.digests import digest, file_digest
from custom_components.storage.owned_folder import OwnedFolder
from custom_components.training.curves import log_to_tensorboard, write_curves
from custom_components.transforms.base import Item
from custom_components.transforms.loading import case_of
from custom_components.workflows.options import running_workflow

CHECKPOINT_FORMAT = 1
FREE_TO_CHANGE = {"_meta_", "bundle_root", "output_dir", "epochs", "val_interval", "num_workers", "cache_num", "device"}
FILES = WEIGHTS, CHECKPOINT, HISTORY, CURVES = "model.pt", "checkpoint.pt", "history.csv", "curves.png"

logger = logging.getLogger(__name__)


class RunFolder:
    """Writes `model.pt`, `checkpoint.pt`, `history.csv` and `curves.png`, and never over another run's.

    Args:
        path: The folder.
        data: The training items. A run resumes only on the same files and options; `epochs` may grow.
        start: The weights that the run starts from.
    """

    def __init__(self, *, path: str | Path, data: Sequence[Item] = (), start: str | Path | None = None) -> None:
        self.path, self.folder = Path(path), OwnedFolder(path, "training")
        self.weights, self.checkpoint = self.path / WEIGHTS, self.path / CHECKPOINT
        self.recipe = recipe_options() | {
            "the training files": digest(map(_stamp, data)),
            "the starting weights": file_digest(Path(start)) if start else "",
        }
        self.history: list[dict[str, Any]] = []
        self.best: dict[str, torch.Tensor] | None = None
        self.lock = ExitStack()

    @property
    def best_score(self) -> float:
        return max((row["score"] for row in self.history if "score" in row), default=-math.inf)

    def resume(self, trainer: SupervisedTrainer) -> None:
        """Takes the folder until `lock` is closed."""
        if trainer.state.rank == 0:
            self.lock.enter_context(self.folder.locked())
            self.folder.claim(FILES, from_first_release=_read(self.checkpoint).get("format") == 1)
            if changed := next(filter(self.folder.was_changed, (WEIGHTS, CHECKPOINT)), None):
                raise UserError(
                    f"{self.path / changed}: it has been replaced since this run wrote it, and training would "
                    "overwrite it; move it away, or choose another --output_dir."
                )
        if not (saved := _read(self.checkpoint)):
            if self.weights.exists():
                raise UserError(f"{self.weights}: training would overwrite these weights; choose another --output_dir.")
            return
        # Version 0.1 wired its components otherwise, so only its options and files compare.
        wiring = () if "best" in saved else ("train", "validate")
        compared = {name: value for name, value in saved["recipe"].items() if name not in wiring}
        if differing := [name for name, value in compared.items() if self.recipe.get(name, value) != value]:
            raise UserError(
                f"{self.path}: holds a run that differs in {', '.join(differing)}; repeat its command to resume it, or "
                "choose another --output_dir."
            )
        for name, part in _parts(trainer).items():
            part.load_state_dict(saved[name])
        self.history, self.best = saved["history"], saved.get("best")
        if self.best is None and self.history[-1].get("score") == self.best_score:
            self.best = compact_state(_parts(trainer)["network"])
        trainer.state.epoch = min(self.history[-1]["epoch"], trainer.state.max_epochs)
        trainer.state.iteration = trainer.state.epoch * trainer.state.epoch_length
        if trainer.state.rank == 0:
            self._publish()  # the run may have been killed just after the checkpoint

    def record(self, trainer: SupervisedTrainer, row: dict[str, Any]) -> None:
        """Save the epoch that `row` describes."""
        if row.get("score", -math.inf) >= self.best_score:
            self.best = compact_state(_parts(trainer)["network"])
        self.history.append(row)
        saved = {name: part.state_dict() for name, part in _parts(trainer).items()}
        saved |= {"format": CHECKPOINT_FORMAT, "recipe": self.recipe, "history": self.history, "best": self.best}
        with self.folder.writing() as staging:
            save_tensors(saved, staging / CHECKPOINT)
        self._publish()
        log_to_tensorboard(row, self.path / "tensorboard")

    def _publish(self) -> None:
        if self.best is not None:
            with self.folder.writing() as staging:
                save_tensors(self.best, staging / WEIGHTS)
        try:
            with self.folder.writing() as staging:
                write_table(self.history, staging / HISTORY)
                if "score" in self.history[-1]:
                    write_curves(self.history, staging / CURVES)
        except PermissionError:  # as when Excel has it open, on Windows
            logger.warning("%s or %s is open in another program, so it is behind the checkpoint.", HISTORY, CURVES)


def _read(checkpoint: Path) -> dict[str, Any]:
    """Nothing unless it is a checkpoint of ours."""
    try:
        saved = load_tensors(checkpoint)
    except UserError:
        return {}
    return saved if isinstance(saved, dict) and {"format", "recipe", "history"} <= saved.keys() else {}


def _parts(trainer: SupervisedTrainer) -> dict[str, Any]:
    network = getattr(trainer.network, "module", trainer.network)
    return {"network": network, "optimizer": trainer.optimizer, "loss": trainer.loss_function}


def recipe_options() -> dict[str, str]:
    """Digests of the running config's ids that shape the result."""
    workflow = running_workflow()
    config = workflow.parser.get() if workflow else {}
    names = [name for name in config if name not in FREE_TO_CHANGE and "_dir" not in name]
    return {name: digest([config[name]]) for name in names}


def _stamp(item: Item) -> list[str]:
    case = case_of(item)
    contents = [resume.fingerprint(files)[1] for files in resume.watched_files(case, with_label=True)]
    return [resume.case_key("", case), *contents]
