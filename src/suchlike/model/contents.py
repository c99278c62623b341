"""The sections of a model, each opened when a query first needs it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from suchlike.errors import InputError
from suchlike.model.ids import Ids
from suchlike.model.stored_rows import StoredRows
from suchlike.storage import Archive, Texts

if TYPE_CHECKING:
    from suchlike.data import Events
    from suchlike.engine import Signal
    from suchlike.measures import Similarity
    from suchlike.model.inputs import Inputs


class Contents:
    """Reads what `assemble` wrote.

    Items with events come first and are the columns of every table. Those that only the
    catalogue names follow, so a catalogue changes no score.
    """

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.facts = archive.facts
        self.arrays = archive.arrays
        self.k: int = self.facts["k"]
        self.width: int = self.facts["counts"]["items_with_events"]
        self.has_histories = "histories.indptr" in self.arrays
        self.recommends_by_users = self.facts["recommendations"]["by"] == "users"

    @cached_property
    def items(self) -> Ids:
        texts = Texts(self.arrays, "items")
        return Ids("item", texts, [0, self.width, len(texts)])

    @cached_property
    def titles(self) -> Texts | None:
        return Texts(self.arrays, "titles") if "titles.starts" in self.arrays else None

    @cached_property
    def popularity(self) -> NDArray[np.int64]:
        return self.arrays["popularity"][:].astype(np.int64)

    @cached_property
    def most_popular(self) -> NDArray[np.intp]:
        """Items, best-selling first. One that a single person took would give that person away."""
        shared = np.flatnonzero(self.popularity >= 2)
        return shared[np.argsort(-self.popularity[shared], kind="stable")]

    @cached_property
    def shelves(self) -> StoredRows:
        return StoredRows(self.arrays, "shelves", self.width)

    @cached_property
    def baskets(self) -> StoredRows:
        if "baskets.indptr" not in self.arrays:
            return self.shelves
        return StoredRows(self.arrays, "baskets", self.width)

    @cached_property
    def recommendations(self) -> StoredRows:
        if "recommendations.indptr" not in self.arrays:
            return self.baskets
        width = self.facts["counts"]["users"] if self.recommends_by_users else self.width
        return StoredRows(self.arrays, "recommendations", width)

    @cached_property
    def weights(self) -> StoredRows:
        """The histories, with the values that recommendations count."""
        if "weights" in self.arrays:
            return self.histories.with_values(self.arrays["weights"])
        uses_values = self.facts["recommendations"]["uses_values"]
        return self.histories if uses_values else self.histories.with_values(None)

    @cached_property
    def users(self) -> Ids:
        self._need_histories()
        texts = Texts(self.arrays, "users")
        return Ids("user", texts, [0, len(texts)])

    @cached_property
    def histories(self) -> StoredRows:
        self._need_histories()
        return StoredRows(self.arrays, "histories", self.width)

    def events(self) -> "Events":
        from suchlike.model.sources import unpack_events

        self._need_histories()
        return unpack_events(self.archive)

    def inputs(self) -> "Inputs":
        from suchlike.model.inputs import Inputs, unpack_labels
        from suchlike.model.sources import unpack_catalog

        return Inputs(self.events(), unpack_catalog(self.archive), unpack_labels(self.archive))

    @cached_property
    def shelf_signal(self) -> "Signal":
        """The scorer that made the stored shelves, for when they run out."""
        if not self.has_histories:
            raise InputError(
                f"This model keeps {self.k} items a shelf, and with --shelves-only it has no "
                "events to find more. Ask for fewer, or fit it again with a larger -k."
            )
        similarity = _similarity(self.facts["shelves"])
        if self.facts["shelves"]["by_basket"]:
            return similarity.on_columns(*self.events().by_basket())
        return similarity.on_columns(self.histories.whole())

    @cached_property
    def user_signal(self) -> "Signal":
        return _similarity(self.facts["similar_users"]).on(self.histories.whole())

    def _need_histories(self) -> None:
        if not self.has_histories:
            raise InputError(
                "This model was fitted with --shelves-only, so it holds no users or events. "
                "Ask about items, or fit it again without that flag."
            )


def _similarity(record: dict[str, Any]) -> "Similarity":
    from suchlike.measures import Similarity

    return Similarity(**record["similarity"])
