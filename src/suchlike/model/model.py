"""The model. Ids become numbers on the way in, and ids again on the way out."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from suchlike import progress
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR, Integers
from suchlike.core.errors import InputError, whole_number
from suchlike.core.storage import Archive, check_writable, is_archive
from suchlike.core.storage.estimators import refuse_estimator
from suchlike.core.storage.ids import Id, Ids, SomeIds, as_text, as_texts
from suchlike.model import rerank
from suchlike.model.apply_rules import Step, rank, rank_all
from suchlike.model.click_order import ClickOrder
from suchlike.model.format import ModelFile
from suchlike.model.match import Match, Matches, Reason
from suchlike.model.reasons import Explainer
from suchlike.model.recommenders import Recommenders
from suchlike.model.rules.compiled import CompiledRules
from suchlike.model.rules.compiler import RuleCompiler
from suchlike.model.rules.products import PRODUCTS, Products
from suchlike.model.rules.rules import RuleKeywords
from suchlike.model.shelves import SHELVES, Noun, Record, Shelf, Shelves, exported_as
from suchlike.model.shortcuts import Shortcuts
from suchlike.recommenders.protocols import Recommender
from suchlike.recommenders.query import ANONYMOUS, Query

if TYPE_CHECKING:
    import polars as pl

    from suchlike.data import Catalog, Events


class Model(Shelves):
    """Answers from `suchlike.fit` or `suchlike.load`. It never changes, so threads may share it."""

    def __init__(self, archive: Archive) -> None:
        # These four are for the other packages, and no part of the public interface.
        self.refit_without: Callable[[Model, Mapping[str, Sequence[str]]], Model] | None = None
        self.file = ModelFile(archive)
        self.recommenders = Recommenders(self.file)
        self.clicks = ClickOrder(self.file)
        self._instead: Mapping[str, Recommender] = {}
        self.products: Products | None = None
        if self.file.has_section(PRODUCTS):
            self.products = self.file.section(PRODUCTS, Products.unpack, self.file.size)
        self._compiler = RuleCompiler(self.file, self.file.rules, self.products)
        self._shortcuts = {
            shelf: shortcut
            for shelf, shortcut in Shortcuts(self.recommenders, self.products).by_shelf().items()
            if shelf not in self.clicks.shelves and not self._compiler.has_rules
        }
        self._no_rules = CompiledRules(size=self.file.counts.users)  # for lists of users
        self._visible: Container[str] | None = None
        self._explainer = Explainer(self.recommenders, None)

    def __reduce__(self) -> tuple[type[Self], tuple[Archive]]:
        return type(self), (self.file.archive,)

    def __repr__(self) -> str:
        return "<suchlike.Model: {items:,} items; {shelves}>".format_map(self.info())

    def _repr_html_(self) -> str:
        from suchlike.model.notebook import table

        facts = [
            (name.replace("_", " "), fact or "none" if name == "rules" else fact)
            for name, fact in self.info().items()
        ]
        return table("suchlike.Model", (), facts)

    def restricted_to(self, columns: Container[str]) -> Self:
        """A view whose queries may read, and whose reasons may name, only these columns."""
        return self._view(_visible=columns, _explainer=Explainer(self.recommenders, columns))

    def with_recommenders(self, by_shelf: Mapping[str, Recommender]) -> Self:
        """For the server: a view in which these answer single queries, under the same rules."""
        return self._view(_instead=by_shelf, _shortcuts={})

    def _view(self, **changes: Any) -> Self:
        """A model that shares all else with this one. `copy` would open the archive anew."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), **changes)
        return view

    def _answer(
        self,
        shelf: str,
        n: int,
        explain: bool,
        rules: Mapping[str, Any],
        *,
        about: Id | Record | None = None,
        user: Id | None = None,
        items: SomeIds = (),
        rising: bool = False,
    ) -> Matches:
        n, id = whole_number(n, name="n"), user if about is None else about
        if (
            not (rules or explain)
            and (shortcut := self._shortcuts.get(shelf))
            and isinstance(id, (str, int))
            and isinstance(items, (tuple, list))
            and not items
            and (listed := shortcut(id, n))
        ):
            return self._matches(*listed)

        kind = SHELVES[shelf]
        compiled, unknown = self._rules_for(kind, rules), list[str]()
        if not isinstance(about, str) and isinstance(about, Mapping):
            query = self.recommenders.record_query(about, self._visible)
            compiled = compiled.for_record(about)
        elif kind.compares or kind.lists == "user":
            ids = self.ids_of(kind.per or kind.lists)
            query = Query.of_item(ids.number(as_text(about)), len(ids.texts))
        else:
            query, unknown = self._personal_query(kind, user, items, compiled.bought_again)
            query = replace(query, rising=True) if rising else query
        instead = self._instead.get(shelf) if query.records is None else None
        by_clicks = shelf in self.clicks.shelves and instead is None
        depth, ranks = self.clicks.depth(n) if by_clicks else n, None
        steps = [Step(lambda: instead)] if instead else self.recommenders.steps(shelf, query, depth)
        ranked = rank(steps, query, depth, compiled)
        if by_clicks:
            ranked, ranks = self.clicks.of_one(shelf, query, ranked, n)
        matches = self._matches(ranked.items.tolist(), ranked.scores.tolist(), kind.lists)
        matches.pinned, matches.ranks = ranked.pinned, ranks
        if unknown or compiled.unknown:
            matches.unknown = tuple(dict.fromkeys([*unknown, *compiled.unknown]))
        if kind.per == "user" and query.is_cold_start:
            for match in matches:
                match.fallback = True
        if explain:
            _add_reasons(matches, self._explainer.reasons(steps, query, ranked, compiled))
        return matches

    def _rerank(
        self,
        items: SomeIds,
        user: Id | None,
        after: SomeIds,
        n: int | None,
        explain: bool,
        rules: Mapping[str, Any],
    ) -> Matches:
        shelf, ids = SHELVES["rerank"], dict.fromkeys(as_texts(items))
        n = len(ids) if n is None else whole_number(n, name="n")
        numbers = self.file.items.find_all(ids)
        known = {number: id for id, number in zip(ids, numbers, strict=True) if number is not None}
        compiled = rerank.on_page(self._rules_for(shelf, rules), known)
        query, unknown = self._personal_query(shelf, user, after, True)
        steps = rerank.steps_for(self.recommenders, query, np.fromiter(known, np.int32))
        ranked = rank(steps, query, min(n, len(known)), compiled) if known else rerank.NOTHING
        matches = self._matches(placed := ranked.items.tolist(), ranked.scores.tolist())
        if explain:
            _add_reasons(matches, self._explainer.reasons(steps, query, ranked, compiled))
        new = [id for id, number in zip(ids, numbers, strict=True) if number is None]
        for number in placed:
            del known[number]
        for rest, why in (new, rerank.UNKNOWN), (known.values(), rerank.RULED_OUT):
            matches += (Match(id, 0.0, reason=why if explain else None) for id in rest)
        del matches[n:]
        matches.pinned = ranked.pinned
        matches.unknown = tuple(dict.fromkeys([*new, *unknown, *compiled.unknown]))
        return matches

    def _matches(
        self, numbers: Iterable[int], scores: Iterable[float], noun: Noun = "item"
    ) -> Matches:
        pairs = zip(self.ids_of(noun).texts.take(numbers), scores, strict=True)
        matches = Matches(map(tuple.__new__, repeat(Match), pairs))  # `Match(*pair)`, but all in C
        if noun == "item":
            matches.title_of = self._title_if_known
        else:
            matches.noun = noun
        return matches

    def _title_if_known(self, item: str) -> str | None:
        return None if self.file.items.find(item) is None else self.title(item)

    def _personal_query(
        self, shelf: Shelf, user: Id | None, items: SomeIds, repeats: bool
    ) -> tuple[Query, list[str]]:
        """The query, and those of its items that are too new for the model to know."""
        file, ids = self.file, as_texts(items)
        if shelf.per and user is None and not ids:
            wanted = "a user, some items (--items), or both" if shelf.per == "user" else "an item"
            raise InputError(f"Name {wanted}.")
        numbers = list(map(file.items.number_unless_new, ids))
        known = None if user is None else file.users.number_unless_new(user)
        context = CSR.of_row([n for n in numbers if n is not None], None, file.size)
        users = np.array([ANONYMOUS if known is None else known])
        unknown = [id for id, number in zip(ids, numbers, strict=True) if number is None]
        repeats &= shelf.per != "item"
        return self.recommenders.query(users, context, repeats=repeats), unknown

    def _rules_for(self, shelf: Shelf, rules: Mapping[str, Any]) -> CompiledRules:
        if shelf.lists == "item":
            rules = {**rules, "bought_again": True} if shelf.repeats else rules
            return self._compiler.plan(rules, self._visible, shelf.look_alikes)
        for name in rules.keys() - {"exclude"}:
            raise InputError(f"{name} is a rule for items, and these lists hold users.")
        excluded = self.file.users.numbers(rules.get("exclude") or ())
        return self._no_rules.without(excluded) if excluded else self._no_rules

    def compile_rules(self, rules: Mapping[str, Any]) -> CompiledRules:
        """For the other packages: the model's rules and these, checked against its items."""
        return self._compiler.plan(rules, self._visible)

    def check_rules(self) -> None:
        """For a fit: raise if the model's own rules name an item or a column that it lacks."""
        self._compiler.check(self.file.rules)

    def ids_of(self, noun: Noun) -> Ids:
        return self.file.items if noun == "item" else self.file.users

    def all_lists(
        self, shelf: Shelf, n: int, rules: Mapping[str, Any], threads: int | None
    ) -> tuple[Query, CSR]:
        """For the other packages: the query and the list of every item, or of every user."""
        everyone = np.arange(len(self.ids_of(shelf.per).texts)) if shelf.per else [ANONYMOUS]
        if not len(everyone):
            raise InputError("These events name no users, only baskets. Export the items instead.")
        return self.lists(shelf, np.asarray(everyone), n, rules, threads)

    def lists(
        self, shelf: Shelf, numbers: Integers, n: int, rules: Mapping[str, Any], threads: int | None
    ) -> tuple[Query, CSR]:
        """Likewise, of only these items or users."""
        compiled, n = self._rules_for(shelf, rules), whole_number(n, name="n")
        if unknown := ", ".join(map(repr, compiled.unknown)):
            progress.note(f"Passed over what the model does not know: {unknown}.")
        if shelf.per and (shelf.compares or shelf.per == "item"):
            query = Query.of_items(numbers, len(self.ids_of(shelf.per).texts))
            query = replace(query, is_about_items=shelf.compares)
        else:
            nothing = CSR.blank(len(numbers), self.file.size)
            query = self.recommenders.query(numbers, nothing, repeats=compiled.bought_again)
        depth = self.clicks.depth(n) if (by_clicks := shelf.name in self.clicks.shelves) else n
        steps = self.recommenders.steps(shelf.name, query, depth)
        lists = rank_all(steps, query, depth, compiled, thread_count(threads))
        if by_clicks:
            lists = self.clicks.of_all(shelf.name, query, lists, n, compiled)
        return query, lists

    def title(self, item: Id) -> str | None:
        """The item's title, from the catalogue or else from the events. An unknown id raises."""
        number, titles = self.file.items.number(item), self.file.titles
        return None if titles is None else titles[number] or None

    def info(self) -> dict[str, Any]:
        """The model's counts and settings, as plain values."""
        file, measures = self.file, self.file.metadata.measures
        info = {
            **file.counts._asdict(),
            "values": file.metadata.values,
            "k": file.k,
            **{p: measures[p].description for p in ("shelves", "recommendations", "similar_users")},
            "shelves_only": file.shelves_only,
            "rules": file.rules,
        }
        if any(name in measures["shelves"].description for name in self._explainer.hidden):
            info["shelves"] = "a blend" if file.has_blend else "a measure on one column"
        if self.clicks.shelves:
            info["click_models"] = {shelf: each.name for shelf, each in self.clicks.models.items()}
        return info

    def verify(self) -> None:
        """Check the whole file now. Otherwise each part is checked when it is first used."""
        self.file.archive.verify()

    def events(self) -> "Events":
        """The events that the model was fitted on, row for row."""
        return self.file.dataset.events

    def catalog(self) -> "Catalog | None":
        """The catalogue that the model was fitted with, if any."""
        return self.file.catalog

    def to_frame(
        self,
        what: str = "items",
        n: int = 10,
        *,
        titles: bool = False,
        explain: bool = False,
        threads: int | None = None,
        **rules: Unpack[RuleKeywords],
    ) -> "pl.DataFrame":
        """Every list of one shelf: by default each item's similar items.

        `titles` adds a column of them for each column of items, and `explain` adds reasons.
        """
        from suchlike.model import frames

        shelf = exported_as(what)
        if explain and not shelf.explains:
            raise InputError(f"There are no reasons for {what}. Leave --explain out.")
        query, lists = self.all_lists(shelf, n, rules, threads)
        queries = self.ids_of(shelf.per).texts.to_series() if shelf.per else None
        frame = frames.of_lists(shelf, queries, self.ids_of(shelf.lists).texts.to_series(), lists)
        if titles:
            frame = frames.with_titles(frame, shelf, self.file.titles, lists)
        if explain:
            steps = self.recommenders.steps(shelf.name, query, n)
            reasons = self._explainer.of_lists(steps, query, lists, self._rules_for(shelf, rules))
            frame = frames.with_reasons(frame, reasons)
        return frame

    def export(
        self,
        path: str | PathLike[str],
        what: str = "items",
        n: int = 10,
        *,
        table: str | None = None,
        titles: bool = False,
        explain: bool = False,
        force: bool = False,
        threads: int | None = None,
        **rules: Unpack[RuleKeywords],
    ) -> int:
        """Write `to_frame` to a file, a database or S3, and count its rows.

        Without `force`, it will not replace a table with under half as many rows.
        """
        from suchlike.data import sinks

        shelf = exported_as(what)
        sinks.check(path, table=table, inputs=self._compiler.files(rules))
        frame = self.to_frame(what, n, titles=titles, explain=explain, threads=threads, **rules)
        sinks.write(
            frame,
            path,
            table=table or shelf.table or what,
            key=list(shelf.columns[:-2]),
            private=shelf.is_private,
            words=[name for name in frame.columns if name not in shelf.columns],
            force=force,
        )
        total = len(self.ids_of(shelf.per).texts) if shelf.per else 0
        if (empty := total - int((frame["rank"] == 1).sum())) > 0:
            progress.note(f"No list, and so no rows, for {empty:,} of the {total:,} {shelf.per}s.")
        return frame.height

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that only its owner can read. It may replace a model, and nothing else.

        Users and items that were removed from that model stay out of this one.
        """
        check_destination(Path(path))
        model, own, removed = self, self.file.metadata.removed, removed_from(path)
        if any({*digests} - {*own.get(key, ())} for key, digests in removed.items()):
            if self.refit_without is None or self.file.shelves_only:
                raise InputError(
                    f"Users or items were removed from {path}, and this model may hold them. "
                    f"Fit it again with replaces={str(path)!r}, or save it elsewhere."
                )
            model = self.refit_without(self, removed)
        model.file.archive.save(path)


def load(path: str | PathLike[str], *, mapped: bool = False) -> Model:
    """Open a saved model. Each part is read when a query first needs it.

    Processes share the memory of a `mapped` file, which nothing may then write over in place.
    """
    refuse_estimator(Path(path))
    return Model(Archive.open(Path(path), mapped=mapped))


def removed_from(path: str | PathLike[str]) -> Mapping[str, Sequence[str]]:
    """The digests of what was removed from the model at a path, if one is there."""
    try:
        return load(path).file.metadata.removed
    except InputError:
        return {}


def check_destination(path: Path) -> None:
    """Raise if `Model.save` would refuse this path."""
    check_writable(path)
    refuse_estimator(path)
    if path.exists() and path.stat().st_size and not is_archive(path):
        raise InputError(f"{path} exists and is not a model, so it stays. Choose another name.")


def _add_reasons(matches: Matches, reasons: Iterable[Reason]) -> None:
    for match, reason in zip(matches, reasons, strict=True):
        match.reason = reason
