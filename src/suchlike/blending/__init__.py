"""Signals propose candidates, every signal scores them, and a blend ranks them (docs/blend.md)."""

from suchlike.blending.evidence import Evidence
from suchlike.blending.fit import Blend, Earlier, fit_blend
from suchlike.blending.ranker import BlendRanker, unpack

__all__ = ["Blend", "BlendRanker", "Earlier", "Evidence", "fit_blend", "unpack"]
