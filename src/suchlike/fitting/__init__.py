"""From events to a model: read, choose how to compare, rank, assemble."""

from suchlike.fitting.pipeline import fit

__all__ = ["fit"]
