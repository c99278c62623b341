"""Encodes images, and text through a pretrained model, as dense vectors."""

from collections import defaultdict
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from suchlike import progress
from suchlike.content import decoding, images
from suchlike.content.encoder import Context
from suchlike.content.kinds import ColumnSpec
from suchlike.content.pretrained import ImageModel, TextModel
from suchlike.content.vectors import VectorEncoder
from suchlike.core.compiled import pool
from suchlike.data.parsing import values
from suchlike.measures.vector_index import Matrix

_DOWNLOAD_THREADS = 8  # at least, since downloads mostly wait


class _Embeddings(VectorEncoder):
    """Vectors that are computed from the cells, and centred on the catalogue's mean."""

    _MODEL: ClassVar[type[TextModel | ImageModel]]
    parses_cells = False

    @staticmethod
    def detect(sample: pl.Series) -> None:
        return None

    @classmethod
    def fit(cls, cells: pl.Series, spec: ColumnSpec, context: Context) -> Self:
        reader = cls({"model": None}, {})
        if context.model:
            reader._model = cls._MODEL({"model": context.model}, is_new=True)
            reader.metadata = reader._model.metadata
            at = f" at revision {revision}" if (revision := reader.metadata["revision"]) else ""
            context.notes.append(f"Model {context.model}{at}: {reader._model.summary()}.")
        return cls._of(reader._read(cells, context), reader.metadata, context, centred=True)

    @cached_property
    def _model(self) -> Any:
        return self.metadata["model"] and self._MODEL(self.metadata)


class TextEmbeddings(_Embeddings):
    """Text, as a pretrained model embeds it."""

    _MODEL = TextModel

    def _read(self, cells: pl.Series, context: Context) -> Matrix:
        texts = values.as_text(cells)
        filled, vectors = texts.is_not_null().arg_true(), []
        with progress.task("Embedding text", len(filled)) as advance:
            for vector in pool.each(self._model.embed, texts.drop_nulls(), context.threads):
                vectors.append(vector)
                advance(1)
        return _as_matrix(dict(zip(filled, vectors, strict=True)), len(cells))


class ImageEmbeddings(_Embeddings):
    """The mean over an item's images: of colour and layout, or of a pretrained model's vectors."""

    _MODEL = ImageModel

    def _read(self, cells: pl.Series, context: Context) -> Matrix:
        model, lists = self._model, images.names_in(cells)
        names = list(dict.fromkeys(name for names in lists for name in names))
        links = sum(map(images.is_url, names)) if context.images.fetch else 0
        threads = max(context.threads, _DOWNLOAD_THREADS) if links else context.threads
        read, faults = context.images.reader(links, threads), dict[str, str]()

        def describe(batch: list[str]) -> dict[str, Any]:
            opened = {}
            for name in batch:
                try:
                    opened[name] = (model.pixels if model else decoding.square)(read(name))
                except images.UnusableImageError as error:
                    faults[name] = str(error)
            if not opened:
                return {}
            pixels = list(opened.values())
            vectors = map(model.embed, pixels) if model else decoding.colour_and_layout(pixels)
            return dict(zip(opened, vectors, strict=True))

        size = 1 if links or model else 32
        batches = [names[at : at + size] for at in range(0, len(names), size)]
        described: dict[str, Any] = {}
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
        return _as_matrix(
            {row: sum(some) / len(some) for row, some in enumerate(usable) if some}, len(cells)
        )

    def selective(self) -> bool:
        return bool(self.metadata["model"])


def _as_matrix(vectors: dict[int, Any], count: int) -> Matrix:
    """The vectors in their rows, and zeros in the others."""
    matrix = np.zeros((count, len(next(iter(vectors.values()), [0]))), np.float32)
    for row, vector in vectors.items():
        matrix[row] = vector
    return matrix
