"""Catalogue columns to signals."""

from suchlike.content.fit import ALL_TEXT, fit_signals
from suchlike.content.kinds import Kind
from suchlike.content.signals import CatalogSignals, ColumnSignal

__all__ = ["ALL_TEXT", "CatalogSignals", "ColumnSignal", "Kind", "fit_signals"]
