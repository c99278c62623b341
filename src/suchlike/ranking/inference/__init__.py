"""Scores with what a ranking learner has learned. It needs neither scikit-learn nor LightGBM."""

from suchlike.ranking.inference.predictor import Predictor
from suchlike.ranking.inference.stored import unpack_predictor

__all__ = ["Predictor", "unpack_predictor"]
