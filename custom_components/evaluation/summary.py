"""Summarise an evaluation per data set: a table, a page and plots."""

from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from custom_components.evaluation import markdown, plots
from custom_components.evaluation.cases import SCORE_COLUMNS, CaseSet, Row, split_into_sets
from custom_components.evaluation.figures import AGREEMENT, FIGURE_COLUMNS, Figure, figures_of
from custom_components.evaluation.hole_verdicts import REFERENCE
from custom_components.evaluation.statistics import roc_curve
from custom_components.io.tables import write_table
from custom_components.labels import Modality

POOLED = "all sets"

_PICTURES = {"box_plots.png": "Scores per case", "bland_altman.png": "Agreement", "roc.png": "ROC"}
_METHOD = (
    "A refusal scores 0 in Dice, IoU and Rand. `missing` counts the cases that have a reference but gave no value: "
    "they are not among the `n`. Intervals are exact for shares, and otherwise bootstrapped, by patient where known."
)


def write_summary(rows: Iterable[Row], modality: Modality, output_dir: Path | str) -> list[dict[str, Any]]:
    """Write summary.csv, summary.md and the plots that the data allow. docs/evaluation.md describes them.

    Args:
        rows: One per case: its results.csv row with `set` and the manifest's other columns, merged with
            `score_case`'s columns where it has a label. Numbers may be text.
        modality: Chooses the clinical figures.
        output_dir: An empty folder.

    Returns:
        The rows of summary.csv.
    """
    output_dir = Path(output_dir)
    sets = split_into_sets(rows)
    for cases in sets:
        _warn_of_unread_references(cases)
    pooled = [CaseSet(POOLED, [row for cases in sets for row in cases.rows])] if len(sets) > 1 else []
    figures = [(cases, figures_of(cases, modality)) for cases in sets + pooled]
    table = [{"set": cases.name, **figure.columns()} for cases, own in figures for figure in own]
    write_table(table, output_dir / "summary.csv", columns=("set", *FIGURE_COLUMNS))

    _write_plots(sets, modality, output_dir)

    blocks = ["# Evaluation", _METHOD]
    for cases, own in figures:
        blocks += [f"## {markdown.escape(cases.name)} (n = {len(cases.rows)})", _markdown_table(own)]
    blocks += [f"## {title}\n\n![{title}]({name})" for name, title in _PICTURES.items() if (output_dir / name).exists()]
    markdown.write_blocks(blocks, output_dir / "summary.md")
    return table


def _warn_of_unread_references(cases: CaseSet) -> None:
    for column in ("glaucoma", REFERENCE):
        cases.warn_of_unread(column, cases.flags(column), "1, 0, yes or no")
    cases.warn_of_unread("clinical_size_um", cases.numbers("clinical_size_um"), "a plain number")


def _markdown_table(figures: list[Figure]) -> str:
    rows = [
        (figure.measure, figure.statistic, markdown.with_interval(*astuple(figure.estimate)), figure.n, figure.missing)
        for figure in figures
    ]
    return markdown.table(("measure", "statistic", "value (95% interval)", "n", "missing"), rows)


def _write_plots(sets: list[CaseSet], modality: Modality, output_dir: Path) -> None:
    panels = {}
    for column in SCORE_COLUMNS:
        if column.startswith(("dice_", "hd95_", "vcdr_")) and (boxes := _complete(sets, column, column, at_least=1)):
            panels[column] = {name: values for name, (values, _) in boxes.items()}
    if panels:
        plots.write_box_plots(panels, output_dir / "box_plots.png")

    agreement = AGREEMENT[modality]
    if pairs := _complete(sets, agreement.measured, agreement.reference, at_least=2):
        plots.write_bland_altman(pairs, agreement.title, output_dir / "bland_altman.png")

    diagnosed = _complete(sets, "vcdr", "glaucoma", at_least=2)
    if curves := {name: pair for name, pair in diagnosed.items() if np.ptp(pair[1])}:
        plots.write_roc_curves(curves, output_dir / "roc.png")
        points = [
            {"set": name, "vcdr_at_least": threshold, "sensitivity": round(found, 6), "specificity": round(spared, 6)}
            for name, pair in curves.items()
            for threshold, found, spared in zip(*roc_curve(*pair), strict=True)
        ]
        write_table(points, output_dir / "roc.csv")


def _complete(sets: list[CaseSet], first: str, second: str, *, at_least: int) -> dict[str, plots.Pair]:
    """Two columns of each set that has enough cases with both."""
    pairs = {}
    for cases in sets:
        left = cases.numbers(first)
        right = cases.flags(second) if second == "glaucoma" else cases.numbers(second)
        both = np.isfinite(left) & np.isfinite(right)
        if both.sum() >= at_least:
            pairs[cases.name] = (left[both], right[both])
    return pairs
