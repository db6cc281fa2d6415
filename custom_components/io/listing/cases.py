"""Lists the inputs of a run, without decoding them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from custom_components.errors import UserError
from custom_components.io.facts import filled, known, parse_eye, parse_order, parse_spacing
from custom_components.io.files import reading, suffix, visible_files
from custom_components.io.formats.unread import unread_problem
from custom_components.io.listing.folders import cases_among, cases_below, companions
from custom_components.io.listing.manifests import read_data_list, read_manifest
from custom_components.io.records import BScanOrder, Case, Eye, Spacing
from custom_components.io.scans import CONTAINERS, series_count
from custom_components.io.sheets import SHEETS
from custom_components.labels import Modality

Source = str | Path | Sequence[str | Path]

_NOTHING_STATED = Spacing()


def list_cases(
    source: Source,
    modality: Modality,
    *,
    spacing: Spacing = _NOTHING_STATED,
    eye: Eye | None = None,
    order: BScanOrder | None = None,
) -> list[Case]:
    """The cases in a file, a folder, a manifest or a Decathlon list, or in several of them.

    A case that cannot be read is listed all the same. It has a `problem`, or raises UserError when it is read.

    Args:
        spacing: For the cases whose manifest row states none. So are `eye` and `order`.

    Raises:
        UserError: A source is missing, lists nothing, or is a manifest that cannot be read at all.
    """
    spacing = Spacing(**{key: parse_spacing(key, str(value)) for key, value in known(spacing).items()})
    eye, order = parse_eye(eye or ""), parse_order(order or "")
    cases = []
    for path in as_paths(source):
        found = find_cases(path, modality)
        if not found:
            kind = "OCT scans" if modality == "oct" else "photographs"
            raise UserError(f"{path}: no {kind} were found in it; check the path, and see docs/formats.md.")
        cases += found
    if not (known(spacing) or eye or order):
        return cases
    return [
        replace(
            case,
            spacing=filled(case.spacing, spacing),
            eye=case.eye or (None if case.series else eye),
            order=case.order or order,
        )
        for case in cases
    ]


def files_of(case: Case) -> list[Path]:
    """Every file that a case's pixels are read from: what to watch for changes."""
    if case.path.is_dir():
        return list(case.files or visible_files(case.path))
    return [case.path, *companions(case.path)]


def as_paths(source: Source) -> list[Path]:
    """One source or several."""
    return [Path(path).expanduser() for path in ([source] if isinstance(source, str | os.PathLike) else source)]


def find_cases(source: Path, modality: Modality) -> list[Case]:
    """The cases of one source, if any."""
    if not source.exists():
        raise UserError(f"{source}: there is no such file or folder; check the path.")
    if source.is_dir():
        cases = [_named(case, source) for case in cases_below(source, modality)]
    elif suffix(source) in SHEETS | {".json"}:
        listed = read_data_list(source) if suffix(source) == ".json" else read_manifest(source, modality=modality)
        cases = [replace(case, source=str(source)) for case in listed]
    else:
        cases = [Case(source.name, source, source=str(source))]
    cases = [_marked_if_unread(case, modality) for case in cases]
    return cases if modality == "fundus" else [scan for case in cases for scan in _scans_in(case)]


def _marked_if_unread(case: Case, modality: Modality) -> Case:
    problem = unread_problem(case.path, modality)
    return replace(case, problem=problem) if problem else case


def _named(case: Case, root: Path) -> Case:
    """Names a case by its path below the folder, unless the folder's own manifest named it."""
    if case.source and Path(case.source).parent == root:
        return case
    if case.source:
        return replace(case, name=f"{Path(case.source).parent.relative_to(root).as_posix()}/{case.name}")
    name = "/".join(case.path.parts[len(root.parts) :]) or root.resolve().name
    return replace(case, name=name, source=str(root))


def _scans_in(case: Case) -> list[Case]:
    """A case for each series of a container, or of a folder that a manifest names."""
    if case.problem or case.files:
        return [case]
    try:
        with reading(case.path):
            parts = _parts(case)
    except UserError as error:
        return [replace(case, problem=str(error))]
    if case.series and case.series > len(parts):
        problem = f"{case.path}: series {case.series} was asked for, but it holds {len(parts)}; correct the manifest."
        return [replace(case, problem=problem)]
    if case.series:
        return [parts[case.series - 1]]
    if len(parts) == 1:
        return parts
    if case.label and case.label != case.path:
        problem = f"{case.path}: it holds {len(parts)} series for one label; say which in a `series` column."
        return [replace(case, problem=problem)]
    return [replace(part, series=number, eye=None) for number, part in enumerate(parts, 1)]  # each has its own eye


def _parts(case: Case) -> list[Case]:
    if not case.path.is_dir():
        own_label = case.path if suffix(case.path) == ".mat" else None
        return [replace(case, label=case.label or own_label)] * series_count(case.path)
    found = cases_among(case.path, visible_files(case.path), "oct", one_volume=True)
    if not found:
        raise UserError(f"{case.path}: the folder holds no B-scans; name the folder that holds them directly.")
    found = [_marked_if_unread(part, "oct") for part in found]
    # A localizer beside a volume is not meant, nor a video beside a scan that can be read.
    found = [part for part in found if part.files] or [part for part in found if not part.problem] or found
    if containers := [part.path for part in found if suffix(part.path) in CONTAINERS and not part.files]:
        if len(found) > 1:
            raise UserError(f"{case.path}: it holds {containers[0].name} and other scans; list each in its own row.")
        return _parts(replace(case, path=containers[0]))
    return [
        replace(
            case,
            path=part.path,
            files=part.files,
            problem=part.problem,
            side_by_side=part.side_by_side,
            label=case.label or part.label,
            label_format=case.label_format or (None if case.label else part.label_format),
            patient=case.patient or part.patient,
        )
        for part in found
    ]
