"""The sections of a model, each opened when a query first needs it."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from suchlike.errors import InputError
from suchlike.model.stored_rows import StoredRows
from suchlike.storage import Archive, Texts
from suchlike.storage.ids import Ids

if TYPE_CHECKING:
    from suchlike.model.inputs import Inputs
    from suchlike.model.scorers import Scorers
    from suchlike.rules.facets import Facets


class Contents:
    """Reads what `assemble` wrote. Items with events come first, up to `width`."""

    def __init__(self, archive: Archive) -> None:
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

    @cached_property
    def items(self) -> Ids:
        return Ids("item", Texts(self.arrays, "items"), [0, self.width, self.size])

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
        return StoredRows(self.arrays, "shelves", self.size)

    @cached_property
    def baskets(self) -> StoredRows:
        if "baskets.indptr" not in self.arrays:
            return self.shelves
        return StoredRows(self.arrays, "baskets", self.size)

    @cached_property
    def recommendations(self) -> StoredRows:
        if "recommendations.indptr" not in self.arrays:
            return self.baskets
        width = self.facts["counts"]["users"] if self.recommends_by_users else self.size
        return StoredRows(self.arrays, "recommendations", width)

    @cached_property
    def users(self) -> Ids:
        self._need_histories()
        texts = Texts(self.arrays, "users")
        return Ids("user", texts, [0, len(texts)])

    @cached_property
    def histories(self) -> StoredRows:
        self._need_histories()
        return StoredRows(self.arrays, "histories", self.size)

    @cached_property
    def weights(self) -> StoredRows:
        """The histories, with the values that recommendations count."""
        if "weights" in self.arrays:
            return self.histories.with_values(self.arrays["weights"])
        uses_values = self.facts["recommendations"]["uses_values"]
        return self.histories if uses_values else self.histories.with_values(None)

    @cached_property
    def inputs(self) -> "Inputs":
        """What the model was fitted on."""
        from suchlike.model.inputs import Inputs, no_events, unpack_labels
        from suchlike.model.sources import unpack_catalog, unpack_events

        if self.shelves_only:
            self._need_histories()
        events = unpack_events(self.archive) if self.has_histories else no_events()
        return Inputs(events, unpack_catalog(self.archive), unpack_labels(self.archive))

    @cached_property
    def facets(self) -> "Facets":
        """The catalogue, with a row for each item."""
        import polars as pl

        from suchlike.model.inputs import UNKNOWN, positions
        from suchlike.model.sources import unpack_catalog
        from suchlike.rules.facets import Facets

        if (catalog := unpack_catalog(self.archive)) is None:
            raise InputError("Rules on columns need a catalogue. Fit the model with --catalog.")
        rows = pl.Series(positions(self.items.texts.to_series(), catalog.items))
        return Facets(catalog.table.select(pl.all().gather(rows.replace(UNKNOWN, None))))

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

    def _need_histories(self) -> None:
        if self.shelves_only:
            raise InputError(
                "This model was fitted with --shelves-only, so it holds no users or events. "
                "Ask about items, or fit it again without that flag."
            )
        if not self.has_histories:
            raise InputError("This model was fitted on no events, so it knows no users.")
