"""Vectors, histograms, images and embedded text: the cosine of dense vectors."""

from collections import defaultdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike import progress
from suchlike.content import images, kinds, pretrained
from suchlike.content.encoder import ColumnEncoder, Context, Mask, Scores, in_batches, in_pieces
from suchlike.content.kinds import ColumnSpec, Kind
from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, filled, load, store
from suchlike.core.csr import CSR, Integers
from suchlike.data import values
from suchlike.engine.dense import Dense
from suchlike.measures.vector_index import Matrix, VectorIndex, are_too_many, is_small_job

_LANES = 8


class Vectors(ColumnEncoder[Matrix]):
    """Rows of unit length, padded to whole SIMD vectors. A missing value's row is all NaN."""

    @classmethod
    def fit(cls, cells: pl.Series, choice: ColumnSpec, context: Context) -> Self:
        width = kinds.usual_width(values.number_lists(kinds.sample_of(cells)))
        facts = {"width": max(width, 1), "roots": choice.kind == Kind.HISTOGRAM}
        return cls._of(cls(facts, {})._read(cells, context), facts, context, centred=False)

    @classmethod
    def _of(cls, raw: Matrix, facts: dict[str, Any], context: Context, *, centred: bool) -> Self:
        count = np.count_nonzero(raw.any(axis=1))
        centre = raw.sum(axis=0, dtype=np.float64) / (count + 1) * centred
        arrays = {"centre": centre.astype(np.float32)}
        vectors = cls(facts, arrays)._unit(raw).astype(np.float16).ravel()
        return cls(facts | {"seed": context.seed}, arrays | {"vectors": vectors})

    def _read(self, cells: pl.Series, context: Context) -> Matrix:
        """Zeros where the value is missing."""
        vectors = values.as_vectors(cells, self.facts["width"])
        return np.sqrt(vectors.clip(min=0)) if self.facts["roots"] else vectors

    def _unit(self, raw: Matrix) -> Matrix:
        centre = self.arrays["centre"][:]
        vectors = np.zeros((len(raw), len(centre) + -len(centre) % _LANES), np.float32)
        if raw.any():
            np.subtract(raw, centre, vectors[:, : len(centre)], where=raw.any(1, keepdims=True))
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
        vectors /= np.where(lengths > 0, lengths, np.nan)[:, np.newaxis]
        return vectors

    @cached_property
    def own(self) -> Matrix:
        width = len(self.arrays["centre"])
        return self.arrays["vectors"][:].reshape(-1, width + -width % _LANES).astype(np.float32)

    def encode(self, cells: pl.Series, context: Context) -> Matrix:
        return self._unit(self._read(cells, context)).astype(np.float16).astype(np.float32)

    def present(self) -> Mask:
        return np.isfinite(self.own[:, 0])

    def score(self, asked: Matrix, queries: Integers, others: Integers, threads: int) -> Scores:
        own = self.own

        def score(queries: Integers, others: Integers) -> Scores:
            scores, lanes = np.empty(len(queries), np.float32), np.empty(_LANES, np.float32)
            _products(asked, own, np.stack([queries, others], dtype=np.int64), lanes, scores)
            return scores

        return in_pieces(score, queries, others, threads)

    def search(
        self, asked: Matrix, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        own = self.own
        if not self.approximate() or is_small_job(queries, allowed):
            popularity = np.zeros(len(own), np.int8)
            exact = Dense(lambda some: asked[some] @ own.T, popularity, positive=True, outside=True)
            return exact.top_k(k, queries, allowed, threads)
        among = self.present() if allowed is None else self.present() & allowed
        index = VectorIndex(own, among, self.facts["seed"])

        def search(batch: Integers) -> CSR:
            proposed = index.nearest(np.nan_to_num(asked[batch]), k, threads)
            return self.best_of(asked, k, batch, proposed, threads)

        return in_batches(search, queries)

    def approximate(self) -> bool:
        return are_too_many(int(self.present().sum()), self.own.shape[1])

    def selective(self) -> bool:
        return not self.facts.get("roots")


class Meanings(Vectors):
    """Text, as a pretrained model embeds it."""

    @classmethod
    def fit(cls, cells: pl.Series, choice: ColumnSpec, context: Context) -> Self:
        facts = {"model": context.model}
        return cls._of(cls(facts, {})._read(cells, context), facts, context, centred=True)

    def _read(self, cells: pl.Series, context: Context) -> Matrix:
        model, texts = pretrained.text_model(self.facts["model"]), values.as_text(cells)
        filled, vectors = texts.is_not_null().arg_true(), []
        with progress.task("Embedding text", len(filled)) as advance:
            for vector in pool.each(model.embed, texts.drop_nulls(), context.threads):
                vectors.append(vector)
                advance(1)
        return _spread(dict(zip(filled, vectors, strict=True)), len(cells))


class Pictures(Meanings):
    """The mean over an item's images: of colour and layout, or of a pretrained model's vectors."""

    def _read(self, cells: pl.Series, context: Context) -> Matrix:
        model = pretrained.image_model(self.facts["model"]) if self.facts["model"] else None
        lists = images.names_in(cells)
        names = list(dict.fromkeys(name for names in lists for name in names))
        faults: dict[str, str] = {}

        def describe(some: list[str]) -> dict[str, Any]:
            opened = {}
            for name in some:
                try:
                    opened[name] = context.images.open(name, model.side if model else images.SIDE)
                except images.UnusableImageError as error:
                    faults[name] = str(error)
            if not opened:
                return {}
            pixels = list(opened.values())
            vectors = map(model.embed, pixels) if model else images.colour_and_layout(pixels)
            return dict(zip(opened, vectors, strict=True))

        batches = [names[at : at + 32] for at in range(0, len(names), 32)]
        described: dict[str, Any] = {}
        threads = max(context.threads, 8 * context.images.fetch)  # downloads mostly wait
        with progress.task("Reading images", len(batches)) as advance:
            for batch in pool.each(describe, batches, threads):
                described |= batch
                advance(1)
        by_fault = defaultdict(list)
        for name in filter(faults.__contains__, names):
            by_fault[faults[name]].append(name)
        for fault, which in by_fault.items():
            context.notes.append(images.fault_note(cells.name, fault, which))
        usable = ([described[name] for name in names if name in described] for names in lists)
        return _spread(
            {row: sum(some) / len(some) for row, some in enumerate(usable) if some}, len(cells)
        )

    def selective(self) -> bool:
        return bool(self.facts["model"])


def _spread(vectors: dict[int, Any], count: int) -> Matrix:
    matrix = np.zeros((count, len(next(iter(vectors.values()), [0]))), np.float32)
    for row, vector in vectors.items():
        matrix[row] = vector
    return matrix


@kernel
def _products(
    left: Matrix, right: Matrix, pairs: NDArray[Any], lanes: Scores, products: Scores
) -> None:
    width = left.shape[1]
    for pair in range(len(products)):
        xs, ys = at(left, pairs[0, pair] * width), at(right, pairs[1, pair] * width)
        sums = filled(0, np.float32, _LANES)
        for place in range(0, width, _LANES):
            sums = sums + load(xs, place, _LANES) * load(ys, place, _LANES)
        store(at(lanes, 0), 0, sums)
        total = np.float32(0)
        for lane in range(_LANES):
            total += at(lanes, 0)[lane]
        at(products, 0)[pair] = total
