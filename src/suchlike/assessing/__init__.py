"""How good a model is, and how the measures compare on a log."""

from suchlike.assessing.comparing import compare
from suchlike.assessing.evaluating import evaluate

__all__ = ["compare", "evaluate"]
