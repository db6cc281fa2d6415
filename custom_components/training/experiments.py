"""Jobs that are made of several runs. Each run resumes, so the same command resumes the job."""

import gc
import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from monai.bundle import ConfigParser, run

from custom_components.errors import UserError, checked_count
from custom_components.io.tables import write_table
from custom_components.storage.owned_folder import OwnedFolder
from custom_components.workflows.frames import running_workflow
from custom_components.workflows.ranks import join_ranks

# `finalize` would part the ranks after the first stage.
_NOT_FOR_STAGES = {"_meta_", "_workflow_", "run", "training", "finalize", "noisy_student", "rounds", "fine_tune"}


def _run(job: str, files: Sequence[Path], options: Mapping[str, Any]) -> None:
    run(job, config_file=[str(file) for file in files], **options)
    gc.collect()  # an engine and its cached data refer to each other


def _best_epoch(folder: Path) -> dict[str, Any]:
    history = torch.load(folder / "checkpoint.pt", map_location="cpu", weights_only=True)["history"]
    best = max(reversed([row for row in history if "score" in row]), key=lambda row: row["score"])
    return {name: value for name, value in best.items() if name.startswith(("epoch", "score", "val_", "pool_"))}


def noisy_student_rounds(*, rounds: int, output_dir: str | Path, fine_tune: Mapping[str, Any]) -> None:
    """Train a student, fine-tune it on the labels to make the next teacher, relabel, and repeat.

    Writes each stage's run to `round_N/`, their scores to `rounds.csv`, and the last student to `model.pt`.

    Args:
        rounds: How many students to train.
        fine_tune: The options in which fine-tuning differs from the student's training.
    """
    workflow, folder = running_workflow(), Path(output_dir)
    if workflow is None:
        raise UserError("The rounds run their own config again, so start them with `monai.bundle run`.")
    files = [workflow.config_root_path / "train.json"]
    defaults = ConfigParser.load_config_file(files[0])
    config = {name: value for name, value in workflow.parser.get().items() if name not in _NOT_FOR_STAGES}
    options = {name: value for name, value in config.items() if defaults.get(name, value) != value}
    rows: list[dict[str, Any]] = []
    with join_ranks() as ranks, ExitStack() as stack:
        owned = OwnedFolder(folder, "rounds")
        if ranks.rank == 0:
            stack.enter_context(owned.locked())
            owned.claim(["model.pt", "rounds.csv"], from_first_release=(folder / "round_1/student").is_dir())
        if added := {name: value for name, value in config.items() if name not in defaults}:  # only a file can add ids
            files.append(Path(stack.enter_context(tempfile.TemporaryDirectory()), "overlay.json"))
            files[-1].write_text(json.dumps(added, default=str))

        def stage(number: int, name: str, **changes: Any) -> Path:
            path = folder / f"round_{number}" / name
            _run("training", files, options | {"output_dir": path} | changes)
            ranks.wait_for_all()
            rows.append({"round": number, "stage": name, "weights": str(path / "model.pt")} | _best_epoch(path))
            if ranks.rank == 0:
                with owned.writing() as staging:
                    write_table(rows, staging / "rounds.csv")
                    if name == "student":
                        shutil.copyfile(path / "model.pt", staging / "model.pt")
            return path / "model.pt"

        for number in range(1, checked_count("rounds", rounds) + 1):
            student = stage(number, "student")
            if number < rounds:
                options["teacher"] = stage(number, "teacher", weights=student, unlabelled_dir=None, **fine_tune)
                if options.get("weights"):  # a student that did not start from scratch goes on from the latest
                    options["weights"] = options["teacher"]


def compare_variants(
    *,
    bundle_root: str | Path,
    variants: Mapping[str, Mapping[str, Any]],
    training: Mapping[str, Any],
    test_dir: Any,
    output_dir: str | Path,
) -> None:
    """Train and evaluate each variant, then write the table, box plots and paired tests against the first.

    Args:
        variants: By name: `overlays`, files under the bundle's configs for both jobs, and `training`, options.
        training: The options of every variant's training: its data and its budget.
    """
    from custom_components.evaluation.comparison import write_comparison

    if not test_dir:
        raise UserError("Nothing to compare on; give --test_dir one or more manifests.")
    configs, tables = Path(bundle_root, "configs"), {}
    for name, variant in variants.items():
        folder, overlays = Path(output_dir, name), [configs / file for file in variant.get("overlays", ())]
        options = {**training, **variant.get("training", {}), "output_dir": folder / "training"}
        _run("training", [configs / "train.json", *overlays], options)
        options = {
            "dataset_dir": test_dir,
            "weights": folder / "training/model.pt",
            "output_dir": folder / "evaluation",
        }
        _run("evaluation", [configs / "evaluate.json", *overlays], options)
        tables[name] = folder / "evaluation/results.csv"
    print(f"Comparison: {write_comparison(tables, output_dir)}")
