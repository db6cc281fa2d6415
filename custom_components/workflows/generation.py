"""Writes an expanded, injected data set that `oct_defn` trains on."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from monai.transforms import Compose
from tqdm import tqdm

from custom_components.errors import UserError
from custom_components.io.files import atomic_path
from custom_components.io.masks import write_scan_mask
from custom_components.io.records import Scan, Spacing
from custom_components.io.tables import write_table
from custom_components.labels import EDEMA, HOLE, IGNORE
from custom_components.transforms.base import Item

MARKER = ".generated"
TILE, TILES_ACROSS, MOST_TILES = (384, 192), 4, 32
OUTLINES = {EDEMA: (255, 140, 0), HOLE: (0, 230, 255)}  # BGR


def generate(
    *,
    data: Sequence[Item],
    preprocessing: Compose,
    injection: Compose,
    copies: int,
    seed: int,
    output_dir: str | Path,
) -> None:
    """Write `copies` injected scans for each item, with `manifest.csv` and `contact_sheet.png`."""
    folder = Path(output_dir)
    if not (folder / MARKER).exists() and any(
        (folder / name).exists() for name in ("images", "labels", "manifest.csv")
    ):
        raise UserError(f"{folder}: already holds a data set that was not generated; choose another --output_dir.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    for stale in (folder / "manifest.csv", *folder.glob("images/srdi_*"), *folder.glob("labels/srdi_*")):
        stale.unlink(missing_ok=True)
    rows = []
    tiles: list[np.ndarray] = []
    for number, source in enumerate(tqdm(data, desc="Injecting")):
        loaded: Any = preprocessing(source)
        for copy in range(copies):
            injection.set_random_state(int(np.random.default_rng([seed, number, copy]).integers(2**31)))
            item: Any = injection(loaded)
            rows.append(_write(item, folder, f"srdi_{number:04}_{copy:02}", f"source_{number:04}"))
            if len(tiles) < MOST_TILES:
                tiles.append(_tile(item))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % TILES_ACROSS)
    sheet = np.vstack([np.hstack(tiles[i : i + TILES_ACROSS]) for i in range(0, len(tiles), TILES_ACROSS)])
    with atomic_path(folder / "contact_sheet.png") as temporary:
        cv2.imencode(".png", sheet)[1].tofile(temporary)
    write_table(rows, folder / "manifest.csv")
    print(f"Wrote {len(rows)} scans, {sum(bool(row['waist_um']) for row in rows)} with a hole: {folder}/manifest.csv")


def _write(item: Item, folder: Path, name: str, source_id: str) -> dict[str, Any]:
    source, hole = item["scan"], item["injected"]
    known = {axis: value for axis, value in asdict(item["spacing"]).items() if getattr(source.spacing, axis)}
    scan = Scan(item["image"], Spacing(**known), source.eye, source.order)
    paths = {
        column: write_scan_mask(item[key], scan, folder / f"{key}s" / name).relative_to(folder).as_posix()
        for column, key in (("input", "image"), ("label", "label"))
    }
    # Copies of one eye share a patient, so that no split parts them.
    origin = {"eye": scan.eye, "order": scan.order, "patient": item["case"].patient or source_id}
    waist = hole and round(hole.waist_um, 1)
    return paths | asdict(scan.spacing) | origin | {"source": item["case"].name, "waist_um": waist}


def _tile(item: Item) -> np.ndarray:
    """The B-scan with the most hole, 4 x 1 mm around it: plain above and outlined below."""
    label, spacing = item["label"], item["spacing"]
    region = label == HOLE if item["injected"] else (label > 0) & (label != IGNORE)
    index = int(region.sum(axis=(1, 2)).argmax())
    row, column = np.mean(np.nonzero(region[index]), axis=1)
    step = np.array([4000 / spacing.lateral_um, 1000 / spacing.axial_um]) / TILE
    matrix = np.column_stack([np.diag(step), np.array([column, row]) - step * TILE / 2])
    pixels = cv2.warpAffine(item["image"][index], matrix, TILE, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
    labels = cv2.warpAffine(label[index], matrix, TILE, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)
    plain = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    outlined = plain.copy()
    for value, colour in OUTLINES.items():
        outlines, _ = cv2.findContours((labels == value).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(outlined, outlines, -1, colour)
    return np.vstack([plain, outlined])
