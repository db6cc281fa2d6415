"""Paired tests of whether one run is better than another on the same cases."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from custom_components.evaluation import statistics
from custom_components.evaluation.cases import CaseSet, higher_is_better
from custom_components.evaluation.hole_verdicts import hole_verdicts
from custom_components.evaluation.runs import CASE_MEASURES, read_runs

WILCOXON = "Wilcoxon, one-tailed"
MCNEMAR = "McNemar, exact, two-tailed"


@dataclass(frozen=True)
class PairedTest:
    """The first run against the second, on one measure.

    Attributes:
        n: The pairs tested, ties included.
        first_mean: Like `second_mean` and the difference, over the cases where both runs have a value.
        difference: First minus second, with its 95% interval in `ci_low` and `ci_high`.
        wins: The cases where the first run is better or, for finding holes, where it alone found a hole.
        p_value: Small if the first run is better or, for finding holes, if the runs differ.
    """

    measure: str
    test: str
    n: int
    first_mean: float
    second_mean: float
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    wins: int
    losses: int
    p_value: float


def compare_runs(first: Path | str, second: Path | str) -> list[dict[str, Any]]:
    """Test whether the first run's per-case CSV is better than the second's.

    Returns:
        One row per data set and measure: `set` and the fields of PairedTest.
    """
    sets = read_runs({"first": first, "second": second})
    return [{"set": name, **asdict(test)} for name, runs in sets.items() for test in paired_tests(*runs.values())]


def paired_tests(first: CaseSet, second: CaseSet) -> Iterator[PairedTest]:
    """Test every measure that both runs have. Their rows must be the same cases in the same order."""
    from scipy.stats import binomtest

    patients = first.patients
    for measure in CASE_MEASURES:
        ours, theirs = first.numbers(measure), second.numbers(measure)
        if np.isfinite(ours - theirs).any():
            gains = _gains(ours, theirs) if higher_is_better(measure) else _gains(-ours, -theirs)
            yield _result(measure, WILCOXON, ours, theirs, patients, gains, wilcoxon_p(gains))

    verdicts = hole_verdicts(first), hole_verdicts(second)
    for measure in ("hole_found", "hole_found_or_possible"):
        ours, theirs = (run[measure].astype(float) for run in verdicts)
        if ours.any() or theirs.any():
            # Whether finding a hole is good depends on the set, so this test has no direction.
            gains = ours - theirs
            p_value = binomtest(int((gains > 0).sum()), int(np.count_nonzero(gains))).pvalue if gains.any() else 1.0
            yield _result(measure, MCNEMAR, ours, theirs, patients, gains, float(p_value))


def wilcoxon_p(gains: np.ndarray) -> float:
    """The one-tailed p-value that paired differences tend to be positive. Zeros are dropped."""
    from scipy.stats import wilcoxon

    return float(wilcoxon(gains[gains != 0], alternative="greater").pvalue) if gains.any() else 1.0


def holm(p_values: list[float]) -> list[float]:
    """Holm's correction for testing several hypotheses at once."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _gains(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Ours minus theirs. A run that alone has no value loses by the widest margin, so refusing never helps it."""
    # Rounding keeps equal differences tied despite floating point.
    gains = np.round(ours - theirs, 9)
    widest = np.nanmax(np.abs(gains)) + 1
    gains[np.isnan(theirs)], gains[np.isnan(ours)] = widest, -widest
    return gains[np.isfinite(ours) | np.isfinite(theirs)]


def _result(
    measure: str,
    test: str,
    ours: np.ndarray,
    theirs: np.ndarray,
    patients: np.ndarray,
    gains: np.ndarray,
    p_value: float,
) -> PairedTest:
    both = np.isfinite(ours - theirs)
    difference = statistics.bootstrap(statistics.mean, (ours - theirs)[both], groups=patients[both]).rounded()
    return PairedTest(
        measure=measure,
        test=test,
        n=len(gains),
        first_mean=round(float(ours[both].mean()), 6),
        second_mean=round(float(theirs[both].mean()), 6),
        difference=difference.value,
        ci_low=difference.low,
        ci_high=difference.high,
        wins=int((gains > 0).sum()),
        losses=int((gains < 0).sum()),
        p_value=p_value,
    )
