"""A fitted model: what it holds, and the questions that it answers.

Stored shelves and recommendations need only NumPy. Polars and Numba are imported where needed.
"""

from typing import TYPE_CHECKING

from suchlike.core.lazy import lazy_exports

if TYPE_CHECKING:
    from suchlike.model.match import Match as Match
    from suchlike.model.match import Matches as Matches
    from suchlike.model.match import Reason as Reason
    from suchlike.model.model import Model as Model
    from suchlike.model.model import check_destination as check_destination
    from suchlike.model.model import load as load
else:  # The command imports a part of this package for its help, which must not load NumPy.
    __all__, __getattr__ = lazy_exports(
        __name__,
        {"match": ["Match", "Matches", "Reason"], "model": ["Model", "check_destination", "load"]},
    )
