"""All that the feature source for users and visits reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from suchlike.core.csr import CSR, union
from suchlike.core.storage.sections import Arrays, Packed
from suchlike.core.storage.validation import INTEGERS, expect_csr, require
from suchlike.data.matrices.sequences import Sequences
from suchlike.recommenders.features.history.kernels.products import BANDS, LANES
from suchlike.recommenders.features.history.svd import halved, item_vectors
from suchlike.recommenders.features.sequence.item_stats import STATS, ItemStats, item_stats
from suchlike.recommenders.features.sequence.neighbors import Neighbors
from suchlike.recommenders.features.sequence.pair_table import PairTable, count_pairs
from suchlike.recommenders.features.sequence.people import People
from suchlike.recommenders.features.sequence.profiles import Log, Matrix
from suchlike.recommenders.features.sequence.source import SequenceSource, Tables
from suchlike.recommenders.features.sequence.vectors import Vectors

_FOR_VECTORS = 20  # of an item's shared pairs


@dataclass(frozen=True, kw_only=True)
class TableSettings:
    """What must stay the same for a ranker to read new tables as it read those of its training."""

    unit: float  # of time, in microseconds
    of_visits: bool  # nobody returns, so there are only anonymous queries to learn from
    min_overlap: int | None  # the fewest people of any pair; by default, 2 for anonymous queries
    rank: int  # of the item vectors, which are left out if it is 0
    factors: int = 0  # of an FM's item vectors, likewise
    densities: bool = False  # whether each of a user's items is compared with each candidate
    type_rarity: Mapping[str, float]  # by the names of the events' types

    def pack(self) -> dict[str, Any]:
        return {
            "unit": self.unit,
            "of_visits": self.of_visits,
            "min_overlap": self.min_overlap,
            "rank": self.rank,
            "densities": self.densities,
            "factors": self.factors,
            "type_rarity": self.type_rarity,
        }


@dataclass(frozen=True, eq=False)
class SequenceTables:
    settings: TableSettings
    sequences: Sequences
    degrees: Matrix  # each item's number of people
    pairs: PairTable
    stats: Matrix
    vectors: Vectors
    factors: Vectors
    catalog: CSR | None  # each item's neighbours
    tuned: CSR | None = None  # likewise, by the tuned measure. It may hold one person's pairs

    @classmethod
    def fit(
        cls, sequences: Sequences, settings: TableSettings, catalog: CSR | None, threads: int
    ) -> Self:
        usual, unit = sequences.without_outsized(), settings.unit / sequences.tick
        taken = usual.events.where(usual.is_latest()).with_values(None)
        degrees, width = taken.column_sizes().astype(np.float32), taken.width
        given = settings.min_overlap
        least = (2, 1 + settings.of_visits) if given is None else (given, given)
        pairs = count_pairs(usual, degrees, unit, least, threads)
        vectors = np.zeros((width, 0), np.uint16)
        if settings.rank:
            if settings.of_visits:
                everyone = np.arange(width)
                shared = CSR(pairs.indptr, pairs.items, None, width).take(2 * everyone)
                itself = CSR.from_sizes(np.ones_like(everyone), everyone, None, width)
                taken = union([shared.head(_FOR_VECTORS), itself])
            vectors = halved(item_vectors(taken, settings.rank, 0, threads))
        factors = np.zeros((width, 0), np.uint16)
        if settings.factors:
            from suchlike.factorization.sequential import next_item_vectors

            factors = halved(next_item_vectors(usual.events, 0))
        stats = item_stats(usual, unit)
        return cls(settings, sequences, degrees, pairs, stats, vectors, factors, catalog)

    def for_anyone(self) -> Self:
        """With only what anonymous queries read, so that it holds nobody's history."""
        log, nobody = self.sequences, CSR.blank(1, len(self.degrees))
        return replace(
            self,
            sequences=replace(log, events=nobody, ages=log.ages[:0], types=None),
            pairs=self.pairs.shared(),
            tuned=None if self.tuned is None else CSR.blank(len(self.tuned), self.tuned.width),
            vectors=self.vectors if self.settings.of_visits else np.zeros_like(self.vectors),
            factors=np.zeros_like(self.factors),
        )

    @cached_property
    def source(self) -> SequenceSource:
        settings, degrees = self.settings, self.degrees
        unit, nothing = settings.unit / self.sequences.tick, CSR.blank(0, len(degrees))
        taken = nothing if settings.of_visits or not settings.rank else _taken(self.sequences, unit)
        rarity = [settings.type_rarity.get(name, 1.0) for name in self.sequences.type_names]
        # A stored visit is read as if it were going on now, as those of the training were.
        unit, has_private = np.inf if settings.of_visits else unit, not settings.of_visits
        # Of two items that read alike, the one that sells is the likelier.
        sellers = (degrees + 10) ** np.float32(0.4)
        tables = Tables(
            Log.of(self.sequences, unit, np.array(rarity, np.float32), degrees, has_private),
            self.pairs,
            ItemStats.of(self.stats, degrees),
            self.vectors,
            degrees,
            People.of(taken, degrees),
            Neighbors.of(nothing if self.catalog is None else self.catalog, sellers),
            Neighbors.of(nothing if self.tuned is None else self.tuned, sellers),
            self.factors,
        )
        return SequenceSource(tables, settings.densities)

    def pack(self) -> Packed:
        (sequences, arrays), narrow = self.sequences.pack(), np.min_scalar_type(len(self.stats))
        arrays |= {
            "degrees": self.degrees,
            "pairs.indptr": self.pairs.indptr,
            "pairs.items": self.pairs.items.astype(narrow),
            "pairs.codes": self.pairs.codes,
            "pairs.scales": self.pairs.scales,
            "stats": self.stats.ravel(),
            "vectors": self.vectors.ravel(),
        }
        if self.settings.factors:
            arrays["factors"] = self.factors.ravel()
        for name, table in ("catalog", self.catalog), ("tuned", self.tuned):
            if table is not None:
                arrays[f"{name}.indptr"] = table.indptr
                arrays[f"{name}.indices"] = table.indices.astype(narrow)
                arrays[f"{name}.values"] = table.values_or_ones()
        return {"settings": self.settings.pack(), "sequences": sequences}, arrays

    @classmethod
    def unpack(cls, meta: Mapping[str, Any], arrays: Arrays, size: int) -> Self:
        settings = TableSettings(**meta["settings"])
        expect_csr(arrays["pairs.indptr"], arrays["pairs.items"], 2 * size, size, INTEGERS)
        items = arrays["pairs.items"][:].astype(np.int32)
        pairs = PairTable(
            arrays["pairs.indptr"][:],
            items,
            arrays.read("pairs.codes", "u1", 8 * len(items)),
            arrays.read("pairs.scales", "f4", 8 * size),
        )
        require(settings.rank % (BANDS * LANES) == settings.factors % (BANDS * LANES) == 0)
        vectors, factors = (
            arrays.read(name, "u2", size * rank).reshape(size, rank)
            if rank
            else np.zeros((size, 0), np.uint16)
            for name, rank in (("vectors", settings.rank), ("factors", settings.factors))
        )
        require(bool((pairs.scales >= 0).all()))
        catalog, tuned = (
            CSR(*arrays.read_csr(name, size, size, INTEGERS), size)
            if f"{name}.indptr" in arrays
            else None
            for name in ("catalog", "tuned")
        )
        sequences = Sequences.unpack(meta["sequences"], arrays, size)
        if "degrees" in arrays:
            degrees = arrays.read("degrees", "f4", size)
        else:  # from release 0.3
            degrees = _taken(sequences, 1).column_sizes().astype(np.float32)
        return cls(
            settings,
            sequences,
            degrees,
            pairs,
            arrays.read("stats", "f4", size * len(STATS)).reshape(size, -1),
            vectors,
            factors,
            catalog,
            tuned,
        )


def _taken(sequences: Sequences, unit: float) -> CSR:
    """Each person's distinct items, with values that fall from 1 with age."""
    usual = sequences.without_outsized()
    recency = 1 / (1 + usual.ages / np.float32(unit))
    return usual.events.with_values(recency).where(usual.is_latest())
