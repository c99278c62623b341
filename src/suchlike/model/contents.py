"""The sections of a model, each opened when a query first needs it."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from suchlike.core import forks
from suchlike.core.errors import InputError
from suchlike.core.storage import Archive, Texts
from suchlike.core.storage.ids import Ids
from suchlike.model import soundness
from suchlike.model.stored_rows import StoredRows

if TYPE_CHECKING:
    from suchlike.data import Catalog
    from suchlike.data.dataset import Dataset
    from suchlike.data.facets import Facets
    from suchlike.model.scorers import Scorers


class Contents:
    """Reads what `assemble` wrote. Items with events come first, up to `width`."""

    def __init__(self, archive: Archive) -> None:
        if archive.file:
            soundness.check(archive)
        self.archive = archive
        self.facts = archive.facts
        self.arrays = archive.arrays
        self.k: int = self.facts["k"]
        self.size: int = self.facts["counts"]["items"]
        self.width: int = self.facts["counts"]["items_with_events"]
        self.has_histories = "histories.indptr" in self.arrays
        self.shelves_only: bool = self.facts["shelves_only"]
        self.has_blend = "blend" in self.facts["verdicts"]
        self.recommends_by_users = self.facts["recommendations"]["by"] == "users"

        # Callers compare these by identity, and two threads may each fill a cached property.
        self.shelves = StoredRows(self.arrays, "shelves", self.size)
        self.baskets = self._rows("baskets", self.size) or self.shelves
        width = self.facts["counts"]["users"] if self.recommends_by_users else self.size
        self.recommendations = self._rows("recommendations", width) or self.baskets
        if self.has_histories:
            self._histories = self._weights = StoredRows(self.arrays, "histories", self.size)
            if "weights" in self.arrays or not self.facts["recommendations"]["uses_values"]:
                self._weights = self._histories.with_values(self.arrays.get("weights"))

    @cached_property
    def items(self) -> Ids:
        return Ids("item", Texts(self.arrays, "items"), [0, self.width, self.size])

    @cached_property
    def titles(self) -> Texts | None:
        return Texts(self.arrays, "titles") if "titles.starts" in self.arrays else None

    @cached_property
    def popularity(self) -> NDArray[np.int64]:
        return self.arrays["popularity"][:].astype(np.int64)

    @property
    def last_sold(self) -> NDArray[np.int64] | None:
        return self.arrays["last_sold"][:] if "last_sold" in self.arrays else None

    @cached_property
    def most_popular(self) -> NDArray[np.intp]:
        """Items, best-selling first. One that a single person took would give that person away."""
        shared = np.flatnonzero(self.popularity >= 2)
        return shared[np.argsort(-self.popularity[shared], kind="stable")]

    @cached_property
    def users(self) -> Ids:
        self._need_histories()
        texts = Texts(self.arrays, "users")
        return Ids("user", texts, [0, len(texts)])

    @property
    def histories(self) -> StoredRows:
        self._need_histories()
        return self._histories

    @property
    def weights(self) -> StoredRows:
        """The histories, with the values that recommendations count."""
        self._need_histories()
        return self._weights

    @cached_property
    def inputs(self) -> "Dataset":
        """What the model was fitted on."""
        from suchlike.data.dataset import Dataset, no_events, unpack_labels
        from suchlike.model.serialize_dataset import unpack_events

        if self.shelves_only:
            self._need_histories()
        forks.require_polars()
        events = unpack_events(self.archive) if self.has_histories else no_events()
        with self._reading_tables():
            inputs = Dataset(events, self.catalog, unpack_labels(self.archive))
            if (len(inputs.items) if inputs.catalog else len(events.items)) != self.size:
                raise ValueError
        return inputs

    @cached_property
    def catalog(self) -> "Catalog | None":
        from suchlike.model.serialize_dataset import unpack_catalog

        forks.require_polars()
        with self._reading_tables():
            catalog = unpack_catalog(self.archive)
            if len(catalog or ()) != self.facts["counts"]["items_in_catalog"]:
                raise ValueError
        return catalog

    @cached_property
    def facets(self) -> "Facets":
        """The catalogue, with a row for each item."""
        import polars as pl

        from suchlike.data.dataset import UNKNOWN, positions
        from suchlike.data.facets import Facets

        if (catalog := self.catalog) is None:
            raise InputError("Rules on columns need a catalogue. Fit the model with --catalog.")
        rows = pl.Series(positions(self.items.texts.to_series(), catalog.items))
        return Facets(
            catalog.table.select(pl.all().gather(rows.replace(UNKNOWN, None))),
            self.facts["request"]["kinds"],
        )

    @cached_property
    def scorers(self) -> "Scorers":
        """For what the stored tables cannot answer."""
        from suchlike.model.scorers import Scorers

        if self.shelves_only:
            raise InputError(
                f"With --shelves-only, this model can only look up the {self.k} items that it "
                "keeps for each shelf. Fit it again without that flag, or with a larger -k."
            )
        return Scorers(self)

    def _rows(self, name: str, width: int) -> StoredRows | None:
        return StoredRows(self.arrays, name, width) if f"{name}.indptr" in self.arrays else None

    def _reading_tables(self) -> AbstractContextManager[None]:
        from polars.exceptions import PanicException, PolarsError

        return self.archive.reading("a table", OSError, PanicException, PolarsError)

    def _need_histories(self) -> None:
        if self.shelves_only:
            raise InputError(
                "This model was fitted with --shelves-only, so it holds no users or events. "
                "Ask about items, or fit it again without that flag."
            )
        if not self.has_histories:
            raise InputError("This model was fitted on no events, so it knows no users.")
