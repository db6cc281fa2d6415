"""Lists the inputs of a run."""

import csv
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path

from custom_components.errors import UserError
from custom_components.io.files import PICTURES, VOLUMES, natural_key, suffix
from custom_components.io.records import BScanOrder, Case, Eye, Spacing
from custom_components.labels import Modality

_SPACING = ("axial_um", "lateral_um", "between_um")


def list_cases(
    source: str | Path | Sequence[str | Path],
    modality: Modality,
    *,
    spacing: Spacing = Spacing(),  # noqa: B008 (frozen)
    eye: Eye | None = None,
    order: BScanOrder | None = None,
) -> list[Case]:
    """The cases in a file, folder or manifest, or in several."""
    sources = [source] if isinstance(source, str | Path) else source
    return [
        replace(
            case,
            spacing=Spacing(*(a or b for a, b in zip(astuple(case.spacing), astuple(spacing), strict=True))),
            eye=case.eye or eye,
            order=case.order or order,
        )
        for one in sources
        for case in _list(Path(one))
    ]


def _list(source: Path) -> list[Case]:
    if not source.exists():
        raise UserError(f"{source}: no such file or folder; check the path")
    if (source / "manifest.csv").exists():
        source = source / "manifest.csv"
    if source.is_dir():
        paths = sorted(source.rglob("*"), key=lambda path: natural_key(str(path)))
        return [
            Case(path.relative_to(source).as_posix(), path, source=str(source))
            for path in paths
            if suffix(path) in PICTURES | VOLUMES
        ]
    if suffix(source) != ".csv":
        return [Case(source.name, source, source=str(source))]
    with source.open(encoding="utf-8-sig", newline="") as file:
        return [_case(row, source) for row in csv.DictReader(file)]


def _case(row: dict[str, str], source: Path) -> Case:
    name, label = row.pop("input"), row.pop("label", "")
    spacing = Spacing(*(float(row.pop(key, "") or 0) or None for key in _SPACING))
    eyes: dict[str, Eye] = {"right": "right", "left": "left"}
    eye, patient = eyes.get(row.pop("eye", "")), row.pop("patient", "") or None
    label_path = source.parent / label if label else None
    return Case(name, source.parent / name, label_path, str(source), spacing, eye, patient=patient, columns=row)
