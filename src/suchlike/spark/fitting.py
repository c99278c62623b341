"""The steps of a fit on Spark, in order."""

from dataclasses import replace
from functools import cache
from os import PathLike
from typing import Unpack

from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from suchlike import progress
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR, Integers
from suchlike.core.errors import InputError, suggestion, whole_number
from suchlike.core.options import declared
from suchlike.data import Source, read_catalog
from suchlike.data.dataset import Dataset
from suchlike.data.matrices.interactions import Interactions
from suchlike.data.reading.layout import Layout
from suchlike.measures import MeasureConfig
from suchlike.model import Model
from suchlike.model.format import Tables
from suchlike.model.model import removed_from
from suchlike.model.options import FitKeywords, FitOptions, SignalKeywords
from suchlike.spark import output
from suchlike.spark.distributed_matrix import DistributedMatrix, View
from suchlike.spark.log import Log
from suchlike.spark.neighbors import nearest
from suchlike.spark.ranked import Ranked, in_item_order
from suchlike.spark.recommendations import recommend
from suchlike.spark.session import step
from suchlike.spark.shuffle import kept
from suchlike.spark.sources import open_source
from suchlike.training import summary
from suchlike.training.assemble import LogSize, assemble
from suchlike.training.fit import nothing_counts
from suchlike.training.keywords import queried, read_options
from suchlike.training.reading import split_layout
from suchlike.training.tuning.choice import TuningResult, TuningTasks, named_choice, tune
from suchlike.training.tuning.tasks import MAX_ENTRIES
from suchlike.training.updating.removal import without_removed

_ON_ONE_MACHINE = ("thorough", "learner", "column", *declared(SignalKeywords))
_TABLES = "items", "users", "recommendations"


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
    request = settings
    _check(request, labels)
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
        source = open_source(events, layout, spark)
        log = Log(source, layout, request, removed, listing)
    progress.note("\n".join([*log.notes, *log.notes_on_counting()]))
    inputs, rules = without_removed(Dataset(log.without_rows, listing), removed, settings.rules)
    settings = replace(settings, rules=rules, shelves_only=True)
    return Fit(spark, source.files, log, inputs, settings, _choose(log, request))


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


def _choose(log: Log, request: FitOptions) -> TuningResult:
    if request.names_measure:
        return named_choice(request)
    with step("Drawing a sample"):
        sample = log.sample(MAX_ENTRIES)
    threads = thread_count(None)
    return tune(
        TuningTasks(
            Interactions(sample, request.events, threads), None, request, threads, on_spark=True
        )
    )


class Fit:
    """A log on Spark and the measures for it. It lasts as long as the session."""

    def __init__(
        self,
        spark: SparkSession,
        files: list[str],
        log: Log,
        inputs: Dataset,
        settings: FitOptions,
        choice: TuningResult,
    ) -> None:
        self._spark, self._files, self._log, self._inputs = spark, files, log, inputs
        self._settings, self._choice = settings, choice
        self._spread = cache(self._find_spread)
        self._found: dict[tuple[View, MeasureConfig, int], RDD[Ranked]] = {}

    def to_frame(self, what: str = "items", n: int = 10) -> DataFrame:
        """Every item's shelf, every user's similar users, or every user's recommendations."""
        self._check(what, n)
        with step("Finding neighbours"):
            return output.to_frame(self._spark, self._lists(what, n), self._log.item_ids, what, n)

    def export(self, folder: str | PathLike[str], what: str = "items", n: int = 10) -> None:
        """Write `to_frame` as a folder of Parquet files. It replaces only an earlier export."""
        with step(f"Writing {folder}"):
            destination = output.Folder(self._spark, str(folder), self._files)
            destination.replace(self.to_frame(what, n), private=what != "items")

    def check_export(self, folder: str | PathLike[str], what: str, n: int) -> None:
        """Raise if `export` would refuse, before any long work."""
        self._check(what, n)
        with step(f"Opening {folder}"):
            output.Folder(self._spark, str(folder), self._files)

    def _check(self, what: str, n: int) -> None:
        check_table(what)
        whole_number(n, name="n")
        if what != "items" and not self._log.users:
            raise InputError("These events name no users, only baskets. Export the items instead.")
        if what != "users" and self._settings.rules:
            raise InputError(
                f"Tables from Spark cannot follow rules: {', '.join(self._settings.rules)}. "
                "Fit without them, or export the shelves from the model."
            )

    def model(self) -> Model:
        """A shelves-only model, on the driver."""
        log, choice, k = self._log, self._choice, self._settings.k
        gather = cache(self._gather)
        with step("Finding neighbours"):
            shelves = gather(self._lists("items", k))
            baskets = choice.baskets
            public = gather(
                self._nearest(self._view("anonymous"), baskets.similarity, baskets.k or k)
            )
            tables = Tables(
                popularity=self._popularity(),
                last_sold=log.last_sold(),
                shelves=shelves,
                baskets=public,
                recommendations=public,
            )
        size = LogSize(log.events, log.users, log.has_baskets)
        model = assemble(self._inputs, size, self._settings, choice, tables, {})
        progress.note(summary.of_fit(model, self._inputs, log.outsized(), is_update=False))
        return model

    def _lists(self, what: str, n: int) -> "RDD[Ranked]":
        choice = self._choice
        if what == "items":
            return self._nearest("by_basket", choice.shelves, self._shelf_length(n))
        if what == "users":
            return self._nearest("users", choice.similar_users, n)
        similarity, k = choice.recommendations.similarity, choice.recommendations.k or n
        histories = self._spread("histories", similarity.counts_presence)
        neighbors = self._nearest(self._view("personalized"), similarity, k)
        weights = histories.normalized(similarity.normalize)
        return recommend(weights, neighbors, k, self._popularity(), n)

    def _shelf_length(self, n: int) -> int:
        """The model's, so that one search serves both; unless such lists would fill the blocks."""
        k = self._settings.k
        is_found = ("by_basket", self._choice.shelves, k) in self._found
        return max(n, k) if is_found or k * len(self._log.items) <= self._log.events else n

    def _view(self, view: View) -> View:
        """The plainest name for the same matrix, so that work on it is done once."""
        if view == "personalized" and "user" not in self._log.outsized():
            view = "anonymous"
        if view == "anonymous" and not (
            self._log.users and (self._log.has_baskets or self._log.whole.has_guests)
        ):
            view = "by_basket"
        return view

    def _popularity(self) -> Integers:
        present = self._choice.recommendations.similarity.counts_presence
        return self._spread(self._view("personalized"), present).summary.by_item.count

    def _find_spread(self, view: View, present: bool) -> DistributedMatrix:
        spread = DistributedMatrix.of(self._log, view, present=present)
        if view == "by_basket" and not any(spread.summary.entries):
            raise nothing_counts()
        return spread

    def _nearest(self, view: View, similarity: MeasureConfig, k: int) -> "RDD[Ranked]":
        if (key := (view, similarity, k)) not in self._found:
            spread = self._spread(view, similarity.counts_presence)
            self._found[key] = kept(nearest(spread, similarity, k))
        return self._found[key]

    def _gather(self, ranked: "RDD[Ranked]") -> CSR:
        items = len(self._log.items)
        ranked.count()  # all at once, since the driver then takes one block at a time
        blocks = ranked.map(lambda r: (r.queries["key"].to_numpy(), r.by_item_number(items)))
        return in_item_order(list(blocks.toLocalIterator()))
