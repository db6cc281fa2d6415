"""The learning rate's schedule, which is a stock LrScheduleHandler: the bundle's own, or one that a user adds."""

from typing import Any

from ignite.engine import Events
from monai.engines import SupervisedTrainer
from monai.handlers import LrScheduleHandler, ValidationHandler
from monai.optimizers import WarmupCosineSchedule

from custom_components.workflows.handlers import handlers_of


class UnlessReplaced:
    """Attaches the bundle's schedule, unless the run has another, which it would override."""

    def __init__(self, *, handler: LrScheduleHandler) -> None:
        self.handler = handler
        # Making a scheduler sets the rate, and one that is made later may build on the rate that it finds.
        for group in handler.lr_scheduler.optimizer.param_groups:
            group["lr"] = group.get("initial_lr", group["lr"])

    def attach(self, trainer: SupervisedTrainer) -> None:
        trainer.add_event_handler(Events.STARTED, self.start)

    def start(self, trainer: SupervisedTrainer) -> None:
        if not schedulers(trainer):
            self.handler.attach(trainer)
        for scheduler in schedulers(trainer):
            _set_rates(scheduler, scheduler.get_last_lr())


def schedulers(trainer: SupervisedTrainer) -> list[Any]:
    """Also those that step on the validation's evaluator, as ReduceLROnPlateau often does."""
    engines = [trainer, *(validation.validator for validation in handlers_of(trainer, ValidationHandler))]
    return [handler.lr_scheduler for engine in engines for handler in handlers_of(engine, LrScheduleHandler)]


def can_stretch(scheduler: Any) -> bool:
    """Whether its rate follows from the step alone, so that it fits a run that has been given more epochs."""
    return isinstance(scheduler, WarmupCosineSchedule)


def resume_schedules(trainer: SupervisedTrainer, states: list[dict[str, Any]] | None) -> None:
    """Version 0.1 saved no states, and its one schedule went by the step."""
    for scheduler, state in zip(schedulers(trainer), states or [{"last_epoch": trainer.state.iteration}], strict=False):
        if can_stretch(scheduler):
            scheduler.last_epoch = state["last_epoch"]
            _set_rates(scheduler, scheduler.get_lr())
        else:
            scheduler.load_state_dict(state)


def _set_rates(scheduler: Any, rates: list[float]) -> None:
    for group, rate in zip(scheduler.optimizer.param_groups, rates, strict=True):
        group["lr"] = rate
