"""The joint student's loss."""

import torch
from torch import nn

from custom_components.errors import checked_share
from custom_components.losses.known import on_known_voxels


class JointLoss(nn.Module):
    """`λ loss(labelled) + (1 - λ) loss(pseudo-labelled)`, for minibatches that begin with their labelled samples.

    Args:
        loss: The loss of either part.
        labelled: How many samples of a minibatch are labelled. With none, or all, there is one part.
        labelled_weight: λ.
    """

    def __init__(self, loss: nn.Module, *, labelled: int, labelled_weight: float) -> None:
        super().__init__()
        self.loss, self.labelled = on_known_voxels(loss), labelled
        self.labelled_weight = checked_share("labelled_weight", labelled_weight)

    def forward(self, logits: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        if not 0 < self.labelled < len(logits):
            return self.loss(logits, label)
        sizes = [self.labelled, len(logits) - self.labelled]
        labelled, pseudo = map(self.loss, logits.split(sizes), label.split(sizes))
        return self.labelled_weight * labelled + (1 - self.labelled_weight) * pseudo
