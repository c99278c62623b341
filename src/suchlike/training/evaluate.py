"""How good a model is on events or labels that it has not seen."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
import polars as pl

from suchlike import progress
from suchlike.core import forks
from suchlike.core.compiled.pool import thread_count
from suchlike.core.errors import InputError, whole_number
from suchlike.core.options import declared
from suchlike.core.storage import is_archive
from suchlike.data import Events, Source, read_events, read_labels
from suchlike.data.dataset import Dataset
from suchlike.data.reading.joining import with_catalog_ids
from suchlike.data.reading.table import counted
from suchlike.evaluation.significance import Estimate, estimate, paired
from suchlike.model import Model, load, notebook
from suchlike.model.format import NEXT_ITEMS
from suchlike.model.options import FitKeywords, MeasureKeywords, SignalKeywords
from suchlike.training.fit import fit_dataset
from suchlike.training.holdout import Kind, Split, check_empty, usual_split, write_split
from suchlike.training.keywords import LAYOUT, queried, read_options
from suchlike.training.reading import read_dataset, split_layout
from suchlike.training.scoring import CURRENT, Scored, Scoring
from suchlike.training.simple_rules import CurrentLists
from suchlike.training.tuning.leaderboard import plain, with_interval


@dataclass(frozen=True, eq=False)
class Rival:
    """Other lists for the same queries."""

    metrics: dict[str, Estimate]
    lead: dict[str, Estimate]  # of the model over them, paired by query


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Means over queries, each with its 95 % confidence interval."""

    against: str
    noun: str  # what a query is: "user", "visit" or "item"
    n: int
    queries: int
    metrics: dict[str, Estimate]
    coverage: float
    # Users with no history, who get popular items; or items that the model does not know.
    new_queries: int
    new_metrics: dict[str, Estimate]
    per_query: pl.DataFrame  # `id`, `history` and each metric, for paired tests
    rivals: dict[str, Rival]  # by name: the best simple rule, and the current lists if given
    months: tuple["Evaluation", ...] = ()  # each by itself, oldest first

    def tables(self) -> list[tuple[str, list[list[str]]]]:
        """A caption and rows of text, header first, for each month and then for the whole."""
        groups = [(counted(self.queries, self.noun), self.metrics)]
        for name, rival in self.rivals.items():
            groups += [(name, rival.metrics), ("lead", rival.lead)]
        if self.new_queries:
            apart = "with no history" if self.noun == "user" else "unknown to the model"
            groups.append((f"{self.new_queries:,} {apart}", self.new_metrics))
        rows = [["", *(heading for heading, _ in groups)]]
        for metric in self.metrics:
            cells = (with_interval(plain(g[metric]), 4) if metric in g else "" for _, g in groups)
            rows.append([metric if metric == "popularity_bias" else f"{metric}@{self.n}", *cells])
        rows.append(["coverage", f"{self.coverage:.4f}"])
        months = [table for month in self.months for table in month.tables()]
        return [*months, (f"Against {self.against}, with 95% intervals", rows)]

    def _repr_html_(self) -> str:
        return "".join(
            notebook.table(caption, rows[0], rows[1:]) for caption, rows in self.tables()
        )


def evaluate(
    source: Model | Source,
    *,
    test: Source | None = None,
    test_query: str | None = None,
    labels: Source | None = None,
    catalog: Source | None = None,
    split: Kind | None = None,
    share: float = 0.2,
    folds: int = 5,
    current: Source | None = None,
    n: int = 10,
    write_to: str | PathLike[str] | None = None,
    threads: int | None = None,
    **keywords: Unpack[FitKeywords],
) -> Evaluation:
    """Score lists of n: recommendations against `test` events, or shelves against `labels`.

    `source` is a model, a model's file, or events to fit first with the options of `fit`. With
    neither `test` nor `labels`, or with a `split`, part of the source is held out and the whole
    fit, its choices too, is repeated on the rest. `write_to` is a folder for those parts.
    `test_query` reads the test events from a database. `current` holds the lists that a site
    shows today, in the columns of an export, to be scored beside the model's.
    """
    forks.require_polars()
    n, threads = whole_number(n, name="n"), thread_count(threads)
    options: dict[str, Any] = {name: value for name, value in keywords.items() if value is not None}
    model = _model(source)
    if model is not None and test_query is None:  # a model needs no query of its own
        test_query = options.pop("query", None)
    options["test_query"] = test_query
    source, catalog, labels, test = queried(
        options, source, catalog=catalog, labels=labels, test=test
    )
    splitting = split is not None or (test is None and labels is None)
    if test is not None and (splitting or labels is not None):
        raise InputError("Give --test, --labels or --split, one at a time.")
    if write_to is not None and not splitting:
        raise InputError("--write-split writes a --split, and this test has none.")
    if model is not None and (catalog is not None or (splitting and labels is not None)):
        raise InputError("A model is tested with the catalogue and labels that it holds.")
    if model is not None:
        options = _with_recorded(options, model, splitting)
    of_events, _, of_labels = split_layout(
        {name: options[name] for name in LAYOUT if name in options}
    )
    if not splitting:  # those flags describe the labels to test on
        options = {name: options[name] for name in options if not name.startswith("labels_")}
    settings, catalog, own_labels = read_options(options, catalog, labels if splitting else None)
    settings = replace(settings, shelves_only=False)
    read = partial(read_dataset, cast(Source, source), catalog, own_labels, settings)

    scoring = partial(
        Scoring,
        k=n,
        threads=threads,
        current=None if current is None else CurrentLists.read(current),
    )
    if splitting:
        dataset = model.file.dataset if model else read()
        how = Split(split or usual_split(dataset, settings, threads), share, folds, settings.seed)
        folder = None if write_to is None else Path(write_to)
        return _on_splits(
            dataset, how, folder, lambda part: scoring(fit_dataset(part, settings, threads)), n
        )

    model = model or fit_dataset(read(), settings, threads)
    if test is None:
        assert labels is not None
        scored = scoring(model).against_labels(read_labels(labels, **of_labels))
        return _summed([scored], "the labels", "item", n)
    events = with_catalog_ids(read_events(test, **of_events), model.catalog())
    progress.note("\n".join(events.notes))
    if events.time is not None and _is_of_visits(model):
        return _summed([scoring(model).against_visits(events)], "the test visits", "visit", n)
    return _summed(
        [scoring(model).against_events(events, given=True)], "the test events", "user", n
    )


def _with_recorded(options: dict[str, Any], model: Model, splitting: bool) -> dict[str, Any]:
    """The model's own settings, under those that are given."""
    for name in options:
        if name in LAYOUT and splitting:
            raise InputError(f"{name} describes a file, and a model holds its events already.")
        if name not in LAYOUT and not splitting:
            raise InputError(f"{name} is a setting of a fit, and this model is fitted already.")
    recorded = model.file.metadata.options
    of_measure = {*declared(MeasureKeywords), "column", *declared(SignalKeywords)}
    gone = of_measure if "measure" in options else ()
    return {name: recorded[name] for name in recorded if name not in gone} | options


def _model(source: Model | Source) -> Model | None:
    if isinstance(source, (list, tuple)) and len(source) == 1:
        source = source[0]
    if isinstance(source, (str, PathLike)) and is_archive(Path(source)):
        return load(source)
    return source if isinstance(source, Model) else None


def _is_of_visits(model: Model) -> bool:
    """Whether nobody comes back, so that only a visit's own items can be asked with."""
    return (
        model.file.has_section(NEXT_ITEMS)
        and model.recommenders.next_items.tables.settings.of_visits
    )


def _on_splits(
    dataset: Dataset, how: Split, folder: Path | None, fit: Callable[[Dataset], Scoring], n: int
) -> Evaluation:
    if folder is not None:
        check_empty(folder)
    parts, months = [], []
    for number, (train, test) in enumerate(how.of(dataset), 1):
        if folder is not None:
            write_split(folder, f"-{number}" * (how.kind in ("folds", "months")), train, test)
        if not isinstance(test, Events):
            parts.append(fit(train).against_labels(test))
        elif how.kind == "visits":
            parts.append(fit(train).against_visits(test))
        else:
            parts.append(fit(train).against_events(test, given=False))
            if how.kind == "months" and test.time is not None:
                end = np.datetime64(int(test.time.max()), "us").astype("datetime64[D]")
                months.append(_summed(parts[-1:], f"the month to {end}", "user", n))
    noun = {"labels": "item", "visits": "visit"}.get(how.kind, "user")
    return replace(_summed(parts, str(how), noun, n), months=tuple(months))


def _summed(parts: list[Scored], against: str, noun: str, n: int) -> Evaluation:
    def by_query(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """One user's folds, or one visit's steps, are no independent samples."""
        return pl.concat(frames).group_by("id", "history", maintain_order=True).mean()

    def estimates(queries: pl.DataFrame) -> dict[str, Estimate]:
        columns = queries.drop("id", "history")
        return {column.name: estimate(column.drop_nulls().to_numpy()) for column in columns}

    frame = by_query(part.queries for part in parts)
    if frame.is_empty():
        raise InputError(f"There is nothing new to find in {against}. Hold out more.")
    known, new = frame.filter("history"), frame.filter(~pl.col("history"))
    names = [name for name in parts[0].rivals if all(name in part.rivals for part in parts)]
    others = {name: by_query(p.rivals[name] for p in parts).filter("history") for name in names}
    rules = sorted(
        (name for name in names if name != CURRENT), key=lambda r: -others[r]["ndcg"].sum()
    )
    rivals = {}
    for name in [*rules[:1], *[CURRENT] * (CURRENT in names)] if len(known) else ():
        metrics = [each for each in estimates(known) if each != "popularity_bias"]
        lead = {m: paired(known[m].to_numpy(), others[name][m].to_numpy()) for m in metrics}
        rivals[name] = Rival(estimates(others[name]), lead)
    coverage = sum(part.coverage for part in parts) / len(parts)
    groups = len(known), estimates(known), coverage, len(new), estimates(new)
    return Evaluation(against, noun, n, *groups, frame, rivals)
