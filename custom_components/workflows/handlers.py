"""Finds the handlers of an engine, of which Ignite has no public list."""

import inspect
from typing import Any

from ignite.engine import Engine


def handlers_of(engine: Engine, kind: type) -> list[Any]:
    """Those that were attached as callables. Ignite wraps one whose event has a filter."""
    attached = (inspect.unwrap(handler) for entries in engine._event_handlers.values() for handler, *_ in entries)
    return [handler for handler in attached if isinstance(handler, kind)]
