"""FM, FFM and DeepFM, their adjusted-cosine "+" forms, and vectors for users and items.

The names load on first use, so that `vectors` does not import scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from suchlike.factorization.deep import DeepFM
    from suchlike.factorization.machines import FFM, FM

__all__ = ["FFM", "FM", "DeepFM"]

_MODULE_OF = {"FM": "machines", "FFM": "machines", "DeepFM": "deep"}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
