"""The base class of the column encoders, and helpers that bound their memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.content.images import ImageSource
from suchlike.content.kinds import ColumnSpec
from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers
from suchlike.core.storage import Array
from suchlike.engine.lists import rerank

Features = TypeVar("Features")
Mask = NDArray[np.bool_]
Scores = NDArray[np.float32]

MAX_SHARING = 200  # items that share a typical item's path or rarest tag, in a selective column
_FEW_QUERIES = 500
_BATCH = 20_000  # queries, whose numbers `tfidf` keeps in 15 bits


@dataclass(frozen=True)
class Context:
    """The options for encoding a column, and the list that collects notes for the user."""

    threads: int
    images: ImageSource
    seed: int = 0
    model: str | None = None
    notes: list[str] = field(default_factory=list)


class ColumnEncoder(ABC, Generic[Features]):
    """Holds the features of one column's items, encodes new cells, and compares the two.

    Its whole state is JSON metadata and one-dimensional arrays; the rest is derived on first use.
    Each subclass is declared in `registry.ENCODERS`.
    """

    parses_cells: ClassVar[bool] = False  # if so, filled cells that end up missing are reported

    def __init__(self, metadata: dict[str, Any], arrays: Mapping[str, Array]) -> None:
        self.metadata, self.arrays = metadata, arrays

    @staticmethod
    def detect(sample: pl.Series) -> ColumnSpec | None:
        """The column's kind, if this encoder recognises its cells. Tried before `kinds.infer`."""
        return None

    @classmethod
    @abstractmethod
    def fit(cls, cells: pl.Series, spec: ColumnSpec, context: Context) -> Self: ...

    @property
    @abstractmethod
    def item_features(self) -> Features:
        """The features of the catalogue's items."""

    @abstractmethod
    def encode(self, cells: pl.Series, context: Context) -> Features:
        """The features of new cells."""

    @abstractmethod
    def present(self) -> Mask:
        """Which of the catalogue's items have a value."""

    @abstractmethod
    def score(self, asked: Features, queries: Integers, others: Integers, threads: int) -> Scores:
        """The score of each pair of a row of `asked` and an item; NaN if either is missing."""

    @abstractmethod
    def search(
        self, asked: Features, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        """The k best items for each query. An item may list itself."""

    def propose(
        self, asked: Features, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        """Like `search`, but an approximate one may leave its scores as estimates."""
        return self.search(asked, k, queries, allowed, threads)

    def selective(self) -> bool:
        """Whether the best few items for a query stand out from the rest."""
        return False

    def approximate(self) -> bool:
        """Whether `search` may miss some of the best items."""
        return False

    def best_of(
        self, asked: Features, k: int, queries: Integers, proposed: CSR, threads: int
    ) -> CSR:
        """The k proposed items with the highest true scores; ties go to the lower number."""
        scores = self.score(asked, queries.repeat(proposed.sizes()), proposed.indices, threads)
        alike = proposed.with_values(scores).where(scores > 0)
        return rerank(alike, k, np.zeros(proposed.width, np.int8), threads)


def in_batches(search: Callable[[Integers, int], CSR], queries: Integers, threads: int) -> CSR:
    """Search for the queries a batch at a time, and stack the lists.

    Two batches run at once, since each has steps that take only one of its threads.
    """
    if len(queries) < _FEW_QUERIES:
        return search(queries, threads)
    batches = np.array_split(queries, 2 * (len(queries) // _BATCH + 1))
    found = pool.each(lambda batch: search(batch, max(threads // 2, 1)), batches, min(threads, 2))
    return CSR.stacked([*found])


def in_pieces(
    score: Callable[[Integers, Integers], Any], queries: Integers, others: Integers, threads: int
) -> Scores:
    """Score the pairs in parallel, in pieces small enough for the processor's cache."""
    scores, size = np.empty(len(queries), np.float32), 1 << 16

    def work(start: int) -> None:
        piece = slice(start, start + size)
        scores[piece] = score(queries[piece], others[piece])

    pool.run(work, range(0, len(queries), size), threads)
    return scores
