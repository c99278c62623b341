"""Scoring with a trained ranker. It needs neither scikit-learn nor LightGBM."""

from collections.abc import Mapping

from suchlike.core.storage import Array
from suchlike.core.storage.estimators import Record
from suchlike.ranking.inference.forest import ForestPredictor
from suchlike.ranking.inference.linear import LinearPredictor
from suchlike.ranking.inference.network import NetworkPredictor
from suchlike.ranking.inference.predictor import Predictor

__all__ = ["Predictor", "unpack_predictor"]


def unpack_predictor(arrays: Mapping[str, Array], name: str) -> Predictor:
    """A ranker that `pack_estimator` stored. It can score and be packed again, but not train."""
    record = Record.unpack(arrays, name)
    for kind in ForestPredictor, LinearPredictor, NetworkPredictor:
        if kind.STATE.keys() <= record.state.keys():
            return kind.from_record(record)
    raise record.unreadable()
