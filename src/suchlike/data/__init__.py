"""Files and frames to Events, Catalog and Labels. Ids become integers here, once.

The names load on first use, so that importing `Layout` or `Events` does not import polars.
"""

from typing import TYPE_CHECKING

from suchlike.core.lazy import lazy_exports
from suchlike.data.units import DAY as DAY

if TYPE_CHECKING:
    from suchlike.data.catalog import Catalog as Catalog
    from suchlike.data.events import Events as Events
    from suchlike.data.labels import Labels as Labels
    from suchlike.data.reading.catalog_file import read_catalog as read_catalog
    from suchlike.data.reading.event_log import read_events as read_events
    from suchlike.data.reading.labels_file import read_labels as read_labels
    from suchlike.data.reading.layout import Layout as Layout
    from suchlike.data.reading.layout import Source as Source
else:
    __all__, __getattr__ = lazy_exports(
        __name__,
        {
            "catalog": ["Catalog"],
            "reading.catalog_file": ["read_catalog"],
            "reading.event_log": ["read_events"],
            "events": ["Events"],
            "labels": ["Labels"],
            "reading.labels_file": ["read_labels"],
            "reading.layout": ["Layout", "Source"],
        },
    )
