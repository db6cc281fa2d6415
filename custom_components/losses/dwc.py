"""DynamicWeightCompose."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import distributed, nn

from custom_components.errors import UserError
from custom_components.losses.terms import BoundaryTerm, Comparison, CrossEntropyTerm, DiceTerm, FocalTerm, RankingTerm

Term = Callable[[Comparison], torch.Tensor]

PAPER_SCHEDULE: Sequence[Mapping[str, Any]] = (
    {"below": 0.8, "weights": {"dice": 0.45, "cross_entropy": 0.25, "boundary": 0.1, "focal": 0.2, "ranking": 0.1}},
    {"below": 0.6, "weights": {"dice": 0.4, "focal": 0.25}},
    {"below": 0.5, "weights": {"dice": 0.3, "boundary": 0.2}},
    {"below": 0.4, "weights": {"dice": 0.2, "cross_entropy": 0.2, "boundary": 0.3, "focal": 0.3}},
)


class DWCLoss(nn.Module):
    """A weighted sum of terms whose weights move from regions to boundaries as training goes on.

    All weights start at 1. A stage begins, for good, when the running mean of the terms' plain sum falls below its
    threshold. The plain sum is used so that a change of weights cannot itself set off the next stage.

    Args:
        terms: Names to terms. By default the paper's five, with the paper's schedule.
        schedule: Stages of `{"below": threshold, "weights": {name: weight}}`. Unnamed weights stay as they were.
        class_weights: How much a voxel of each class counts in the cross-entropy and focal terms.
        momentum: How slowly the running mean moves.
    """

    stage: torch.Tensor
    running_total: torch.Tensor
    table: torch.Tensor
    thresholds: torch.Tensor

    def __init__(
        self,
        *,
        terms: Mapping[str, Term] | None = None,
        schedule: Sequence[Mapping[str, Any]] | None = None,
        class_weights: Sequence[float] = (),
        momentum: float = 0.98,
    ) -> None:
        super().__init__()
        if schedule is None:
            schedule = () if terms else PAPER_SCHEDULE
        self.terms: Mapping[str, Term] = terms or {
            "dice": DiceTerm(),
            "cross_entropy": CrossEntropyTerm(),
            "boundary": BoundaryTerm(),
            "focal": FocalTerm(),
            "ranking": RankingTerm(),
        }
        self.class_weights, self.momentum = class_weights, momentum
        stages = [dict.fromkeys(self.terms, 1.0)]
        for step in schedule:
            if unknown := step["weights"].keys() - self.terms.keys():
                raise UserError(f"The loss schedule weighs {sorted(unknown)}, but the terms are {list(self.terms)}.")
            stages.append(stages[-1] | step["weights"])
        self.register_buffer("table", torch.tensor([list(stage.values()) for stage in stages]), persistent=False)
        self.register_buffer("thresholds", torch.tensor([step["below"] for step in schedule]), persistent=False)
        self.register_buffer("stage", torch.tensor(0))
        self.register_buffer("running_total", torch.tensor(torch.nan))

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.terms, self.table[self.stage].tolist(), strict=True))

    def forward(self, logits: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        """The loss of (batch, class, *space) logits against a (batch, 1, *space) label map."""
        pair = Comparison(logits, label, self.class_weights)
        values = torch.stack([term(pair) for term in self.terms.values()])
        loss = values @ self.to(values.device).table[self.stage[None]][0]  # a scalar index would make a GPU wait
        if self.training and torch.is_grad_enabled() and len(self.thresholds):
            self._advance(values.detach().sum())
        return loss

    def _advance(self, total: torch.Tensor) -> None:
        if distributed.is_initialized():
            distributed.all_reduce(total)
            total /= distributed.get_world_size()
        moved = total.lerp(self.running_total, self.momentum)
        self.running_total = torch.where(self.running_total.isnan(), total, moved)
        self.stage = self.stage.maximum((self.running_total < self.thresholds).sum())
