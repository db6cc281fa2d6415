"""What happens around each training step and epoch."""

import math
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import IterationEvents, SupervisedEvaluator, SupervisedTrainer
from monai.inferers import Inferer
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from custom_components.errors import UserError
from custom_components.losses import DWCLoss
from custom_components.networks.runtime import run_network, to_device
from custom_components.networks.weights import load_weights
from custom_components.training.run_folder import RunFolder

WARM_UP = 0.04
GRADIENT_LIMIT = 2.0
STEPS_BETWEEN_CHECKS = 10  # reading the loss makes a GPU wait


def prepare_network(*, network: nn.Module, weights: str | Path | None, device: torch.device | str) -> nn.Module:
    """The network on its device, from `weights` if given, and shared between the ranks under torchrun."""
    network = to_device(load_weights(network, weights) if weights else network, device)
    return DistributedDataParallel(network) if distributed.is_initialized() else network


class TrainingInferer(Inferer):
    """One forward pass, in the layout and precision that suit the hardware."""

    def __call__(self, inputs: torch.Tensor, network: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        return run_network(inputs, network)


class WarmUpCosine:
    """Sets the learning rate from the step alone, so that it needs no state, and clips the gradient."""

    def attach(self, trainer: SupervisedTrainer) -> None:
        trainer.add_event_handler(IterationEvents.BACKWARD_COMPLETED, self.before_update)

    def before_update(self, trainer: SupervisedTrainer) -> None:
        done = (trainer.state.iteration - 0.5) / (trainer.state.max_epochs * trainer.state.epoch_length)
        for group in trainer.optimizer.param_groups:
            peak = group.setdefault("initial_lr", group["lr"])
            group["lr"] = peak * min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
        nn.utils.clip_grad_norm_(trainer.network.parameters(), GRADIENT_LIMIT)


class Supervisor:
    """Resumes, shows progress, stops on a loss that is not finite, validates, and has each epoch recorded.

    Args:
        folder: Where the run is kept.
        evaluator: Gives the `score` by which the best weights are chosen.
        val_interval: Epochs between validations. The last epoch is always validated.
    """

    def __init__(self, *, folder: RunFolder, evaluator: SupervisedEvaluator, val_interval: int = 1) -> None:
        self.folder, self.evaluator, self.val_interval = folder, evaluator, val_interval

    def attach(self, trainer: SupervisedTrainer) -> None:
        trainer.add_event_handler(Events.STARTED, self.start)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self.finish_step)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self.finish_epoch)
        trainer.add_event_handler(Events.COMPLETED, self.finish)
        trainer.add_event_handler(Events.EXCEPTION_RAISED, self.abandon)

    def abandon(self, trainer: SupervisedTrainer, error: BaseException) -> None:
        with self.folder.lock:
            raise error

    def start(self, trainer: SupervisedTrainer) -> None:
        self.folder.resume(trainer)
        state = trainer.state
        self.losses: list[torch.Tensor] = []
        self.bar = tqdm(
            desc="Training",
            total=state.max_epochs * state.epoch_length,
            initial=state.iteration,
            disable=state.rank > 0,
        )

    def finish_step(self, trainer: SupervisedTrainer) -> None:
        self.losses.append(trainer.state.output["loss"].detach())
        if trainer.state.iteration % STEPS_BETWEEN_CHECKS == 0:
            self.bar.set_postfix(epoch=trainer.state.epoch, loss=self._mean_loss(trainer), refresh=False)
        self.bar.update()

    def finish_epoch(self, trainer: SupervisedTrainer) -> None:
        state = trainer.state
        row = {"epoch": state.epoch, "loss": self._mean_loss(trainer), "lr": trainer.optimizer.param_groups[0]["lr"]}
        self.losses.clear()
        loss: Any = trainer.loss_function
        if isinstance(loss, DWCLoss):
            row |= {f"weight_{name}": weight for name, weight in loss.weights.items()}
        if state.epoch % self.val_interval == 0 or state.epoch == state.max_epochs:
            self.evaluator.run(state.epoch)
            row |= {name: value for name, value in self.evaluator.state.metrics.items() if isinstance(value, float)}
        if state.rank == 0:
            self.folder.record(trainer, row)

    def finish(self, trainer: SupervisedTrainer) -> None:
        self.bar.close()
        self.folder.lock.close()
        if trainer.state.rank == 0:
            print(f"Best validation Dice {self.folder.best_score:.4f}. Weights: {self.folder.weights}")

    def _mean_loss(self, trainer: SupervisedTrainer) -> float:
        loss = torch.stack(self.losses).mean().item()
        if not math.isfinite(loss) or not all(p.isfinite().all() for p in trainer.network.parameters()):
            self.bar.close()
            raise UserError(
                f"The loss stopped being a number in epoch {trainer.state.epoch}; {self.folder.path} keeps the last "
                "good weights, if an epoch finished. Train into a new folder with a lower --learning_rate."
            )
        return loss
