"""Encodes images, and text through a pretrained model, as dense vectors."""

from collections import defaultdict
from typing import Any, Self

import numpy as np
import polars as pl

from suchlike import progress
from suchlike.content import images, pretrained
from suchlike.content.encoder import Context
from suchlike.content.kinds import ColumnSpec
from suchlike.content.vectors import VectorEncoder
from suchlike.core.compiled import pool
from suchlike.data import values
from suchlike.measures.vector_index import Matrix


class TextEmbeddings(VectorEncoder):
    """Text, as a pretrained model embeds it."""

    parses_cells = False

    @classmethod
    def fit(cls, cells: pl.Series, spec: ColumnSpec, context: Context) -> Self:
        metadata = {"model": context.model}
        return cls._of(cls(metadata, {})._read(cells, context), metadata, context, centred=True)

    def _read(self, cells: pl.Series, context: Context) -> Matrix:
        model, texts = pretrained.text_model(self.metadata["model"]), values.as_text(cells)
        filled, vectors = texts.is_not_null().arg_true(), []
        with progress.task("Embedding text", len(filled)) as advance:
            for vector in pool.each(model.embed, texts.drop_nulls(), context.threads):
                vectors.append(vector)
                advance(1)
        return _spread(dict(zip(filled, vectors, strict=True)), len(cells))


class ImageEmbeddings(TextEmbeddings):
    """The mean over an item's images: of colour and layout, or of a pretrained model's vectors."""

    def _read(self, cells: pl.Series, context: Context) -> Matrix:
        model = pretrained.image_model(self.metadata["model"]) if self.metadata["model"] else None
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
        return bool(self.metadata["model"])


def _spread(vectors: dict[int, Any], count: int) -> Matrix:
    matrix = np.zeros((count, len(next(iter(vectors.values()), [0]))), np.float32)
    for row, vector in vectors.items():
        matrix[row] = vector
    return matrix
