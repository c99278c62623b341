"""A fitted model: what it holds, and the questions that it answers.

Stored shelves and recommendations need only NumPy. Polars and Numba are imported where needed.
"""

from suchlike.model.match import Match, Reason
from suchlike.model.model import Model, check_destination, load

__all__ = ["Match", "Model", "Reason", "check_destination", "load"]
