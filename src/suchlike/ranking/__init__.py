"""Learners that rank a query's candidates from their signals. See docs/ranking.md.

The names load on first use, so that `inference` does not import scikit-learn.
"""

from typing import TYPE_CHECKING

from suchlike.core.lazy import lazy_exports

if TYPE_CHECKING:
    from suchlike.ranking.bilinear import BilinearOASIS as BilinearOASIS
    from suchlike.ranking.boost import SimTripletBoost as SimTripletBoost
    from suchlike.ranking.list_mkl import SimListMKL as SimListMKL
    from suchlike.ranking.list_net import ListNet as ListNet
    from suchlike.ranking.online import OASIS as OASIS
    from suchlike.ranking.online import OKWL as OKWL
    from suchlike.ranking.online import OnlineSimListMKL as OnlineSimListMKL
    from suchlike.ranking.online import SimTripletNet as SimTripletNet
    from suchlike.ranking.ranker import Ranker as Ranker
    from suchlike.ranking.registry import LEARNERS as LEARNERS
    from suchlike.ranking.registry import default_learner as default_learner
    from suchlike.ranking.registry import learner_named as learner_named
    from suchlike.ranking.svm import SimTripletSVM as SimTripletSVM
else:
    __all__, __getattr__ = lazy_exports(
        __name__,
        {
            "bilinear": ["BilinearOASIS"],
            "boost": ["SimTripletBoost"],
            "list_mkl": ["SimListMKL"],
            "list_net": ["ListNet"],
            "online": ["OASIS", "OKWL", "OnlineSimListMKL", "SimTripletNet"],
            "ranker": ["Ranker"],
            "registry": ["LEARNERS", "default_learner", "learner_named"],
            "svm": ["SimTripletSVM"],
        },
    )
