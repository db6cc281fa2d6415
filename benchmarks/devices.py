"""Every bundle on the best device, against the CPU."""

import csv
from collections.abc import Iterator
from pathlib import Path

from monai.bundle import run

from benchmarks.inputs import new_folder, photographs, scans
from benchmarks.timing import DEVICE, Row
from custom_components.workflows.bundles import bundles_folder, run_bundle


def column_means(path: Path, prefix: str) -> dict[str, float]:
    with path.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    columns = {name: [float(row[name]) for row in rows if row[name]] for name in rows[0] if name.startswith(prefix)}
    return {name: sum(values) / len(values) for name, values in columns.items() if values}


def devices() -> Iterator[Row]:
    for bundle in ("oct_srdi", "oct_defn", "fundus_teacher", "fundus_student"):
        root, results = bundles_folder() / bundle, []
        data = scans(9, number=2) if bundle.startswith("oct") else photographs(16)
        for device in (str(DEVICE), "cpu"):
            trained, scored, options = new_folder(), new_folder(), {"dataset_dir": data, "device": device}
            brief = {"epochs": 1, "steps_per_epoch": 3, "weights": root / "models/model.pt", "num_workers": 0}
            run("training", config_file=str(root / "configs/train.json"), output_dir=trained, **options, **brief)
            run_bundle(bundle, "evaluation", output_dir=scored, **options)
            results.append(column_means(trained / "history.csv", "loss") | column_means(scored / "results.csv", "dice"))
        ours, on_cpu = results
        for name, value in ours.items():
            yield Row(f"{bundle}, {name}, {DEVICE} against CPU", f"{value:.4f}", f"{on_cpu[name]:.4f}")
