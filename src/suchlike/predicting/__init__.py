"""Scores with what a ranking learner has learned. It needs neither scikit-learn nor LightGBM."""

from suchlike.predicting.predictor import Predictor
from suchlike.predicting.stored import unpack_predictor

__all__ = ["Predictor", "unpack_predictor"]
