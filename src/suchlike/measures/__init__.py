"""Similarity measures, each declared once, as data."""

from typing import TYPE_CHECKING

from suchlike.core.lazy import lazy_exports
from suchlike.data.matrices.interaction_matrix import InteractionMatrix as InteractionMatrix

if TYPE_CHECKING:
    from suchlike.measures.config import MeasureConfig as MeasureConfig
    from suchlike.measures.knn_config import KNNConfig as KNNConfig
    from suchlike.measures.registry import MEASURES as MEASURES
else:
    __all__, __getattr__ = lazy_exports(
        __name__,
        {"config": ["MeasureConfig"], "knn_config": ["KNNConfig"], "registry": ["MEASURES"]},
    )
