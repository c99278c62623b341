"""Files and frames to Events, Catalog and Labels. Ids become integers here, once.

The names load on first use, so that importing `Layout` or `Events` does not import polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from suchlike.data.catalog import Catalog, read_catalog
    from suchlike.data.event_log import read_events
    from suchlike.data.events import Events
    from suchlike.data.labels import Labels, read_labels
    from suchlike.data.layout import Layout, Source

DAY = 86_400_000_000  # in microseconds, the unit of every time

__all__ = [
    "Catalog",
    "Events",
    "Labels",
    "Layout",
    "Source",
    "read_catalog",
    "read_events",
    "read_labels",
]

_MODULE_OF = {
    "Catalog": "catalog",
    "Events": "events",
    "Labels": "labels",
    "Layout": "layout",
    "Source": "layout",
    "read_catalog": "catalog",
    "read_events": "event_log",
    "read_labels": "labels",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
