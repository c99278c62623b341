"""Similar items, similar users and recommendations from your own event log."""

from typing import TYPE_CHECKING

from suchlike.core import forks  # noqa: F401  Its hook must be registered before any fork.
from suchlike.core.lazy import lazy_exports

if TYPE_CHECKING:
    from suchlike.core.errors import InputError as InputError
    from suchlike.factorization import FFM as FFM
    from suchlike.factorization import FM as FM
    from suchlike.factorization import DeepFM as DeepFM
    from suchlike.measures.matrices import neighbors as neighbors
    from suchlike.measures.matrices import score_pairs as score_pairs
    from suchlike.model import Match as Match
    from suchlike.model import Model as Model
    from suchlike.model import load as load
    from suchlike.ranking import OASIS as OASIS
    from suchlike.ranking import OKWL as OKWL
    from suchlike.ranking import BilinearOASIS as BilinearOASIS
    from suchlike.ranking import OnlineSimListMKL as OnlineSimListMKL
    from suchlike.ranking import SimListMKL as SimListMKL
    from suchlike.ranking import SimTripletBoost as SimTripletBoost
    from suchlike.ranking import SimTripletNet as SimTripletNet
    from suchlike.ranking import SimTripletSVM as SimTripletSVM
    from suchlike.training.compare import compare as compare
    from suchlike.training.evaluate import evaluate as evaluate
    from suchlike.training.fit import fit as fit
    from suchlike.training.updating.update import update as update
else:  # Names load on first use, so that reading a shelf imports neither Numba nor polars.
    __all__, __getattr__ = lazy_exports(
        __name__,
        {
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
        },
    )

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
