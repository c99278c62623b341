"""Compares vectors and histograms by their cosine."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.content.encoder import ColumnEncoder, Context, Mask, Scores, in_batches, in_pieces
from suchlike.content.kinds import ColumnSpec
from suchlike.content.registry import LANES, Kind
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, filled, load, store
from suchlike.core.csr import CSR, Integers
from suchlike.data.parsing import values
from suchlike.engine.dense import Dense
from suchlike.measures.vector_index import Matrix, VectorIndex, are_too_many, is_small_job

_MIN_SHARE = 0.9  # of the cells must be equally long lists of numbers


class VectorEncoder(ColumnEncoder[Matrix]):
    """Rows of unit length, padded to whole SIMD vectors. A missing value's row is all NaN."""

    parses_cells = True

    @staticmethod
    def detect(sample: pl.Series) -> ColumnSpec | None:
        if not (sample.dtype.is_nested() or sample.dtype == pl.String) or sample.is_empty():
            return None
        sample = sample.head(200)
        if sample.dtype == pl.String:
            sample = sample.filter(sample.str.contains(r"^[-+\d\s.,;|eE\[\](){}]+$"))
            is_bracketed = sample.str.contains(r"^[\[({]").sum() > len(sample) / 2
            has_four = (sample.str.count_matches(r"[\s,;|]") > 2).all()
            if len(sample) < 2 or not (is_bracketed or has_four):
                return None
        lists = values.number_lists(sample)
        width = _usual_width(lists)
        lists = lists.filter(
            (lists.list.len() == width) & (lists.list.drop_nulls().list.len() == width)
        )
        if width < 2 or len(lists) < _MIN_SHARE * len(sample):
            return None
        vectors = np.nan_to_num(values.as_vectors(lists, width)).astype(np.float64)
        totals = vectors.sum(axis=1)
        is_counts = (vectors == vectors.round()).all() or np.allclose(totals, totals[0], rtol=0.03)
        return ColumnSpec(Kind.HISTOGRAM if is_counts and vectors.min() >= 0 else Kind.VECTOR)

    @classmethod
    def fit(cls, cells: pl.Series, spec: ColumnSpec, context: Context) -> Self:
        width = _usual_width(values.number_lists(values.sample_of(cells)))
        metadata = {"width": max(width, 1), "roots": spec.kind == Kind.HISTOGRAM}
        return cls._of(cls(metadata, {})._read(cells, context), metadata, context, centred=False)

    @classmethod
    def _of(cls, raw: Matrix, metadata: dict[str, Any], context: Context, *, centred: bool) -> Self:
        count = np.count_nonzero(raw.any(axis=1))
        centre = raw.sum(axis=0, dtype=np.float64) / (count + 1) * centred
        arrays = {"centre": centre.astype(np.float32)}
        vectors = cls(metadata, arrays)._unit(raw).astype(np.float16).ravel()
        return cls(metadata | {"seed": context.seed}, arrays | {"vectors": vectors})

    def _read(self, cells: pl.Series, context: Context) -> Matrix:
        """Zeros where the value is missing."""
        vectors = values.as_vectors(cells, self.metadata["width"])
        return np.sqrt(vectors.clip(min=0)) if self.metadata["roots"] else vectors

    def _unit(self, raw: Matrix) -> Matrix:
        centre = self.arrays["centre"][:]
        vectors = np.zeros((len(raw), len(centre) + -len(centre) % LANES), np.float32)
        if raw.any():
            np.subtract(raw, centre, vectors[:, : len(centre)], where=raw.any(1, keepdims=True))
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
        vectors /= np.where(lengths > 0, lengths, np.nan)[:, np.newaxis]
        return vectors

    @cached_property
    def item_features(self) -> Matrix:
        width = len(self.arrays["centre"])
        return self.arrays["vectors"][:].reshape(-1, width + -width % LANES).astype(np.float32)

    def encode(self, cells: pl.Series, context: Context) -> Matrix:
        return self._unit(self._read(cells, context)).astype(np.float16).astype(np.float32)

    def present(self) -> Mask:
        return np.isfinite(self.item_features[:, 0])

    def score(self, asked: Matrix, queries: Integers, others: Integers, threads: int) -> Scores:
        items = self.item_features

        def score(queries: Integers, others: Integers) -> Scores:
            scores, lanes = np.empty(len(queries), np.float32), np.empty(LANES, np.float32)
            _products(asked, items, np.stack([queries, others], dtype=np.int64), lanes, scores)
            return scores

        return in_pieces(score, queries, others, threads)

    def search(
        self, asked: Matrix, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        items = self.item_features
        if not self.approximate() or is_small_job(queries, allowed):
            popularity = np.zeros(len(items), np.int8)
            exact = Dense(
                lambda some: asked[some] @ items.T, popularity, positive=True, outside=True
            )
            return exact.top_k(k, queries, allowed, threads)
        among = self.present() if allowed is None else self.present() & allowed
        index = VectorIndex(items, among, self.metadata["seed"])

        def search(batch: Integers, threads: int) -> CSR:
            proposed = index.nearest(np.nan_to_num(asked[batch]), k, threads)
            return self.best_of(asked, k, batch, proposed, threads)

        return in_batches(search, queries, threads)

    def approximate(self) -> bool:
        return are_too_many(int(self.present().sum()), self.item_features.shape[1])

    def selective(self) -> bool:
        return not self.metadata.get("roots")


def _usual_width(lists: pl.Series) -> int:
    return int(np.bincount(lists.list.len().drop_nulls().to_numpy(), minlength=1).argmax())


@kernel
def _products(
    left: Matrix, right: Matrix, pairs: NDArray[Any], lanes: Scores, products: Scores
) -> None:
    width = left.shape[1]
    for pair in range(len(products)):
        xs, ys = at(left, pairs[0, pair] * width), at(right, pairs[1, pair] * width)
        sums = filled(0, np.float32, LANES)
        for place in range(0, width, LANES):
            sums = sums + load(xs, place, LANES) * load(ys, place, LANES)
        store(at(lanes, 0), 0, sums)
        total = np.float32(0)
        for lane in range(LANES):
            total += at(lanes, 0)[lane]
        at(products, 0)[pair] = total
