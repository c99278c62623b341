"""Learners that rank a query's candidates from their signals. See docs/ranking.md."""

from suchlike.ranking.bilinear import BilinearOASIS
from suchlike.ranking.boost import SimTripletBoost
from suchlike.ranking.list_mkl import SimListMKL
from suchlike.ranking.online import OASIS, OKWL, OnlineSimListMKL, SimTripletNet
from suchlike.ranking.ranker import Ranker
from suchlike.ranking.registry import LEARNERS, default_learner, learner_named
from suchlike.ranking.svm import SimTripletSVM

__all__ = [
    "LEARNERS",
    "OASIS",
    "OKWL",
    "BilinearOASIS",
    "OnlineSimListMKL",
    "Ranker",
    "SimListMKL",
    "SimTripletBoost",
    "SimTripletNet",
    "SimTripletSVM",
    "default_learner",
    "learner_named",
]
