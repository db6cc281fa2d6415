"""Finds the cases in a folder and below it. Their names and sources are left to the caller."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from custom_components.errors import UserError
from custom_components.io.files import (
    PICTURES,
    VOLUMES,
    contents,
    holds_results,
    is_dicom,
    named,
    natural_key,
    reading,
    suffix,
)
from custom_components.io.formats.dicom_scans import group_series
from custom_components.io.formats.heidelberg import is_xml_export, xml_pictures
from custom_components.io.formats.stacks import find_volumes
from custom_components.io.formats.unread import RARE_PHOTOGRAPHS, UNREAD
from custom_components.io.formats.volumes import data_file
from custom_components.io.listing import public_sets
from custom_components.io.listing.manifests import read_manifest
from custom_components.io.listing.pairs import with_labels
from custom_components.io.records import Case
from custom_components.labels import Modality

# Formats that cannot be read are listed too, so that each gets a row that says so.
_LISTED: dict[Modality, frozenset[str]] = {
    "fundus": PICTURES | RARE_PHOTOGRAPHS | UNREAD["fundus"],
    "oct": PICTURES | UNREAD["oct"] | VOLUMES | {".vol", ".e2e", ".fda", ".fds", ".img"},
}


def cases_below(folder: Path, modality: Modality, above: frozenset[Path] = frozenset()) -> list[Case]:
    """The cases of a folder's manifest or, without one, of its files and subfolders."""
    if folder.resolve() in above:
        return []  # a link back to a folder above would never end
    try:
        with reading(folder):
            files, folders = contents(folder)
    except UserError as error:
        return [Case("", folder, problem=str(error))]
    if manifest := named(files, "manifest.csv", "manifest.xlsx"):
        return [replace(case, source=str(manifest)) for case in read_manifest(manifest, modality=modality)]

    images, labels = named(folders, "images", "imagestr"), named(folders, "labels", "labelstr")
    holds_a_run = named(files, "results.csv") or holds_results(folder)  # whose masks are a model's
    if images and not labels and not holds_a_run:
        labels = named(folders, "masks")
    left_out = [labels, named(folders, "imagests"), named(folders, "labelsts")] if labels else []
    cases = cases_among(folder, files, modality)
    for child in folders:
        if child not in left_out:
            cases += cases_below(child, modality, above | {folder.resolve()})
    if not labels:
        return cases
    labels = named(contents(labels)[1], "final") or labels  # where MONAI Label keeps them
    root = images or folder
    inside = [case for case in cases if case.path.is_relative_to(root)]
    outside = [case for case in cases if not case.path.is_relative_to(root)]
    return with_labels(inside, root, labels, modality) + outside


def cases_among(folder: Path, files: Sequence[Path], modality: Modality, *, one_volume: bool = False) -> list[Case]:
    """The cases among the files of one folder.

    Args:
        one_volume: The user named the folder as one scan, so its pictures are stacked whatever they are called.
    """
    if modality == "fundus":
        return [Case("", file) for file in files if suffix(file) in _LISTED[modality] or is_dicom(file)]
    if retouch := public_sets.retouch_case(files):
        return [retouch]
    exports = [file for file in files if suffix(file) == ".xml" and is_xml_export(file)]
    claimed = {part for file in files if file in exports or suffix(file) in VOLUMES for part in companions(file)}
    listed = [file for file in files if suffix(file) in _LISTED[modality] and file not in claimed]
    pictures = [file for file in listed if suffix(file) in PICTURES]
    if public_sets.is_oimhs_eye(pictures):
        return public_sets.oimhs_cases(folder, pictures)

    stacks = find_volumes(pictures) or ([tuple(pictures)] if one_volume and pictures else [])
    groups = stacks + group_series([file for file in files if is_dicom(file)])
    grouped = {file for group in groups for file in group}
    volumes = [group for group in groups if len(group) > 1 or group in stacks]
    singles = [*exports, *(file for file in listed if file not in grouped), *(g[0] for g in groups if g not in volumes)]
    return [
        *(Case("", folder, series=n if volumes[1:] else None, files=group) for n, group in enumerate(volumes, 1)),
        *(Case("", file) for file in sorted(singles, key=lambda file: natural_key(file.name))),
        *(public_sets.matlab_case(file) for file in files if suffix(file) == ".mat"),
    ]


def companions(path: Path) -> list[Path]:
    """The other files that an input is read from: an XML export's pictures, or a detached header's voxels."""
    try:
        with reading(path):
            parts = xml_pictures(path) if suffix(path) == ".xml" else [data_file(path)]
    except UserError:
        return []  # reading the case reports it
    return [part for part in parts if part != path]
