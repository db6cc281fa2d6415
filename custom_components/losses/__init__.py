"""Losses over logits and label maps that may leave voxels open."""

from custom_components.losses.dwc import DWCLoss
from custom_components.losses.joint import JointLoss
from custom_components.losses.known import on_known_voxels
from custom_components.losses.terms import BoundaryTerm, Comparison, CrossEntropyTerm, DiceTerm, FocalTerm, RankingTerm

__all__ = [
    "BoundaryTerm",
    "Comparison",
    "CrossEntropyTerm",
    "DWCLoss",
    "DiceTerm",
    "FocalTerm",
    "JointLoss",
    "RankingTerm",
    "on_known_voxels",
]
