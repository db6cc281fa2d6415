"""Each epoch's figures, as the trainer's metrics, as a picture and as TensorBoard logs."""

import math
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from ignite.engine import Events
from monai.engines import Evaluator, IterationEvents, SupervisedTrainer

from custom_components.errors import UserError
from custom_components.losses import DWCLoss
from custom_components.workflows.ranks import current_ranks

PANELS = {"Training loss": ("loss",), "Validation Dice": ("val_", "pool_"), "DWC weights": ("weight_",)}


class EpochMetrics:
    """Puts the mean loss, the rate, DWC's weights and any validation scores in the trainer's `state.metrics`.

    Stock handlers read them there. It also stops the run on a loss that is not finite.
    """

    def __init__(self, *, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.losses: list[float] = []

    def attach(self, trainer: SupervisedTrainer) -> None:
        trainer.add_event_handler(IterationEvents.BACKWARD_COMPLETED, self.note_step)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self.finish_step)
        trainer.add_event_handler(Events.EPOCH_STARTED, self.forget)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self.finish_epoch)
        self.evaluator.add_event_handler(Events.COMPLETED, self.note_scores, trainer)

    def forget(self, trainer: SupervisedTrainer) -> None:
        self.losses.clear()
        trainer.state.metrics.clear()

    def note_step(self, trainer: SupervisedTrainer) -> None:
        self.loss, self.rate = trainer.state.output["loss"].detach(), float(trainer.optimizer.param_groups[0]["lr"])

    def finish_step(self, trainer: SupervisedTrainer) -> None:
        self.losses.append(self.loss.item())  # not sooner, since it makes a GPU wait
        _stop_unless(math.isfinite(self.losses[-1]), trainer)

    def finish_epoch(self, trainer: SupervisedTrainer) -> None:
        _stop_unless(all(parameter.isfinite().all() for parameter in trainer.network.parameters()), trainer)
        trainer.state.metrics.update(loss=fmean(self.losses), lr=self.rate)
        if isinstance(loss := trainer.loss_function, DWCLoss):
            trainer.state.metrics.update({f"weight_{name}": weight for name, weight in loss.weights.items()})

    def note_scores(self, evaluator: Evaluator, trainer: SupervisedTrainer) -> None:
        trainer.state.metrics.update(numbers_in(evaluator.state.metrics))


def _stop_unless(is_finite: bool, trainer: SupervisedTrainer) -> None:
    if not is_finite:
        raise UserError(
            f"The loss stopped being a number in epoch {trainer.state.epoch}; the output folder keeps the last good "
            "weights, if an epoch finished. Train into a new folder with a lower --learning_rate."
        )


def numbers_in(metrics: dict[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items() if isinstance(value, float)}


class TensorBoardLog:
    """A summary writer that leaves its folder alone until it has something to write, and without TensorBoard."""

    def __init__(self, *, log_dir: str | Path) -> None:
        self.log_dir = log_dir
        self.scalars: list[tuple[str, float, int]] = []

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        self.scalars.append((tag, value, step))

    def flush(self) -> None:
        if find_spec("tensorboard") and current_ranks().rank == 0:
            from torch.utils.tensorboard import SummaryWriter

            with SummaryWriter(self.log_dir) as writer:
                for scalar in self.scalars:
                    writer.add_scalar(*scalar)
        self.scalars.clear()


def write_curves(history: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = list(dict.fromkeys(name for row in history for name in row))
    panels = {title: names for title, start in PANELS.items() if (names := [c for c in columns if c.startswith(start)])}
    figure = Figure(figsize=(4.5 * len(panels), 3.5), layout="constrained")
    for axes, (title, names) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name in names:
            rows = [row for row in history if name in row]
            axes.plot([row["epoch"] for row in rows], [row[name] for row in rows], ".-", label=name)
        axes.set(title=title, xlabel="epoch")
        axes.legend(fontsize="small")
    figure.savefig(path)
