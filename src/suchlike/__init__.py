"""Similar items, similar users and recommendations from your own event log."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from suchlike.core import forks  # noqa: F401  It must be watching before any fork.

if TYPE_CHECKING:
    from suchlike.core.errors import InputError
    from suchlike.factorization import FFM, FM, DeepFM
    from suchlike.measures.matrices import neighbors, score_pairs
    from suchlike.model import Match, Model, load
    from suchlike.ranking import (
        OASIS,
        OKWL,
        BilinearOASIS,
        OnlineSimListMKL,
        SimListMKL,
        SimTripletBoost,
        SimTripletNet,
        SimTripletSVM,
    )
    from suchlike.training.compare import compare
    from suchlike.training.evaluate import evaluate
    from suchlike.training.fit import fit
    from suchlike.training.updating.update import update

__all__ = [
    "FFM",
    "FM",
    "OASIS",
    "OKWL",
    "BilinearOASIS",
    "DeepFM",
    "InputError",
    "Match",
    "Model",
    "OnlineSimListMKL",
    "SimListMKL",
    "SimTripletBoost",
    "SimTripletNet",
    "SimTripletSVM",
    "compare",
    "evaluate",
    "fit",
    "load",
    "neighbors",
    "score_pairs",
    "update",
]

# Each name is imported on first use, so that reading a shelf loads neither Numba nor polars.
_PACKAGES = {
    "core.errors": ["InputError"],
    "model": ["Match", "Model", "load"],
    "training.fit": ["fit"],
    "training.updating.update": ["update"],
    "training.evaluate": ["evaluate"],
    "training.compare": ["compare"],
    "measures.matrices": ["neighbors", "score_pairs"],
    "ranking": [
        "BilinearOASIS",
        "OASIS",
        "OKWL",
        "OnlineSimListMKL",
        "SimListMKL",
        "SimTripletBoost",
        "SimTripletNet",
        "SimTripletSVM",
    ],
    "factorization": ["FM", "FFM", "DeepFM"],
}

if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        for package, names in _PACKAGES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{package}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
