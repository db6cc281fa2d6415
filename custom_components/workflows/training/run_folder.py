"""A training run's output folder: the best weights, the checkpoint that resumes it, and its history."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from monai.engines import SupervisedTrainer

from custom_components.errors import UserError
from custom_components.io.files import atomic_path
from custom_components.io.tables import write_table
from custom_components.networks.weights import save_weights
from custom_components.transforms.base import Item
from custom_components.transforms.loading import case_of
from custom_components.workflows import resume
from custom_components.workflows.options import running_workflow
from custom_components.workflows.training.curves import log_to_tensorboard, write_curves

CHECKPOINT_FORMAT = 1
FREE_TO_CHANGE = {"_meta_", "bundle_root", "output_dir", "epochs", "val_interval", "num_workers", "cache_num", "device"}


class RunFolder:
    """Writes `model.pt`, `checkpoint.pt`, `history.csv` and `curves.png`, and never over another run's.

    Args:
        path: The folder.
        data: The training items. A run resumes only on the same files and options; `epochs` may grow.
    """

    def __init__(self, *, path: str | Path, data: Sequence[Item] = ()) -> None:
        self.path = Path(path)
        self.weights, self.checkpoint = self.path / "model.pt", self.path / "checkpoint.pt"
        self.recipe = recipe_options() | {"the training files": resume.digest(map(_stamp, data))}
        self.history: list[dict[str, Any]] = []

    @property
    def best_score(self) -> float:
        return max((row["score"] for row in self.history if "score" in row), default=-math.inf)

    def resume(self, trainer: SupervisedTrainer) -> None:
        if not self.checkpoint.exists():
            if self.weights.exists():
                raise UserError(f"{self.weights}: training would overwrite these weights; choose another --output_dir.")
            return
        saved = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        if changed := [name for name, value in saved["recipe"].items() if self.recipe.get(name, value) != value]:
            raise UserError(
                f"{self.path}: holds a run that differs in {', '.join(changed)}; repeat its command to resume it, or "
                "choose another --output_dir."
            )
        for name, part in _parts(trainer).items():
            part.load_state_dict(saved[name])
        self.history = saved["history"]
        trainer.state.epoch = min(self.history[-1]["epoch"], trainer.state.max_epochs)
        trainer.state.iteration = trainer.state.epoch * trainer.state.epoch_length
        if trainer.state.rank == 0:
            self._publish(trainer)  # the run may have been killed just after the checkpoint

    def record(self, trainer: SupervisedTrainer, row: dict[str, Any]) -> None:
        """Save the epoch that `row` describes."""
        self.history.append(row)
        saved = {name: part.state_dict() for name, part in _parts(trainer).items()}
        self.path.mkdir(parents=True, exist_ok=True)
        with atomic_path(self.checkpoint) as temporary:
            torch.save(saved | {"format": CHECKPOINT_FORMAT, "recipe": self.recipe, "history": self.history}, temporary)
        self._publish(trainer)
        log_to_tensorboard(row, self.path / "tensorboard")

    def _publish(self, trainer: SupervisedTrainer) -> None:
        latest = self.history[-1]
        if latest.get("score", -math.inf) >= self.best_score:
            save_weights(_parts(trainer)["network"], self.weights)
        write_table(self.history, self.path / "history.csv")
        if "score" in latest:
            write_curves(self.history, self.path / "curves.png")


def _parts(trainer: SupervisedTrainer) -> dict[str, Any]:
    network = getattr(trainer.network, "module", trainer.network)
    return {"network": network, "optimizer": trainer.optimizer, "loss": trainer.loss_function}


def recipe_options() -> dict[str, str]:
    """Digests of the running config's ids that shape the result."""
    workflow = running_workflow()
    config = workflow.parser.get() if workflow else {}
    names = [name for name in config if name not in FREE_TO_CHANGE and "_dir" not in name]
    return {name: resume.digest([config[name]]) for name in names}


def _stamp(item: Item) -> list[str]:
    case = case_of(item)
    contents = [resume.fingerprint(files)[1] for files in resume.watched_files(case, with_label=True)]
    return [resume.case_key("", case), *contents]
