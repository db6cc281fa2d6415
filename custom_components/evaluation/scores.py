"""Score one predicted mask against its label, class by class. docs/evaluation.md defines each column."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from custom_components.errors import UserError
from custom_components.evaluation.metrics import (
    DISTANCE_METRICS,
    OVERLAP_METRICS,
    overlap,
    surface_distances,
)
from custom_components.io.records import Spacing
from custom_components.labels import CUP, EDEMA, HOLE, IGNORE, NOT_EDEMA, RETINA, RIM, UNDIVIDED, Modality
from custom_components.measure.disc import measure_disc
from custom_components.measure.regions import bounding_box


@dataclass(frozen=True)
class ScoredClass:
    """A structure that gets its own scores.

    Attributes:
        drawn_as: The label values that show someone drew this structure.
        contains: The values of the structures within it.
        open_in: The label value that leaves it undecided, besides IGNORE.
    """

    name: str
    drawn_as: tuple[int, ...]
    contains: tuple[int, ...] = ()
    open_in: int = IGNORE


SCORED_CLASSES: dict[Modality, tuple[ScoredClass, ...]] = {
    "fundus": (
        ScoredClass("disc", (RIM, UNDIVIDED), contains=(CUP,)),
        ScoredClass("cup", (CUP,), open_in=UNDIVIDED),
    ),
    "oct": (
        ScoredClass("retina", (RETINA, UNDIVIDED), contains=(EDEMA,), open_in=NOT_EDEMA),
        ScoredClass("edema", (EDEMA,), open_in=UNDIVIDED),
        ScoredClass("hole", (HOLE,), open_in=NOT_EDEMA),
    ),
}


def score_column(metric: str, class_name: str, unit: str = "") -> str:
    """The name of a score's column, such as `dice_disc` or `hd95_retina_mm`."""
    return f"{metric}_{class_name}_{unit}" if metric in DISTANCE_METRICS else f"{metric}_{class_name}"


def score_case(
    prediction: np.ndarray | None, label: np.ndarray, modality: Modality, *, spacing: Spacing | None = None
) -> dict[str, Any]:
    """Return one case's scores. None is not measured.

    Args:
        prediction: The mask on the label's grid, or None for a refusal, which scores as an empty mask.
        label: (row, column) or (B-scan, depth, width). May hold IGNORE, UNDIVIDED and NOT_EDEMA.
        modality: Chooses the classes.
        spacing: Distances go in `_mm` columns if it gives every axis longer than one voxel, else in `_px` columns.

    Raises:
        UserError: The two grids differ.
    """
    predicted = np.zeros(label.shape, np.uint8) if prediction is None else prediction
    if predicted.shape != label.shape:
        raise UserError(f"the label is {label.shape} but the mask is {predicted.shape}: draw it on the input's grid")
    if label.ndim == 3 and len(label) == 1:
        predicted, label = predicted[0], label[0]
    step = _step_mm(spacing, label.ndim)
    unit = "px" if step is None else "mm"
    labelled = label != IGNORE
    box = bounding_box(labelled, margin=1) or ()

    columns: dict[str, Any] = {}
    for scored in SCORED_CLASSES[modality]:
        scores = _score_class(predicted[box], label[box], labelled[box], scored, step)
        for metric in (*OVERLAP_METRICS, *DISTANCE_METRICS):
            columns[score_column(metric, scored.name, unit)] = round(scores[metric], 6) if metric in scores else None
        columns[f"voxels_{scored.name}"] = scores.get("voxels")
        # A refusal invents nothing, but earns no credit for that.
        columns[f"invented_{scored.name}"] = None if prediction is None else scores.get("invented")
    if modality == "fundus":
        expected, found = _vcdr(label), _vcdr(predicted)
        columns["label_vcdr"] = expected
        columns["vcdr_error"] = None if expected is None or found is None else round(abs(found - expected), 4)
    return columns


def _score_class(
    prediction: np.ndarray, label: np.ndarray, labelled: np.ndarray, scored: ScoredClass, step: list[float] | None
) -> dict[str, Any]:
    known = labelled & (label != scored.open_in)
    total = int(np.count_nonzero(known))
    drawn = _is_any(label, scored.drawn_as)
    never_drawn = total < np.count_nonzero(labelled) and not drawn.any()
    if never_drawn or not total:
        return {}
    reference = _is_any(label, scored.contains) | drawn if scored.contains else drawn
    predicted = _is_any(prediction, scored.drawn_as + scored.contains) & known
    if not reference.any():
        return {"invented": "yes" if predicted.any() else "no"}
    distances = surface_distances(predicted, reference, spacing=step, known=known if total < known.size else None)
    voxels = int(np.count_nonzero(predicted) + np.count_nonzero(reference))
    return overlap(predicted, reference, total=total) | distances | {"voxels": voxels}


def _is_any(mask: np.ndarray, values: tuple[int, ...]) -> np.ndarray:
    """As np.isin, which is many times slower for so few values."""
    return reduce(np.logical_or, (mask == value for value in values))


def _step_mm(spacing: Spacing | None, dimensions: int) -> list[float] | None:
    if spacing is None:
        return None
    steps = (spacing.between_um, spacing.axial_um, spacing.lateral_um)[-dimensions:]
    known = [step / 1000 for step in steps if step is not None]
    return known if len(known) == dimensions else None


def _vcdr(mask: np.ndarray) -> float | None:
    return measure_disc(mask).columns["vcdr"] if (mask == CUP).any() else None
