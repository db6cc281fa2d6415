"""The joint student's loss."""

import torch
from torch import nn

from custom_components.errors import UserError


class JointLoss(nn.Module):
    """`λ loss(labelled) + (1 - λ) loss(pseudo-labelled)`, for batches that begin with their labelled samples.

    Args:
        loss: The loss of either part.
        labelled: How many samples of a batch are labelled. With none, or all, there is one part.
        labelled_weight: λ.
    """

    def __init__(self, loss: nn.Module, *, labelled: int, labelled_weight: float) -> None:
        super().__init__()
        if not 0 <= labelled_weight <= 1:
            raise UserError(f"labelled_weight is {labelled_weight}; give a value from 0 to 1.")
        self.loss, self.labelled, self.labelled_weight = loss, labelled, labelled_weight

    def forward(self, logits: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        if not 0 < self.labelled < len(logits):
            return self.loss(logits, label)
        sizes = [self.labelled, len(logits) - self.labelled]
        labelled, pseudo = map(self.loss, logits.split(sizes), label.split(sizes))
        return self.labelled_weight * labelled + (1 - self.labelled_weight) * pseudo
