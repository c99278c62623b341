"""A model's learners, read back as what they need to score and to be saved again."""

from collections.abc import Mapping
from typing import Any

from suchlike.core.storage import Array
from suchlike.core.storage.estimators import unpack_estimator
from suchlike.ranking.inference.forest import ForestPredictor
from suchlike.ranking.inference.linear import LinearPredictor
from suchlike.ranking.inference.predictor import Predictor

PREDICTORS: dict[str, type[Predictor]] = {
    **dict.fromkeys(["SimListMKL", "SimTripletBoost"], ForestPredictor),
    **dict.fromkeys(
        ["SimTripletNet", "SimTripletSVM", "OKWL", "OASIS", "OnlineSimListMKL"], LinearPredictor
    ),
}


class _Parameters:
    def __init__(self, **parameters: Any) -> None:
        vars(self).update(parameters)

    def get_params(self, deep: bool) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("_")}


# A file tells an estimator's class by its name, so each of these has its learner's.
_STAND_INS = [type(name, (_Parameters, base), {}) for name, base in PREDICTORS.items()]


def unpack_predictor(arrays: Mapping[str, Array], name: str) -> Predictor:
    """From what `pack_estimator` made of a learner, or of one of these."""
    return unpack_estimator(arrays, name, _STAND_INS)
