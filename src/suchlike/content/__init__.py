"""Signals from a catalogue's columns. See docs/catalog.md.

The names load on first use, so that `registry` can check a model file with NumPy alone.
"""

from typing import TYPE_CHECKING

from suchlike.core.lazy import lazy_exports

if TYPE_CHECKING:
    from suchlike.content.fit import ALL_TEXT as ALL_TEXT
    from suchlike.content.fit import fit_signals as fit_signals
    from suchlike.content.registry import Kind as Kind
    from suchlike.content.signals import CatalogSignals as CatalogSignals
    from suchlike.content.signals import ColumnSignal as ColumnSignal
else:
    __all__, __getattr__ = lazy_exports(
        __name__,
        {
            "fit": ["ALL_TEXT", "fit_signals"],
            "registry": ["Kind"],
            "signals": ["CatalogSignals", "ColumnSignal"],
        },
    )
