"""A fitted model: what it holds, and the questions that it answers.

Stored shelves and recommendations need only NumPy. Polars and Numba are imported where needed.
"""

from suchlike.model.match import Fallback, Match
from suchlike.model.model import Model, check_destination, load

__all__ = ["Fallback", "Match", "Model", "check_destination", "load"]
