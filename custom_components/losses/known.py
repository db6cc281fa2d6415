"""Lets a stock loss learn from labels that leave some voxels open."""

from collections.abc import Callable

import torch
from torch import nn

from custom_components.losses.dwc import DWCLoss

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def on_known_voxels(loss: Loss) -> nn.Module:
    """DWCLoss reads the open values itself. Any other loss is given the voxels whose class is known."""
    return loss if isinstance(loss, DWCLoss) else KnownVoxels(loss)


class KnownVoxels(nn.Module):
    """Passes a minibatch on as it is if every voxel has a class, and otherwise its known voxels as one sample."""

    def __init__(self, loss: Loss) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, logits: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        classes, known = logits.shape[1], label[:, 0] < logits.shape[1]
        if not known.any():
            return logits.sum() * 0
        if not known.all():
            in_a_row = (int(known.sum()), *[1] * (logits.ndim - 3))
            logits = logits.movedim(1, 0)[:, known].view(1, classes, *in_a_row)
            label = label[:, 0][known].view(1, 1, *in_a_row)
        label = label.long()
        if isinstance(self.loss, nn.CrossEntropyLoss):
            label = label[:, 0]
        elif self._needs_one_hot():
            label = torch.zeros_like(logits).scatter_(1, label, 1)
        return self.loss(logits, label).mean()

    def _needs_one_hot(self) -> bool:
        """MONAI's compound losses convert the label either themselves or in their parts."""
        converts = [part.to_onehot_y for part in self.modules() if hasattr(part, "to_onehot_y")]
        return not any(converts) if converts else isinstance(self.loss, nn.BCEWithLogitsLoss)
