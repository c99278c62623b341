"""Exact top-k over sparse rows: accumulate sums, score them, select the best."""

from typing import TYPE_CHECKING

from suchlike.core.lazy import lazy_exports

if TYPE_CHECKING:
    from suchlike.engine.products import top_products as top_products
    from suchlike.engine.search import Search as Search
    from suchlike.engine.signal import Signal as Signal
    from suchlike.engine.terms import Combine as Combine
    from suchlike.engine.terms import Op as Op
    from suchlike.engine.terms import PerCandidate as PerCandidate
    from suchlike.engine.terms import PerQuery as PerQuery
    from suchlike.engine.terms import Score as Score
    from suchlike.engine.terms import Sum as Sum
    from suchlike.engine.terms import Term as Term
    from suchlike.engine.terms import apply as apply
else:
    __all__, __getattr__ = lazy_exports(
        __name__,
        {
            "products": ["top_products"],
            "search": ["Search"],
            "signal": ["Signal"],
            "terms": ["Combine", "Op", "PerCandidate", "PerQuery", "Score", "Sum", "Term", "apply"],
        },
    )
