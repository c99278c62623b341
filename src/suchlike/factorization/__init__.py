"""FM, FFM and DeepFM, their adjusted-cosine "+" forms, and vectors for users and items.

The names load on first use, so that `vectors` does not import scikit-learn.
"""

from typing import TYPE_CHECKING

from suchlike.core.lazy import lazy_exports

if TYPE_CHECKING:
    from suchlike.factorization.deep import DeepFM as DeepFM
    from suchlike.factorization.machines import FFM as FFM
    from suchlike.factorization.machines import FM as FM
else:
    __all__, __getattr__ = lazy_exports(__name__, {"machines": ["FM", "FFM"], "deep": ["DeepFM"]})
