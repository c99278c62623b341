"""The public face of a model. Ids become numbers on the way in, and ids again on the way out."""

from itertools import repeat
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from suchlike.errors import InputError, whole_number
from suchlike.model import neighbours, recommendations
from suchlike.model.columns import What
from suchlike.model.contents import Contents
from suchlike.model.ids import Id, Ids, SomeIds
from suchlike.model.match import Fallback, Match
from suchlike.rows import Floats, Integers
from suchlike.storage import Archive, check_writable, is_archive

if TYPE_CHECKING:
    import polars as pl

    from suchlike.data import Catalog, Events


class Model:
    """Answers from `suchlike.fit` or `suchlike.load`. It never changes, so threads may share it.

    Lists come best first, and are short when too few results exist.
    """

    def __init__(self, archive: Archive) -> None:
        self.contents = Contents(archive)  # for the other packages; no part of the interface

    def __reduce__(self) -> tuple[type[Self], tuple[Archive]]:
        return type(self), (self.contents.archive,)

    def __repr__(self) -> str:
        return "<suchlike.Model: {items:,} items; {shelves}>".format_map(self.info())

    def similar(self, item: Id, n: int = 10, *, exclude: SomeIds = ()) -> list[Match]:
        """The n items most like this one, leaving out those in `exclude`."""
        items, n = self.contents.items, whole_number(n, name="n")
        query, excluded = items.number(item), items.numbers(exclude)
        return _matches(items, *neighbours.similar_items(self.contents, query, n, excluded))

    def similar_users(self, user: Id, n: int = 10, *, exclude: SomeIds = ()) -> list[Match]:
        """The n users most like this one, leaving out the users in `exclude`."""
        users, n = self.contents.users, whole_number(n, name="n")
        query, excluded = users.number(user), users.numbers(exclude)
        return _matches(users, *neighbours.similar_users(self.contents, query, n, excluded))

    def recommend(
        self, user: Id | None = None, n: int = 10, *, items: SomeIds = (), exclude: SomeIds = ()
    ) -> list[Match]:
        """The n best new items for a user, for a basket of `items`, or for both together.

        A new user with no basket gets popular items, and each has `fallback` set.
        """
        contents, n = self.contents, whole_number(n, name="n")
        basket, excluded = contents.items.numbers(items), contents.items.numbers(exclude)
        if user is None and not basket:
            raise InputError("Name a user to recommend for, or some items (--items).")
        known = None if user is None else contents.users.number_unless_new(user)
        if known is None and not basket:
            popular = recommendations.for_a_stranger(contents, n, excluded)
            return _matches(contents.items, *popular, Fallback)
        best = recommendations.for_one(contents, known, basket, n, excluded)
        return _matches(contents.items, *best)

    def title(self, item: Id) -> str | None:
        """The item's title, from the catalogue or else from the events."""
        number, titles = self.contents.items.number(item), self.contents.titles
        return None if titles is None else titles[number] or None

    def info(self) -> dict[str, Any]:
        """The model's counts and settings, as plain values."""
        facts = self.contents.facts
        purposes = ("shelves", "recommendations", "similar_users")
        return {
            **facts["counts"],
            "values": facts["values"],
            "k": facts["k"],
            **{purpose: facts[purpose]["description"] for purpose in purposes},
            "shelves_only": not self.contents.has_histories,
        }

    def verify(self) -> None:
        """Check the whole file now. Otherwise each part is checked when it is first used."""
        self.contents.archive.verified()

    def events(self) -> "Events":
        """The events that the model was fitted on, row for row."""
        return self.contents.events()

    def catalog(self) -> "Catalog | None":
        """The catalogue that the model was fitted with, if any."""
        from suchlike.model.sources import unpack_catalog

        return unpack_catalog(self.contents.archive)

    def to_frame(
        self, what: What = "items", n: int = 10, *, threads: int | None = None
    ) -> "pl.DataFrame":
        """Every item's shelf, every user's similar users, or every user's recommendations."""
        from suchlike.model.export import to_frame

        return to_frame(self.contents, what, whole_number(n, name="n"), threads)

    def export(
        self,
        path: str | PathLike[str],
        what: What = "items",
        n: int = 10,
        *,
        table: str | None = None,
        threads: int | None = None,
    ) -> int:
        """Write `to_frame` as .csv, .parquet, .jsonl or a `table` of a .db; count its rows."""
        from suchlike.model.export import export

        return export(self.contents, Path(path), what, whole_number(n, name="n"), table, threads)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that only its owner can read. It may replace a model, and nothing else."""
        check_destination(Path(path))
        self.contents.archive.save(Path(path))


def load(path: str | PathLike[str]) -> Model:
    """Open a saved model. The file is mapped, so its size does not matter."""
    return Model(Archive.open(Path(path)))


def check_destination(path: Path) -> None:
    """Raise if `Model.save` would refuse this path."""
    check_writable(path)
    if path.exists() and path.stat().st_size and not is_archive(path):
        raise InputError(f"{path} exists and is not a model, so it stays. Choose another name.")


def _matches(ids: Ids, numbers: Integers, scores: Floats, kind: type[Match] = Match) -> list[Match]:
    pairs = zip(ids.texts.take(numbers.tolist()), scores.tolist(), strict=True)
    return list(map(tuple.__new__, repeat(kind), pairs))  # `kind(*pair)`, but all in C.
