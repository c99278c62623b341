"""Similarity measures, each declared once, as data."""

from suchlike.measures.objects import Objects
from suchlike.measures.recipe import Recipe
from suchlike.measures.registry import MEASURES
from suchlike.measures.similarity import Similarity

__all__ = ["MEASURES", "Objects", "Recipe", "Similarity"]
