"""Similarity measures, each declared once, as data."""

from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.measures.config import MeasureConfig
from suchlike.measures.knn_config import KNNConfig
from suchlike.measures.registry import MEASURES

__all__ = ["MEASURES", "InteractionMatrix", "KNNConfig", "MeasureConfig"]
