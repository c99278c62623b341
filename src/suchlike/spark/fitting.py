"""The steps of a fit on Spark, in order."""

import weakref
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property, partial
from os import PathLike
from typing import Unpack

import numpy as np
import polars as pl
from pyspark.sql import DataFrame, SparkSession

from suchlike import progress
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError, suggestion, whole_number
from suchlike.core.options import declared
from suchlike.core.storage.sections import Packed
from suchlike.core.urls import shown
from suchlike.data import Source, read_catalog
from suchlike.data.dataset import Dataset, some_events
from suchlike.data.matrices.interactions import Interactions
from suchlike.data.reading.layout import Layout
from suchlike.measures import MeasureConfig
from suchlike.model import Model, frames
from suchlike.model.format import Tables
from suchlike.model.model import removed_from
from suchlike.model.options import FitKeywords, FitOptions, SignalKeywords
from suchlike.model.rules.products import PRODUCTS
from suchlike.model.shelves import SHELVES, Shelf, exported_as
from suchlike.model.together import NEEDS
from suchlike.spark import answers, samples
from suchlike.spark.cluster import Cluster
from suchlike.spark.distributed import Distributed
from suchlike.spark.distributed_matrix import DistributedMatrix, View
from suchlike.spark.folders import folder_at
from suchlike.spark.frames import as_spark_frame
from suchlike.spark.learned import Learned
from suchlike.spark.log import Log
from suchlike.spark.neighbors import nearest
from suchlike.spark.ranked import Ranked, table_of
from suchlike.spark.session import step
from suchlike.spark.sources import open_source
from suchlike.spark.template import Template
from suchlike.training import summary
from suchlike.training.assemble import LogSize, assemble
from suchlike.training.dead_stock import dead_items, dead_stock_section
from suchlike.training.fit import nothing_counts
from suchlike.training.hubs import has_hubs, top_counts
from suchlike.training.keywords import queried, read_options
from suchlike.training.learning import expects_ranker
from suchlike.training.next_items.holdouts import MAX_EVENTS
from suchlike.training.products import find_products
from suchlike.training.reading import split_layout
from suchlike.training.tuning.choice import TuningTasks, in_full, named_choice, tune
from suchlike.training.tuning.tasks import MAX_ENTRIES
from suchlike.training.updating.removal import without_removed

_ON_ONE_MACHINE = ("thorough", "learner", "column", *declared(SignalKeywords))
_PLACES_AT_ONCE = 10_000_000  # that the driver takes from all blocks together
_TABLES = "items", "users", "recommendations", "again", "together", "trending"
_FROM_THE_DRIVER = "together", "trending"  # which need only the latest events


def fit(
    events: DataFrame | Source,
    *,
    catalog: Source | None = None,
    replaces: str | PathLike[str] | None = None,
    **options: Unpack[FitKeywords],
) -> "Fit":
    """Read a log on Spark and settle its measure. Lists are found when they are first asked for.

    Args:
        events: A Spark DataFrame; or files that every executor can reach, for the active session.
        catalog: For titles and rules. The driver reads it.
        replaces: Where the model will be saved, as for `suchlike.fit`.
        **options: As for `suchlike.fit`.
    """
    events, catalog, labels = queried(options, events, catalog=catalog, labels=None)
    settings, catalog, labels = read_options(options, catalog, labels)
    _check(settings, labels)
    spark = (
        events.sparkSession if isinstance(events, DataFrame) else SparkSession.getActiveSession()
    )
    if spark is None:
        raise InputError("No Spark session is active. Start one, or pass a Spark DataFrame.")
    of_events, of_catalog, _ = split_layout(settings.layout)
    layout = Layout.of(**of_events)
    listing = None if catalog is None else read_catalog(catalog, **of_catalog)

    removed = removed_from(replaces) if replaces else {}
    with step("Reading events"):
        source = open_source(events, layout, Cluster(spark))
        log = Log(source, layout, settings, removed, listing)
    progress.note("\n".join([*log.notes, *log.notes_on_counting()]))
    inputs, rules = without_removed(Dataset(log.without_rows, listing), removed, settings.rules)
    return Fit(source.files, log, inputs, replace(settings, rules=rules))


def check_table(what: str) -> None:
    if what not in _TABLES:
        raise InputError(
            f"what must be one of {', '.join(_TABLES)}, not {what!r}.{suggestion(what, _TABLES)}"
        )


def _check(request: FitOptions, labels: Source | None) -> None:
    given = {"labels": labels is not None} | {n: getattr(request, n) for n in _ON_ONE_MACHINE}
    for name, is_given in given.items():
        if is_given:
            raise InputError(
                f"{name} is for what is learned on one machine. On Spark, leave it out."
            )
    if request.similarity().declaration.build:
        raise InputError(
            f"{request.similarity().measure} needs the whole graph in one place, so it cannot run "
            "on Spark. Use a measure of co-occurrence, such as cosine, bm25 or walk."
        )


def _trials(log: Log, request: FitOptions) -> TuningTasks:
    with step("Drawing a sample"):
        sample = samples.of_people(log, MAX_ENTRIES, request.seed)
    sample = some_events(sample, np.ones(len(sample), np.bool_))  # without the items that it lacks
    interactions = Interactions(sample, request.events, threads := thread_count(None))
    return TuningTasks(interactions, None, request, threads, on_spark=True)


class Fit:
    """A log on Spark and the measures for it. It lasts as long as the session."""

    def __init__(self, files: list[str], log: Log, inputs: Dataset, settings: FitOptions) -> None:
        self._files, self._log, self._inputs, self._settings = files, log, inputs, settings
        self._brief_trials: TuningTasks | None = None  # to run in full if no ranker serves users
        if settings.names_measure:
            self._choice = named_choice(settings)
        else:
            trials = _trials(log, settings)
            brief = (
                expects_ranker(Dataset(trials.matrices.events), settings)
                and log.events <= MAX_EVENTS
            )
            self._choice, self._brief_trials = tune(trials, brief=brief), trials if brief else None
        self._spreads: dict[tuple[View, bool], DistributedMatrix] = {}
        self._found: dict[tuple[View, MeasureConfig, int], Distributed[Ranked]] = {}
        self._release = weakref.finalize(self, log.cluster.release)
        self._release.atexit = False

    def to_frame(self, what: str = "items", n: int = 10) -> DataFrame:
        """Every list of one shelf: by default each item's similar items."""
        self._check(what, n)
        self._release.detach()  # the DataFrame needs what is kept, and may outlive this
        with step("Finding neighbours"):
            return as_spark_frame(self._frames(what, n), exported_as(what))

    def export(self, folder: str | PathLike[str], what: str = "items", n: int = 10) -> None:
        """Write `to_frame` as a folder of Parquet files. It replaces only an earlier export."""
        self._check(what, n)
        with step(f"Writing {shown(folder)}"):
            destination = folder_at(str(folder), self._log.cluster, self._files)
            destination.replace(self._frames(what, n), exported_as(what))

    def check_export(self, folder: str | PathLike[str], what: str, n: int) -> None:
        """Raise if `export` would refuse, before any long work."""
        self._check(what, n)
        with step(f"Opening {shown(folder)}"):
            folder_at(str(folder), self._log.cluster, self._files)

    def _check(self, what: str, n: int) -> None:
        check_table(what)
        whole_number(n, name="n")
        if exported_as(what).per == "user" and not self._log.users:
            raise InputError("These events name no users, only baskets. Export the items instead.")
        if what == "together" and not self._log.has_orders:
            raise InputError(f"To tell what is bought together takes {NEEDS}.")
        if what not in ("users", *_FROM_THE_DRIVER) and self._settings.rules:
            raise InputError(
                f"Tables from Spark cannot follow rules: {', '.join(self._settings.rules)}. "
                "Fit without them, or export the shelves from the model."
            )

    def model(self) -> Model:
        """A shelves-only model, on the driver."""
        log, choice, k = self._log, self._choice, self._settings.k
        gather = cache(lambda blocks, k: table_of(self._gathered(blocks, k), len(log.items)))
        with step("Finding neighbours"):
            shelves = gather(self._nearest("by_basket", choice.shelves, k), k)
            similarity, k = choice.baskets.similarity, choice.baskets.k or k
            public = gather(self._nearest(self._view("anonymous"), similarity, k), k)
            template = self._template
        sections, validation = (
            ({}, {}) if self._settings.names_measure else self._learned.for_anyone()
        )
        tables = Tables(
            popularity=template.popularity,
            last_sold=log.last_sold,
            shelves=template.live_first(shelves),
            baskets=public,
            recommendations=public,
            sections=template.sections | sections,
        )
        size = LogSize(log.events, log.users, log.has_baskets)
        settings = replace(self._settings, shelves_only=True)
        model = assemble(self._inputs, size, settings, self._choice, tables, validation)
        progress.note(summary.of_fit(model, self._inputs, log.outsized(), is_update=False))
        return model

    def _frames(self, what: str, n: int) -> Distributed[pl.DataFrame]:
        log, choice, shelf = self._log, self._choice, exported_as(what)
        if what == "users":
            return self._nearest("users", choice.similar_users, n).map(partial(answers.of_users, n))
        if what == "items":
            return self._similar_items(n)
        if what in _FROM_THE_DRIVER:
            return self._from_the_driver(
                shelf, self._learned.model.all_lists(shelf, n, {}, None)[1]
            )
        ranker = None if self._settings.names_measure else self._learned.ranker_for(shelf)
        job = answers.ForUsers(self._template.slim(), shelf, n, log.counting, ranker)
        if what == "again":
            return log.shards.map(job.frame)
        config = self._choice.recommendations  # which learning may have changed
        similarity, k = config.similarity, config.k or n
        if similarity.normalize and not similarity.counts_presence:
            job = replace(job, totals=self._spread("histories", False).totals)
        return log.shards.against(
            self._nearest(self._view("personalized"), similarity, k), job.frame
        )

    def _similar_items(self, n: int) -> Distributed[pl.DataFrame]:
        template, k = self._template.slim(), self._shelf_length(n)
        blocks = self._nearest("by_basket", self._choice.shelves, k)
        if not self._settings.names_measure:
            counts = blocks.map(lambda block: top_counts(answers.shelves_of(template, [block])))
            if has_hubs(counts.reduce(partial(np.sum, axis=0)), len(template.item_ids)):
                # Which shelves keep such an item depends on them all.
                shelves = answers.shelves_of(template, self._gathered(blocks, k))
                lists = answers.similar_items(template, k, n, shelves, np.arange(len(shelves)))
                return self._from_the_driver(exported_as("items"), lists)
        return blocks.map(partial(answers.of_items, template, k, n))

    def _gathered(self, blocks: Distributed[Ranked], k: int) -> Iterable[Ranked]:
        is_small = k * len(self._log.items) <= _PLACES_AT_ONCE
        return blocks.collect() if is_small else blocks.one_by_one()

    def _from_the_driver(self, shelf: Shelf, lists: CSR) -> Distributed[pl.DataFrame]:
        ids = self._inputs.items["item"]
        frame = partial(frames.of_lists, shelf, ids if shelf.per else None, ids)
        return Distributed.of(self._log.cluster, [lists]).map(frame)

    @cached_property
    def _template(self) -> Template:
        """With dead stock and non-products, which a named measure leaves where they are."""
        log, inputs = self._log, self._inputs
        present = self._choice.recommendations.similarity.counts_presence
        popularity = self._spread(self._view("personalized"), present).summary.by_item.count
        is_dead, sections = np.zeros(len(inputs.items), np.bool_), dict[str, Packed]()
        if not self._settings.names_measure:
            if log.last_sold is not None:
                is_dead = dead_items(log.over_sales, len(inputs.items))
            sections = dead_stock_section(is_dead)
            if (products := find_products(inputs)).product_of:
                sections[PRODUCTS] = products.pack()
        return Template(inputs, self._settings, self._choice, popularity, is_dead, sections)

    @cached_property
    def _learned(self) -> Learned:
        with step("Gathering the latest events"):
            template, events = self._template, samples.latest(self._log, self._settings.seed)
        learned = Learned(template, events, self._log)
        if self._brief_trials and learned.ranker_for(SHELVES["recommend"]) is None:
            self._choice = in_full(self._brief_trials, self._choice)
            self._template = replace(template, choice=self._choice)
        self._brief_trials = None
        return learned

    def _shelf_length(self, n: int) -> int:
        """The model's, so that one search serves both; unless such lists would fill the blocks."""
        k = self._settings.k
        is_found = ("by_basket", self._choice.shelves, k) in self._found
        is_cheap = k * len(self._log.items) <= self._log.events
        # Without a named measure, hubs, dead stock and non-products give way to those below them.
        return max(n, k) if is_found or is_cheap or not self._settings.names_measure else n

    def _view(self, view: View) -> View:
        """The plainest name for the same matrix, so that work on it is done once."""
        if view == "personalized" and "user" not in self._log.outsized():
            view = "anonymous"
        if view == "anonymous" and not (
            self._log.users and (self._log.has_baskets or self._log.whole.has_guests)
        ):
            view = "by_basket"
        return view

    def _spread(self, view: View, present: bool) -> DistributedMatrix:
        if (view, present) not in self._spreads:
            spread = DistributedMatrix.of(self._log, view, present=present)
            if view == "by_basket" and not any(spread.summary.entries):
                raise nothing_counts()
            self._spreads[view, present] = spread
        return self._spreads[view, present]

    def _nearest(self, view: View, similarity: MeasureConfig, k: int) -> Distributed[Ranked]:
        if (key := (view, similarity, k)) not in self._found:
            spread = self._spread(view, similarity.counts_presence)
            self._found[key] = nearest(spread, similarity, k).kept()
        return self._found[key]
