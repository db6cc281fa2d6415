"""One item through a bundle's `inference.json`, without writing anything."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from custom_components.transforms.base import Item
from custom_components.workflows.bundles import config_file, own_config


def infer_item(item: Item, bundle: str, *, weights: str | Path | None = None, device: str | None = None) -> Item:
    """The item with its `mask` and its row in `result`. The network stays loaded for the next call."""
    weights = Path(weights).resolve() if weights else None
    # A file that training has rewritten since the last call is loaded again.
    modified = weights.stat().st_mtime_ns if weights and weights.exists() else 0
    with own_config():
        return _evaluator(bundle, weights, modified, device).process(item)


@lru_cache(maxsize=4)
def _evaluator(bundle: str, weights: Path | None, modified: int, device: str | None) -> Any:
    config = config_file(bundle, "inference")
    options = {"bundle_root": config.parents[1], "weights": weights, "device": device}
    parser = ConfigParser(ConfigParser.load_config_file(config) | {key: v for key, v in options.items() if v})
    return parser.get_parsed_content("evaluator")
