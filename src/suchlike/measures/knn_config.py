"""The settings of a nearest-neighbour recommender: item or user based, its measure, and k."""

from dataclasses import dataclass
from typing import Literal

from suchlike.measures.config import MeasureConfig


@dataclass(frozen=True)
class KNNConfig:
    """By items, a candidate scores Σ value × similarity over the user's own items.

    By users, it scores Σ similarity × value over the user's neighbours who took it.
    For shelves only the similarity matters, and k is None.
    """

    similarity: MeasureConfig
    k: int | None = None
    by: Literal["items", "users"] = "items"

    def __str__(self) -> str:
        nearest = "" if self.k is None else f"{self.k} nearest {self.by} by "
        return f"{nearest}{self.similarity}"
