"""The public face of a model. Ids become numbers on the way in, and ids again on the way out."""

from collections.abc import Mapping
from itertools import repeat
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from suchlike import progress
from suchlike.core.csr import Floats, Integers
from suchlike.core.errors import InputError, whole_number
from suchlike.core.storage import Archive, check_writable, is_archive
from suchlike.core.storage.estimators import refuse_estimator
from suchlike.core.storage.ids import Id, Ids, SomeIds
from suchlike.model import reasons, recommendations, shelves
from suchlike.model.contents import Contents
from suchlike.model.match import Match, NotedMatch, Reason
from suchlike.model.result_schema import What
from suchlike.model.rules.compiled import CompiledRules, RankedList
from suchlike.model.rules.compiler import RuleCompiler

if TYPE_CHECKING:
    import polars as pl

    from suchlike.data import Catalog, Events


class Model:
    """Answers from `suchlike.fit` or `suchlike.load`. It never changes, so threads may share it.

    Lists come best first, and are short when too few results exist. `**rules` are those of
    docs/rules.md, such as `exclude=["0117"]` or `only={"brand": "Acme"}`; they add to the
    rules that the model records.
    """

    def __init__(self, archive: Archive) -> None:
        self.contents = Contents(archive)  # for the other packages; no part of the interface
        self._planner = RuleCompiler(self.contents, self.contents.facts["rules"])

    def __reduce__(self) -> tuple[type[Self], tuple[Archive]]:
        return type(self), (self.contents.archive,)

    def __repr__(self) -> str:
        return "<suchlike.Model: {items:,} items; {shelves}>".format_map(self.info())

    def similar(
        self, item: Id | Mapping[str, Any], n: int = 10, *, explain: bool = False, **rules: Any
    ) -> list[Match]:
        """The n items most like this one, or most like a record of the catalogue's columns."""
        contents, n = self.contents, whole_number(n, name="n")
        if not isinstance(item, str) and isinstance(item, Mapping):
            plan = self.plan(rules)
            listed = shelves.for_record(contents, dict(item), n, plan)
            return self._noted(listed, reasons.for_record(listed, plan) if explain else None)
        query = contents.items.number(item)
        if n <= contents.k and not (rules or explain or self._planner.has_rules):
            items, scores = contents.shelves.row(query)
            return _matches(contents.items, items[:n], scores[:n])
        plan = self.plan(rules)
        (listed,) = shelves.for_items(contents, [query], n, plan)
        return self._noted(
            listed, reasons.for_shelf(contents, query, listed, plan) if explain else None
        )

    def similar_users(self, user: Id, n: int = 10, *, exclude: SomeIds = ()) -> list[Match]:
        """The n users most like this one, leaving out the users in `exclude`."""
        users, n = self.contents.users, whole_number(n, name="n")
        listed = shelves.similar_users(self.contents, users.number(user), n, users.numbers(exclude))
        return _matches(users, listed.items, listed.scores)

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        items: SomeIds = (),
        explain: bool = False,
        **rules: Any,
    ) -> list[Match]:
        """The n best new items for a user, for a basket of `items`, or for both together.

        A new user with no basket gets popular items, and each has `fallback` set.
        """
        contents, n = self.contents, whole_number(n, name="n")
        basket, plan = contents.items.numbers(items), self.plan(rules)
        if user is None and not basket:
            raise InputError("Name a user to recommend for, or some items (--items).")
        known = None if user is None else contents.users.number_unless_new(user)
        if known is None and not basket:
            listed = recommendations.for_a_stranger(contents, n, plan)
            why = reasons.for_stranger(contents, listed, plan) if explain else None
            return self._noted(listed, why, fallback=True)
        listed = recommendations.for_one(contents, known, basket, n, plan)
        return self._noted(
            listed, reasons.for_person(contents, known, basket, listed, plan) if explain else None
        )

    def plan(self, rules: Mapping[str, Any]) -> CompiledRules:
        """For the other packages: the model's rules and these, checked against its items."""
        return self._planner.plan(rules)

    def check_rules(self, rules: Mapping[str, Any]) -> None:
        """For the other packages: refuse any fault in rules to record, even an unknown id."""
        self._planner.check(rules)

    def _noted(
        self, listed: RankedList, why: list[Reason] | None, fallback: bool = False
    ) -> list[Match]:
        kind = NotedMatch if why or fallback else Match
        matches = _matches(self.contents.items, listed.items, listed.scores, kind)
        if kind is NotedMatch:
            for match, reason in zip(matches, why or repeat(None), strict=False):
                vars(match).update(reason=reason, fallback=fallback)
        return matches

    def title(self, item: Id) -> str | None:
        """The item's title, from the catalogue or else from the events. An unknown id raises."""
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
            "shelves_only": facts["shelves_only"],
            "rules": facts["rules"],
        }

    def verify(self) -> None:
        """Check the whole file now. Otherwise each part is checked when it is first used."""
        self.contents.archive.verify()

    def events(self) -> "Events":
        """The events that the model was fitted on, row for row."""
        return self.contents.inputs.events

    def catalog(self) -> "Catalog | None":
        """The catalogue that the model was fitted with, if any."""
        return self.contents.catalog

    def to_frame(
        self, what: What = "items", n: int = 10, *, threads: int | None = None, **rules: Any
    ) -> "pl.DataFrame":
        """Every item's shelf, every user's similar users, or every user's recommendations."""
        from suchlike.model.export import to_frame

        if what == "users" and rules:
            raise InputError(
                f"{next(iter(rules))} is a rule for items, and these lists hold users."
            )
        return to_frame(self.contents, what, whole_number(n, name="n"), self.plan(rules), threads)

    def export(
        self,
        path: str | PathLike[str],
        what: What = "items",
        n: int = 10,
        *,
        table: str | None = None,
        force: bool = False,
        threads: int | None = None,
        **rules: Any,
    ) -> int:
        """Write `to_frame` as .csv, .parquet, .jsonl or a `table` of a .db; count its rows."""
        from suchlike.data import sinks
        from suchlike.model import export

        sinks.check(path, table=table, inputs=self._planner.files(rules))
        frame = self.to_frame(what, n, threads=threads, **rules)
        export.write(frame, path, what, table, force)
        noun = "items" if what == "items" else "users"
        total = self.contents.facts["counts"][noun]
        if empty := total - int((frame["rank"] == 1).sum()):
            progress.note(f"No list, and so no rows, for {empty:,} of the {total:,} {noun}.")
        return frame.height

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that only its owner can read. It may replace a model, and nothing else."""
        check_destination(Path(path))
        self.contents.archive.save(Path(path))


def load(path: str | PathLike[str], *, mapped: bool = False) -> Model:
    """Open a saved model. Each part is read when a query first needs it.

    Processes share the memory of a `mapped` file, which nothing may then write over in place.
    """
    refuse_estimator(Path(path))
    return Model(Archive.open(Path(path), mapped=mapped))


def check_destination(path: Path) -> None:
    """Raise if `Model.save` would refuse this path."""
    check_writable(path)
    refuse_estimator(path)
    if path.exists() and path.stat().st_size and not is_archive(path):
        raise InputError(f"{path} exists and is not a model, so it stays. Choose another name.")


def _matches(ids: Ids, numbers: Integers, scores: Floats, kind: type[Match] = Match) -> list[Match]:
    pairs = zip(ids.texts.take(numbers.tolist()), scores.tolist(), strict=True)
    return list(map(tuple.__new__, repeat(kind), pairs))  # `kind(*pair)`, but all in C.
