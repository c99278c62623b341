"""Arm B of an experiment where it is no model: the bestsellers, or a shop's own shelves."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from suchlike import progress
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.core.storage import is_archive
from suchlike.model import Model, load
from suchlike.recommenders.clicks import CLICKED_SHELVES
from suchlike.recommenders.explanation import Explanation
from suchlike.recommenders.features.names import LABELS
from suchlike.recommenders.lookup import MostPopular, SingleSignal
from suchlike.recommenders.protocols import Mask, Recommender
from suchlike.recommenders.query import Query
from suchlike.server.settings import Versus

RULE = "bestsellers"


def read_versus(given: str, path: Path, folder: Path) -> Versus:
    """Works out what `--versus` names. A file of shelves is copied, so that it cannot change."""
    other = Path(given)
    experiment = f"{path.name} against {other.name}"
    if given == RULE:
        return Versus(experiment)
    if not other.exists():
        raise InputError(f"--versus takes a model, a file of shelves or {RULE}: {other} is none.")
    if is_archive(other):
        return Versus(experiment, is_model=True)

    from suchlike.data import read_labels
    from suchlike.data.dataset import labels_frame

    labels_frame(labels := read_labels(other)).write_ipc(copy := folder / "versus.arrow")
    if not (known := len(_OwnShelves.read(copy, load(path)).table.indices)):
        raise InputError(
            f"No row of {other} pairs two of the model's items. Spell their ids alike."
        )
    progress.note(f"Arm B shows {known:,} of the {len(labels):,} pairs in {other}.")
    return Versus(experiment, shelves=copy)


def baseline(versus: Versus | None, model: Model) -> dict[str, Recommender]:
    """The recommenders of the shelves that take part."""
    if versus is None or versus.is_model:
        return {}
    if versus.shelves is None:
        return dict.fromkeys(CLICKED_SHELVES, _Bestsellers(model.file.popularity))
    return {"similar": _OwnShelves.read(versus.shelves, model)}


class _Bestsellers(MostPopular):
    def describe(self, query: Query, pairs: CSR) -> Sequence[Explanation]:
        return [Explanation("a bestseller", self.name)] * len(pairs.indices)


@dataclass(frozen=True, eq=False)
class _OwnShelves(SingleSignal):
    table: CSR
    name = LABELS

    @classmethod
    def read(cls, path: Path, model: Model) -> "_OwnShelves":
        """Each shelf in the order of `rank`, or else of the file."""
        import polars as pl

        from suchlike.data.dataset import UNKNOWN, positions

        pairs, items = pl.read_ipc(path), model.file.items.texts.to_series()
        if "label" in pairs.columns:
            pairs = pairs.filter(pl.col("label").fill_null(1) > 0)
        if "rank" in pairs.columns:
            pairs = pairs.sort("rank", nulls_last=True, maintain_order=True)
        pairs = (
            pl.DataFrame({name: positions(pairs[name], items) for name in ("item", "similar_item")})
            .filter(pl.min_horizontal(pl.all()) != UNKNOWN, pl.nth(0) != pl.nth(1))
            .unique(maintain_order=True)
            .sort("item", maintain_order=True)
            .with_columns(score=(1 / pl.int_range(1, pl.len() + 1).over("item")).cast(pl.Float32))
        )
        item, other, score = (column.to_numpy() for column in pairs)
        return cls(
            CSR.from_sizes(np.bincount(item, minlength=len(items)), other, score, len(items))
        )

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        return self.table.take(query.items).head(k)

    def describe(self, query: Query, pairs: CSR) -> Sequence[Explanation]:
        return [Explanation("on the shop's own shelf", self.name)] * len(pairs.indices)
