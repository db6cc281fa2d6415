"""From a mask to a row of results.csv, which these transforms put in `result`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from monai.transforms import Transform

from custom_components.errors import UserError
from custom_components.io.masks import read_photograph_label, read_scan_label
from custom_components.io.records import Case
from custom_components.measure.disc import DISC_COLUMNS, measure_disc

CENTRE_COLUMNS = ("centre_bscan", "centre_column")


def read_label(data: Mapping[str, Any], case: Case) -> np.ndarray:
    """The case's label, on the grid of the item's `scan` or `photograph`."""
    if "scan" in data:
        return read_scan_label(case, data["scan"])
    return read_photograph_label(case, data["photograph"])


class LoadMaskd(Transform):
    """Reads a mask into `pred`, in place of a network's: the file `corrected` if there is one, else the label."""

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        case = data["case"]
        if data.get("corrected"):
            case = replace(case, label=data["corrected"], cup_label=None, label_format="classes")
        return {**data, "pred": read_label(data, case)}


class MeasureDiscd(Transform):
    """Measures the disc and cup in `pred`, unless there is a `refusal`."""

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        photograph = data["photograph"]
        refusal = data.get("refusal") or (None if data["pred"].any() else "the mask has no disc")
        columns, doubts = dict.fromkeys(DISC_COLUMNS), [*photograph.doubts, *data.get("doubts", ())]
        if not refusal:
            disc = measure_disc(data["pred"], eye=photograph.eye, pixels=photograph.pixels)
            columns, doubts = disc.columns, [*doubts, *disc.doubts]
        result = _verdict(data, refusal, doubts) | columns
        return {**data, "result": result | {"eye": photograph.eye, "eye_source": photograph.eye_source}}


class MeasureScand(Transform):
    """Measures the retina and the hole in `pred`, unless there is a `refusal`, and adds `measurement`.

    Args:
        centre: (B-scan, column) of the ETDRS grid's centre, for the cases whose manifest row gives none.
    """

    def __init__(self, *, centre: tuple[float, float] | None = None) -> None:
        self.centre = centre

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        from custom_components.measure.scan import COLUMNS, measure_scan

        scan, refusal, measurement = data["scan"], data.get("refusal"), None
        if refusal:
            result = _verdict(data, refusal, ()) | dict.fromkeys(COLUMNS)
        else:
            measurement = measure_scan(data["pred"], scan, centre=_own_centre(data["case"]) or self.centre)
            doubts = [*scan.doubts, *data.get("doubts", ()), *measurement.doubts]
            result = _verdict(data, None, doubts, measurement.notes) | measurement.columns
        result |= {"eye": scan.eye, "eye_source": scan.eye_source, "spacing_source": scan.spacing_source}
        return {**data, "measurement": measurement, "result": result | asdict(scan.spacing)}


class JudgeScanMaskd(Transform):
    """The verdict on a scan's mask alone, where no number will be read from it."""

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        return {**data, "result": _verdict(data, data["refusal"], [*data["scan"].doubts, *data["doubts"]])}


def stated_centre(case: Case) -> list[str]:
    """The text of the manifest's two centre columns."""
    cells = {header.strip().lower(): cell.strip() for header, cell in case.columns.items()}
    return [cells.get(column, "") for column in CENTRE_COLUMNS]


def _own_centre(case: Case) -> tuple[float, float] | None:
    cells = stated_centre(case)
    if not any(cells):
        return None
    try:
        bscan, column = (float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        columns = " and ".join(CENTRE_COLUMNS)
        raise UserError(f"{case.source}: the centre of {case.name} is {cells}; give numbers in {columns}.") from None
    return bscan, column


def _verdict(
    data: Mapping[str, Any], refusal: str | None, doubts: Sequence[str], notes: Sequence[str] = ()
) -> dict[str, Any]:
    uncertainty = data.get("uncertainty")
    return {
        "status": "failed" if refusal else "review" if doubts else "ok",
        "reason": refusal or "; ".join(dict.fromkeys([*doubts, *notes])),
        "uncertainty": None if uncertainty is None else round(float(uncertainty), 4),
    }
