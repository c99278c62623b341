"""The learners by name."""

from suchlike import progress
from suchlike.core.errors import InputError, suggestion
from suchlike.ranking.boost import SimTripletBoost
from suchlike.ranking.list_mkl import SimListMKL, import_lightgbm
from suchlike.ranking.online import OASIS, OKWL, OnlineSimListMKL, SimTripletNet
from suchlike.ranking.ranker import Ranker
from suchlike.ranking.svm import SimTripletSVM

LEARNERS: dict[str, type[Ranker]] = {
    learner.__name__: learner
    for learner in (
        SimListMKL,
        SimTripletNet,
        SimTripletBoost,
        SimTripletSVM,
        OKWL,
        OASIS,
        OnlineSimListMKL,
    )
}


def learner_named(name: str) -> type[Ranker]:
    """The learner that a user typed, in any case."""
    for known, learner in LEARNERS.items():
        if known.casefold() == name.casefold():
            return learner
    raise InputError(
        f"No learner is named {name!r}.{suggestion(name, LEARNERS)} "
        f"Use one of: {', '.join(LEARNERS)}."
    )


def default_learner() -> type[Ranker]:
    """SimListMKL, or its linear form on a machine where LightGBM does not load."""
    try:
        import_lightgbm()
    except InputError as error:
        progress.note(f"Using the linear OnlineSimListMKL. {error}")
        return OnlineSimListMKL
    return SimListMKL
