"""What each modality saves: a case's mask and pictures, and the batch's own tables and pages."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from custom_components.io.masks import write_photograph_mask, write_scan_mask
from custom_components.io.tables import write_table
from custom_components.labels import Modality
from custom_components.workflows.batch_inputs import ASSETS, OVERLAYS, REPORTS

Item = Mapping[str, Any]
Row = dict[str, Any]


class Writer(Protocol):
    modality: Modality

    @property
    def columns(self) -> tuple[str, ...]:
        """The measurements, which results.csv has even if every case failed."""

    def write_mask(self, item: Item, stem: Path) -> Path: ...

    def write_pictures(self, item: Item, folder: Path, stem: str, model_version: str) -> dict[str, Path]:
        """Returns each file by its column."""

    def remove_pictures(self, folder: Path, stem: str) -> None: ...

    def complete(self, rows: list[Row]) -> None:
        """Add the columns that depend on other rows."""

    def write_batch(self, rows: list[Row], sectors: Iterable[Row], folder: Path) -> Path | None:
        """Returns the page to open, if there is one."""


class PhotographWriter:
    """With `report`, an overlay for each photograph, and review.html."""

    modality: Modality = "fundus"

    def __init__(self, *, report: bool = True) -> None:
        self.report = report

    @property
    def columns(self) -> tuple[str, ...]:
        from custom_components.measure.disc import DISC_COLUMNS

        return (*DISC_COLUMNS, "vcdr_asymmetry", "asymmetry_basis")

    def write_mask(self, item: Item, stem: Path) -> Path:
        return write_photograph_mask(item["pred"], stem)

    def write_pictures(self, item: Item, folder: Path, stem: str, model_version: str) -> dict[str, Path]:
        if not self.report:
            return {}
        from custom_components.report.photograph_overlay import write_overlay

        path = folder / OVERLAYS / f"{stem}.jpg"
        write_overlay(item["photograph"], None if item["result"]["status"] == "failed" else item["pred"], path)
        return {"overlay": path}

    def remove_pictures(self, folder: Path, stem: str) -> None:
        (folder / OVERLAYS / f"{stem}.jpg").unlink(missing_ok=True)

    def complete(self, rows: list[Row]) -> None:
        from custom_components.measure.asymmetry import add_asymmetry

        add_asymmetry(rows)

    def write_batch(self, rows: list[Row], sectors: Iterable[Row], folder: Path) -> Path | None:
        if not self.report:
            return None
        from custom_components.report.review_page import write_review_page

        return write_review_page(rows, folder)


class ScanWriter:
    """etdrs.csv; with `report`, a page and pictures for each scan, and index.html; with `meshes`, GLB and STL files."""

    modality: Modality = "oct"

    def __init__(self, *, report: bool = True, meshes: bool = True) -> None:
        self.report, self.meshes = report, meshes

    @property
    def columns(self) -> tuple[str, ...]:
        from custom_components.measure.scan import COLUMNS

        return (*COLUMNS, "axial_um", "lateral_um", "between_um", "spacing_source")

    def write_mask(self, item: Item, stem: Path) -> Path:
        return write_scan_mask(item["pred"], item["scan"], stem)

    def write_pictures(self, item: Item, folder: Path, stem: str, model_version: str) -> dict[str, Path]:
        if item["measurement"] is None or not (self.report or self.meshes):
            return {}
        from custom_components.report.scan_report import write_scan_report

        case = item["case"]
        return write_scan_report(
            item["scan"],
            item["pred"],
            item["measurement"],
            folder / REPORTS / stem,
            name=f"{case.name}, series {case.series}" if case.series else case.name,
            model_version=model_version,
            assets=folder / ASSETS,
            report=self.report,
            meshes=self.meshes,
            doubts=item.get("doubts", ()),
        )

    def remove_pictures(self, folder: Path, stem: str) -> None:
        for path in list((folder / REPORTS / stem).glob("*")):
            if path.suffix in (".html", ".png", ".glb", ".stl") and path.is_file():
                path.unlink()

    def complete(self, rows: list[Row]) -> None:
        """Each scan stands alone."""

    def write_batch(self, rows: list[Row], sectors: Iterable[Row], folder: Path) -> Path | None:
        if sectors := list(sectors):
            write_table(sectors, folder / "etdrs.csv")
        if not self.report:
            return None
        from custom_components.report.scan_index import write_scan_index

        return write_scan_index(rows, folder)
