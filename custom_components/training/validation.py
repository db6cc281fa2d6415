"""Validation: the whole inference path on held-out cases, scored on their own grids."""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
from ignite.metrics import Metric
from monai.data import Dataset
from monai.engines import SupervisedEvaluator
from monai.inferers import Inferer
from torch.utils.data import DataLoader

from custom_components.evaluation.scores import score_case
from custom_components.labels import Modality
from custom_components.transforms.base import Item


class ValidationDice(Metric):
    """Mean Dice over classes and cases. Labelled and pseudo-labelled cases count for half each."""

    required_output_keys = None

    def __init__(self, postprocessing: Callable[[Item], Item], modality: Modality) -> None:
        self.postprocessing, self.modality = postprocessing, modality
        super().__init__()

    def reset(self) -> None:
        self.scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def iteration_completed(self, engine: Any) -> None:
        self.update({**engine.state.batch, "pred": engine.state.output["pred"][0]})

    def update(self, output: Item) -> None:
        mask = self.postprocessing(output)["pred"]
        for name, value in score_case(mask, output["label"], self.modality).items():
            if name.startswith("dice") and value is not None:
                self.scores["pool" if output.get("pseudo") else "val"][name].append(value)

    def compute(self) -> dict[str, float]:
        means = {
            part: {f"{part}_{name}": fmean(values) for name, values in classes.items()}
            for part, classes in self.scores.items()
        }
        overall = fmean([fmean(part.values()) for part in means.values()] or [0.0])
        return {"score": overall} | {name: value for part in means.values() for name, value in part.items()}


def validation_evaluator(
    *,
    device: torch.device | str,
    dataset: Dataset,
    network: torch.nn.Module,
    inferer: Inferer,
    postprocessing: Callable[[Item], Item],
    modality: Modality,
) -> SupervisedEvaluator:
    """MONAI's evaluator over cases of any size, one at a time."""
    evaluator = SupervisedEvaluator(
        device=torch.device(device),
        val_data_loader=DataLoader(dataset, batch_size=None, collate_fn=dict),
        network=network,
        inferer=inferer,
        prepare_batch=lambda item, *_: (item["image"][None], None),
        decollate=False,
    )
    ValidationDice(postprocessing, modality).attach(evaluator, "validation")
    return evaluator
