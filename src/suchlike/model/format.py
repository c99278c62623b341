"""The model file: every key of its manifest and every array's name. See docs/model-format.md.

What was learned lies in sections, each of which packs and checks itself.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from suchlike.core import forks
from suchlike.core.csr import CSR, Integers
from suchlike.core.errors import InputError
from suchlike.core.storage import FORMAT, Archive, Array, Texts, pack_texts
from suchlike.core.storage.ids import Ids
from suchlike.core.storage.sections import INTEGERS, Arrays, Packed, require
from suchlike.core.storage.stored_csr import StoredCSR, pack_csr
from suchlike.evaluation.validation import ValidationResult
from suchlike.model.migrations import migrate
from suchlike.model.options import FitOptions

if TYPE_CHECKING:
    from suchlike.data import Catalog, Labels
    from suchlike.data.dataset import Dataset
    from suchlike.data.facets import Facets
    from suchlike.measures import KNNConfig

T = TypeVar("T")
COLUMNS, BLEND, USER_RANKER = "columns", "blend", "user_ranker"  # sections
NEXT_ITEMS, TRENDS, DEAD_STOCK = "next_items", "trends", "dead_stock"
CLICKS = "clicks_"  # and a shelf's name
PURPOSES = "shelves", "recommendations", "baskets", "similar_users"  # each has a measure
_COUNTS = (
    *("events", "users", "items", "items_with_events", "items_with_shelves"),
    *("items_in_catalog", "labels"),
)
OWN_LABELS = "own_labels"  # the section that holds what they bar from shelves
_MEASURE = "measure", "params", "binary", "normalize", "shrink", "min_overlap", "mutual"


class Counts(NamedTuple):
    events: int
    users: int
    items: int
    items_with_events: int  # these come first
    items_with_shelves: int
    items_in_catalog: int
    labels: int


@dataclass(frozen=True, kw_only=True)
class StoredMeasure:
    """A `KNNConfig` in plain values, which queries can read without loading Numba."""

    settings: Mapping[str, Any]  # by the names of the fit's options
    k: int | None
    by: Literal["items", "users"]
    uses_values: bool
    by_basket: bool
    description: str  # of what serves its purpose, which may be more than this measure

    @classmethod
    def of(cls, config: "KNNConfig", *, by_basket: bool) -> Self:
        return cls(
            settings={name: getattr(config.similarity, name) for name in _MEASURE},
            k=config.k,
            by=config.by,
            uses_values=not config.similarity.counts_presence,
            by_basket=by_basket,
            description=f"{config}, by basket" if by_basket else str(config),
        )

    def pack(self) -> dict[str, Any]:
        return {
            "similarity": self.settings,
            "k": self.k,
            "by": self.by,
            "uses_values": self.uses_values,
            "by_basket": self.by_basket,
            "description": self.description,
        }

    @classmethod
    def unpack(cls, meta: Mapping[str, Any]) -> Self:
        return cls(
            settings={name: meta["similarity"][name] for name in _MEASURE},
            k=_typed(meta["k"], int | None),
            by=meta["by"],
            uses_values=meta["uses_values"],
            by_basket=meta["by_basket"],
            description=_typed(meta["description"], str),
        )


@dataclass(frozen=True, kw_only=True)
class Metadata:
    counts: Counts
    values: Literal["presence", "rating", "quantity"]
    k: int
    options: Mapping[str, Any]  # as `FitOptions.as_table` gives them
    cleans_events: bool = True  # `EventOptions.clean`, which the first releases lacked
    removed: Mapping[str, Sequence[str]]  # digests of the ids of "users" and "items"
    measures: Mapping[str, StoredMeasure]  # by purpose
    leaderboards: Mapping[str, Any]  # by purpose, where tuning decided
    validation: Mapping[str, ValidationResult]  # by section, also for one that was not kept
    is_update: bool = False  # if so, those two are from an earlier fit

    def pack(self) -> dict[str, Any]:
        return {
            "counts": dict(zip(_COUNTS, self.counts, strict=True)),
            "values": self.values,
            "k": self.k,
            "options": self.options,
            "cleans_events": self.cleans_events,
            "removed": self.removed,
            **{purpose: self.measures[purpose].pack() for purpose in PURPOSES},
            "is_update": self.is_update,
            "leaderboards": self.leaderboards,
            "validation": {name: result.pack() for name, result in self.validation.items()},
        }

    @classmethod
    def unpack(cls, meta: Mapping[str, Any]) -> Self:
        counts = Counts(*(_typed(meta["counts"][name], int) for name in _COUNTS))
        require(0 <= counts.items_with_events <= counts.items and _typed(meta["k"], int) > 0)
        return cls(
            counts=counts,
            values=meta["values"],
            k=meta["k"],
            options=_typed(meta["options"], dict),
            cleans_events=meta["cleans_events"],
            removed=_typed(meta["removed"], dict),
            measures={purpose: StoredMeasure.unpack(meta[purpose]) for purpose in PURPOSES},
            is_update=bool(meta.get("is_update")),
            leaderboards=_typed(meta["leaderboards"], dict),
            validation={n: ValidationResult.unpack(v) for n, v in meta["validation"].items()},
        )


class SignalInfo(NamedTuple):
    columns: tuple[str, ...]  # that it reads
    kind: str


@dataclass(kw_only=True, eq=False)
class Tables:
    """The arrays that a fit works out. Neighbours that are the very same object are stored once."""

    popularity: Integers  # of the items with events
    last_sold: NDArray[np.int64] | None
    shelves: CSR
    baskets: CSR
    recommendations: CSR  # of items, or of users
    spare: CSR | None = None  # the neighbours that follow those in `baskets`
    events: Mapping[str, Array] = field(default_factory=dict)  # as `pack_events` gives them
    histories: CSR | None = None
    weights: NDArray[np.float32] | None = None  # the histories' values, if they are normalised
    disliked: CSR | None = None  # users by items: seen, but no evidence of liking
    sections: dict[str, Packed] = field(default_factory=dict)


def pack_model(metadata: Metadata, dataset: "Dataset", tables: Tables) -> Archive:
    """Without histories, it holds nothing of the events but their items and titles."""
    from suchlike.data.matrices.interactions import NEVER
    from suchlike.model import serialize_dataset

    items, padding = dataset.items, (0, len(dataset.items) - len(tables.popularity))
    arrays: dict[str, Array] = {**pack_texts("items", items["item"])}
    if items["title"].count():
        arrays |= pack_texts("titles", items["title"])
    arrays["popularity"] = np.pad(tables.popularity, padding)
    if tables.last_sold is not None:
        arrays["last_sold"] = np.pad(tables.last_sold, padding, constant_values=NEVER)
    arrays |= pack_csr("shelves", tables.shelves)
    if tables.baskets is not tables.shelves:
        arrays |= pack_csr("baskets", tables.baskets)
    if dataset.catalog is not None:
        arrays |= serialize_dataset.pack_catalog(dataset.catalog)
    if dataset.labels is not None:
        arrays |= serialize_dataset.pack_labels(dataset.labels)
    if tables.histories is not None:
        arrays |= pack_csr("histories", tables.histories)
        arrays |= tables.events
        if tables.recommendations is not tables.baskets:
            arrays |= pack_csr("recommendations", tables.recommendations)
        if tables.spare is not None:
            arrays |= pack_csr("spare", tables.spare)
        if tables.weights is not None:
            arrays["weights"] = tables.weights
        if tables.disliked is not None and len(tables.disliked.indices):
            arrays |= pack_csr("disliked", tables.disliked.with_values(None))
    bare = Archive(metadata.pack() | {"sections": {}}, arrays, version=FORMAT)
    return with_sections(bare, tables.sections)


def with_sections(archive: Archive, sections: Mapping[str, Packed]) -> Archive:
    metas, arrays = dict(archive.facts["sections"]), dict(archive.arrays)
    for name, (meta, own) in sections.items():
        metas[name] = meta
        arrays |= {f"{name}.{part}": array for part, array in own.items()}
    return Archive({**archive.facts, "sections": metas}, arrays, version=FORMAT)


class ModelFile:
    """Reads what `pack_model` wrote, in this release or an earlier one, each part on first need.

    Types and lengths are checked on opening, and an array's entries when they are first read.
    """

    def __init__(self, archive: Archive) -> None:
        with archive.reading("its manifest"):
            self.archive = archive = migrate(archive)
            self.metadata = metadata = Metadata.unpack(archive.facts)
            self._sections: dict[str, Any] = _typed(archive.facts["sections"], dict)
            self._arrays = Arrays(archive.arrays)
            self.counts, self.k, self.size = metadata.counts, metadata.k, metadata.counts.items
            self.shelves_only = bool(metadata.options.get("shelves_only"))
            self.rules: Mapping[str, Any] = _typed(metadata.options.get("rules", {}), dict)
            self.column: str | None = metadata.options.get("column")
            self.has_blend = BLEND in metadata.validation  # even if it is not stored
            self.has_histories = "histories.indptr" in self._arrays
            self._open_items()
            self.recommendations = self.baskets
            self.disliked: StoredCSR | None = None
            self.spare: StoredCSR | None = None
            if self.has_histories:
                self._open_users()

    def _open_items(self) -> None:
        arrays, size, with_events = self._arrays, self.size, self.counts.items_with_events
        arrays.lazy_texts("items", size)
        arrays.lazy("popularity", INTEGERS, size, (0, 2**40))
        if "titles.starts" in arrays:
            arrays.lazy_texts("titles", size)
        if "last_sold" in arrays:
            arrays.lazy("last_sold", "i8", size)
        is_for_all = self.has_blend or self.column is not None or self.has_section(OWN_LABELS)
        shelved = size if is_for_all else with_events
        self.baskets = self.shelves = arrays.lazy_csr("shelves", shelved, shelved, size)
        if "baskets.indptr" in arrays:
            self.baskets = arrays.lazy_csr("baskets", with_events, with_events, size)

    def _open_users(self) -> None:
        arrays, users, with_events = self._arrays, self.counts.users, self.counts.items_with_events
        measure = self.metadata.measures["recommendations"]
        arrays.lazy_texts("users", users)
        self._weights = self._histories = arrays.lazy_csr(
            "histories", users, with_events, self.size
        )
        if "weights" in arrays:
            weights = arrays.lazy("weights", "f4", len(self._histories.indices))
            self._weights = replace(self._histories, values=weights)
        elif not measure.uses_values:
            self._weights = replace(self._histories, values=None)
        if measure.by == "users":
            self.recommendations = arrays.lazy_csr("recommendations", users, users, users)
        elif "recommendations.indptr" in arrays:
            shape = with_events, with_events, self.size
            self.recommendations = arrays.lazy_csr("recommendations", *shape)
        if "spare.indptr" in arrays:
            self.spare = arrays.lazy_csr("spare", with_events, with_events, self.size)
        if "disliked.indptr" in arrays:
            self.disliked = arrays.lazy_csr("disliked", users, with_events, self.size)

    def has_section(self, name: str) -> bool:
        return name in self._sections

    def section(self, name: str, unpack: Callable[..., T], *context: Any) -> T:
        """What a `Section`'s `unpack` makes of it."""
        with self.archive.reading(f"its section {name!r}"):
            return unpack(self._sections[name], Arrays(self._arrays, f"{name}."), *context)

    @cached_property
    def signals(self) -> dict[str, SignalInfo]:
        """The catalogue's signals by name, without loading them."""
        with self.archive.reading("its signals"):
            stored = self._sections[COLUMNS]["signals"] if COLUMNS in self._sections else []
            return {each["name"]: SignalInfo((*each["columns"],), each["kind"]) for each in stored}

    def knn_config(self, purpose: str) -> "KNNConfig":
        from suchlike.measures import KNNConfig, MeasureConfig

        stored = self.metadata.measures[purpose]
        with self.archive.reading(f"the measure for {purpose}"):
            return KNNConfig(MeasureConfig(**stored.settings), stored.k, stored.by)

    @cached_property
    def options(self) -> FitOptions:
        with self.archive.reading("its options"):
            return FitOptions.from_table(self.metadata.options)

    @cached_property
    def items(self) -> Ids:
        runs = [0, self.counts.items_with_events, self.size]
        return Ids("item", Texts(self._arrays, "items"), runs)

    @cached_property
    def titles(self) -> Texts | None:
        return Texts(self._arrays, "titles") if "titles.starts" in self._arrays else None

    @cached_property
    def popularity(self) -> NDArray[np.int64]:
        return self._arrays["popularity"][:].astype(np.int64)

    @property
    def last_sold(self) -> NDArray[np.int64] | None:
        return self._arrays["last_sold"][:] if "last_sold" in self._arrays else None

    @property
    def has_event_types(self) -> bool:
        return "events.type" in self._arrays

    @cached_property
    def journal_serials(self) -> Mapping[str, int]:
        """For each journal's id, the serial of the last event that the model holds."""
        if "events.reading" not in self._arrays:
            return {}
        with self.archive.reading("its journals"):
            return dict(json.loads(self._arrays["events.reading"][:].tobytes()).get("journals", {}))

    @cached_property
    def users(self) -> Ids:
        self._need_histories()
        return Ids("user", Texts(self._arrays, "users"), [0, self.counts.users])

    @property
    def histories(self) -> StoredCSR:
        self._need_histories()
        return self._histories

    @property
    def weights(self) -> StoredCSR:
        """The histories, with the values that recommendations count."""
        self._need_histories()
        return self._weights

    @cached_property
    def dataset(self) -> "Dataset":
        """What the model was fitted on."""
        from suchlike.data.dataset import Dataset, no_events
        from suchlike.model.serialize_dataset import unpack_events

        if self.shelves_only:
            self._need_histories()
        with self._reading_tables():
            events = no_events()
            if self.has_histories:
                sizes = self.counts.events, self.counts.users, self.counts.items_with_events
                events = unpack_events(self._arrays, *sizes, self.metadata.values)
            dataset = Dataset(events, self.catalog, self.labels, self.metadata.removed)
            require((len(dataset.items) if dataset.catalog else len(events.items)) == self.size)
        return dataset

    @cached_property
    def catalog(self) -> "Catalog | None":
        from suchlike.model.serialize_dataset import unpack_catalog

        with self._reading_tables():
            catalog = unpack_catalog(self._arrays)
            require(len(catalog or ()) == self.counts.items_in_catalog)
        return catalog

    @cached_property
    def labels(self) -> "Labels | None":
        from suchlike.model.serialize_dataset import unpack_labels

        with self._reading_tables():
            return unpack_labels(self._arrays)

    @cached_property
    def facets(self) -> "Facets":
        """The catalogue, with a row for each item."""
        import polars as pl

        from suchlike.data.dataset import UNKNOWN, positions
        from suchlike.data.facets import Facets

        if (catalog := self.catalog) is None:
            raise InputError("Rules on columns need a catalogue. Fit the model with --catalog.")
        rows = pl.Series(positions(self.items.texts.to_series(), catalog.items))
        table = catalog.table.select(pl.all().gather(rows.replace(UNKNOWN, None)))
        return Facets(table, self.metadata.options.get("kinds"))

    def _reading_tables(self) -> AbstractContextManager[None]:
        from polars.exceptions import PanicException, PolarsError

        forks.require_polars()
        return self.archive.reading("a table", OSError, PanicException, PolarsError)

    def _need_histories(self) -> None:
        if self.shelves_only:
            raise InputError(
                "This model was fitted with --shelves-only, so it holds no users or events. "
                "Ask about items, or fit it again without that flag."
            )
        if not self.has_histories:
            raise InputError("This model was fitted on no events, so it knows no users.")


def _typed(value: T, kind: Any) -> T:
    require(isinstance(value, kind))
    return value
