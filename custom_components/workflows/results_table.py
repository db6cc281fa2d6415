"""results.csv and the pages made from it, at the end of a batch."""

import logging
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from custom_components import __version__
from custom_components.errors import UserError
from custom_components.io.records import Case
from custom_components.io.tables import write_table
from custom_components.workflows.writers import Row, Writer

_WHEN_NEEDED = ("series", "first_file", "set")
_LEADING = ("status", "reason", "patient", "eye")
_TRAILING = ("uncertainty", "mask", "mask_source", "eye_source", "version", "weights_sha256")

logger = logging.getLogger(__name__)


class UnreadInputs(UserError):
    """Some inputs could not be processed. The batch is complete all the same, and results.csv has their rows."""


def write_results(
    records: Iterable[tuple[Case, str, dict[str, Any]]], writer: Writer, folder: Path, *, fresh: int, with_summary: bool
) -> None:
    """Write the batch's files and log its summary.

    Args:
        records: Each case, the name of its set, and its record in the journal.
        fresh: How many of the cases this run worked on.

    Raises:
        UnreadInputs: After everything is written.
    """
    cases, rows, sectors, unread = [], [], [], []
    for case, set_name, record in records:
        who = {"input": case.name} | {key: cell for key, cell in (("series", case.series), ("set", set_name)) if cell}
        own = {sys.intern(column): cell for column, cell in record["row"].items()}
        row = who | {"patient": case.patient, "eye": case.eye, "version": __version__} | own
        if case.first_file:
            row["first_file"] = case.first_file
        cases.append(case)
        rows.append(row)
        sectors += [who | {"eye": row["eye"]} | sector for sector in record.get("sectors", ())]
        if "key" not in record:
            unread.append(row["reason"])
    columns = _own_columns(rows, writer)
    columns += _carry_through(cases, rows, columns)
    writer.complete(rows)
    write_table(rows, folder / "results.csv", columns=columns)
    written = [folder / "results.csv", writer.write_batch(rows, sectors, folder)]
    if with_summary:
        from custom_components.evaluation.summary import write_summary

        write_summary(rows, writer.modality, folder)
        written.append(folder / "summary.md")

    counts = Counter(row["status"] for row in rows)
    tally = ", ".join(f"{counts[status]} {status}" for status in ("ok", "review", "failed"))
    resumed = f" ({len(rows) - fresh} from an earlier run)" if fresh < len(rows) else ""
    logger.info("%d input%s: %s%s", len(rows), "s" * (len(rows) != 1), tally, resumed)
    for path in filter(None, written):
        logger.info("  %s", path)
    if unread:
        raise UnreadInputs(
            f"{len(unread)} of {len(rows)} inputs could not be processed; results.csv gives each cause. "
            f"The first: {unread[0]}"
        )


def _own_columns(rows: list[Row], writer: Writer) -> list[str]:
    found = dict.fromkeys(column for row in rows for column in row)
    leading = ["input", *(column for column in _WHEN_NEEDED if column in found), *_LEADING, *writer.columns]
    return [*leading, *(column for column in found if column not in {*leading, *_TRAILING}), *_TRAILING]


def _carry_through(cases: list[Case], rows: list[Row], own: list[str]) -> list[str]:
    """Add the manifests' other columns to the rows. One named like ours, such as a grader's `vcdr`, is renamed."""
    headers = dict.fromkeys(header for case in cases for header in case.columns)
    names, taken = {}, set(own)
    for header in headers:
        name = header
        while name.strip().lower() in taken or (name != header and name in headers):
            name = f"manifest_{name}"
        names[header] = name
    for case, row in zip(cases, rows, strict=True):
        row.update((names[header], cell) for header, cell in case.columns.items())
    return list(names.values())
