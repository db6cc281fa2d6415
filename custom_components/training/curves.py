"""A run's history as a picture and as TensorBoard logs."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

PANELS = {"Training loss": ("loss",), "Validation Dice": ("val_", "pool_"), "DWC weights": ("weight_",)}


def write_curves(history: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = list(dict.fromkeys(name for row in history for name in row))
    panels = {title: names for title, start in PANELS.items() if (names := [c for c in columns if c.startswith(start)])}
    figure = Figure(figsize=(4.5 * len(panels), 3.5), layout="constrained")
    for axes, (title, names) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name in names:
            rows = [row for row in history if name in row]
            axes.plot([row["epoch"] for row in rows], [row[name] for row in rows], ".-", label=name)
        axes.set(title=title, xlabel="epoch")
        axes.legend(fontsize="small")
    figure.savefig(path)


def log_to_tensorboard(row: dict[str, Any], folder: Path) -> None:
    """Does nothing unless TensorBoard is installed."""
    if find_spec("tensorboard"):
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(folder) as writer:
            for name in row.keys() - {"epoch"}:
                writer.add_scalar(name, row[name], row["epoch"])
