"""The learning rate's schedule, which is a stock LrScheduleHandler: the bundle's own, or one that a user adds."""

from typing import Any

from ignite.engine import Events
from monai.engines import SupervisedTrainer
from monai.handlers import LrScheduleHandler
from monai.optimizers import WarmupCosineSchedule


class UnlessReplaced:
    """Attaches the bundle's schedule, and takes it off again if the trainer has another, which it would override."""

    def __init__(self, *, handler: LrScheduleHandler) -> None:
        self.handler = handler

    def attach(self, trainer: SupervisedTrainer) -> None:
        self.handler.attach(trainer)
        trainer.add_event_handler(Events.STARTED, self.give_way)

    def give_way(self, trainer: SupervisedTrainer) -> None:
        handlers = _schedule_handlers(trainer)
        if self.handler not in handlers or len(handlers) == 1:
            return
        trainer.remove_event_handler(self.handler, handlers[self.handler])
        # Making a scheduler sets the rate, and some build on the rate that they find. So the others start afresh.
        for group in trainer.optimizer.param_groups:
            group["lr"] = group.get("initial_lr", group["lr"])
        for scheduler in schedulers(trainer):
            if hasattr(scheduler, "base_lrs"):
                scheduler.last_epoch = -1
                scheduler._initial_step()


def schedulers(trainer: SupervisedTrainer) -> list[Any]:
    return [handler.lr_scheduler for handler in _schedule_handlers(trainer)]


def schedule_states(trainer: SupervisedTrainer) -> list[dict[str, Any]]:
    return [scheduler.state_dict() for scheduler in schedulers(trainer)]


def resume_schedules(trainer: SupervisedTrainer, states: list[dict[str, Any]]) -> None:
    for place, scheduler in enumerate(schedulers(trainer)):
        if not isinstance(scheduler, WarmupCosineSchedule):
            scheduler.load_state_dict(states[place] if states[place:] else {})
            continue
        # It follows from the step alone, and so stretches over a run that has been given more epochs.
        scheduler.last_epoch = states[place]["last_epoch"] if states[place:] else trainer.state.iteration
        for group, rate in zip(trainer.optimizer.param_groups, scheduler.get_lr(), strict=True):
            group["lr"] = rate


def _schedule_handlers(trainer: SupervisedTrainer) -> dict[LrScheduleHandler, Events]:
    """Ignite has no public list of an engine's handlers."""
    events = (Events.ITERATION_COMPLETED, Events.EPOCH_COMPLETED)
    attached = ((handler, event) for event in events for handler, *_ in trainer._event_handlers[event])
    return {handler: event for handler, event in attached if isinstance(handler, LrScheduleHandler)}
