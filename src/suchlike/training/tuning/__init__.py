"""Picks a measure and its settings by trying them on data that they have not seen."""
