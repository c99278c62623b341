"""The steps of a fit, in order."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Unpack
from weakref import WeakKeyDictionary

from suchlike import progress
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.core.storage import pack_texts
from suchlike.core.storage.draft import Array, Draft
from suchlike.core.storage.stored_csr import pack_csr
from suchlike.data import Source
from suchlike.data.dataset import Dataset
from suchlike.data.matrices.interactions import Interactions
from suchlike.measures import InteractionMatrix, KNNConfig, MeasureConfig
from suchlike.measures.sizes import all_nearest
from suchlike.model import Model
from suchlike.model.format import Tables
from suchlike.model.model import removed_from
from suchlike.model.options import FitKeywords, FitOptions
from suchlike.model.serialize_dataset import pack_events
from suchlike.recommenders.column_measure import column_measure
from suchlike.training import learning, summary
from suchlike.training.assemble import LogSize, assemble
from suchlike.training.keywords import queried, read_options
from suchlike.training.reading import check_pairs, read_dataset
from suchlike.training.report import check_report_destination, of_model, write_report
from suchlike.training.tuning.choice import TuningResult, TuningTasks, in_full, tune
from suchlike.training.updating.digests import Removed, union
from suchlike.training.updating.neighbors import split, updated_neighbors, with_spares
from suchlike.training.updating.removal import without_removed


def fit(
    events: Source | None = None,
    *,
    catalog: Source | None = None,
    labels: Source | None = None,
    report: str | PathLike[str] | None = None,
    replaces: str | PathLike[str] | None = None,
    threads: int | None = None,
    **options: Unpack[FitKeywords],
) -> Model:
    """Find every item's shelf, and how to recommend.

    Args:
        events: Who took what: files, a folder, "-" for stdin, a frame or a SciPy matrix.
        catalog: One row for each item, in any of the same forms.
        labels: Pairs of items that are known to be alike.
        report: Where to write an HTML page on what was chosen, and why.
        replaces: Where it will be saved. What was removed from the model there stays out.
        threads: By default, all cores. It never changes a result.
        **options: The command's other flags, as docs/command.md lists them: `measure="bm25"`,
            `params={"b": 0.5}`, `k=50`, `thorough=True`, `basket="order"`, `config="shop.toml"`.
    """
    threads = thread_count(threads)
    if report is not None:
        check_report_destination(Path(report))
    events, catalog, labels = queried(options, events, catalog=catalog, labels=labels)
    checked, catalog, labels = read_options(options, catalog, labels)
    dataset = read_dataset(events, catalog, labels, checked)
    check_pairs(dataset, checked.names_measure)
    dataset, rules = without_removed(
        dataset, removed_from(replaces) if replaces else {}, checked.rules
    )
    draft = replaces if isinstance(replaces, Draft) else None
    model = fit_dataset(dataset, replace(checked, rules=rules), threads, draft=draft)
    model.check_rules()
    if report is not None:
        write_report(Path(report), of_model(model, threads=threads))
    return model


def fit_dataset(
    dataset: Dataset,
    options: FitOptions,
    threads: int,
    earlier: Model | None = None,
    draft: Draft | None = None,
) -> Model:
    """With an `earlier` model, what it chose and learned carries over.

    A `draft` gets each large array as soon as it is known, so that the disk works meanwhile.
    """

    def begin(arrays: Mapping[str, Array]) -> None:
        if draft is not None:
            draft.begin(arrays.values())

    learning.check(dataset, options)
    events = dataset.events
    interactions = Interactions(events, options.events, threads)
    if notes := interactions.notes:
        progress.note("\n".join(notes))
    if len(events) and not len(interactions.groups[0].indices):
        raise nothing_counts()
    keeps_log = len(events) > 0 and not options.shelves_only
    begin(packed := pack_events(events) if keeps_log else {})
    if keeps_log and not interactions.has_baskets:  # with baskets, the shelves need no histories
        begin(pack_csr("histories", interactions.histories))
    from_earlier = None
    brief = earlier is None and learning.expects_ranker(dataset, options)
    if earlier is None:
        tuning = tune(TuningTasks.of(dataset, interactions, options, threads), brief=brief)
    else:
        tuning = TuningResult.recorded(earlier.file)
        if keeps_log and interactions.has_users:
            ids = packed | pack_texts("items", events.items)
            from_earlier = partial(updated_neighbors, earlier.file, ids, interactions, threads)
    tables = _tables(interactions, tuning, options, threads, from_earlier)
    begin(pack_csr("baskets", tables.baskets) if len(events) else {})
    if options.column is not None:
        measure = column_measure(dataset, str(options.measure), options.column)
        tables.shelves = measure.signal.top_k(options.k, threads=threads)
    learned = learning.Learning(dataset, interactions, options, tuning, tables, threads, earlier)
    validation = learned.run()
    if brief and learned.leaves_users_to_neighbors:
        tuning = in_full(TuningTasks.of(dataset, interactions, options, threads), tuning)
        retuned = _tables(interactions, tuning, options, threads, None)
        tables.recommendations = retuned.recommendations
    if not len(events):
        tables.baskets = tables.shelves
    elif keeps_log:
        tables.events = packed
        _add_histories(tables, interactions, tuning)
    log = LogSize(len(events), len(events.users), interactions.has_baskets)
    model = assemble(dataset, log, options, tuning, tables, validation, is_update=bool(earlier))
    begin(model.file.archive.arrays)
    if progress.is_watched():
        outsized = interactions.outsized
        progress.note(summary.of_fit(model, dataset, outsized, is_update=bool(earlier)))
    model.refit_without = _refit_without
    return model


def _refit_without(model: Model, removed: Removed) -> Model:
    dataset, options = model.file.dataset, model.file.options
    dataset, rules = without_removed(dataset, union(dataset.removed, removed), options.rules)
    return fit_dataset(dataset, replace(options, rules=rules), thread_count(None), model)


def nothing_counts() -> InputError:
    return InputError(
        "No event counts: each was returned, or has a quantity or a weight of 0 or less. "
        "Check --value, --value-kind, --weight and --max-history."
    )


def _tables(
    interactions: Interactions,
    tuning: TuningResult,
    options: FitOptions,
    threads: int,
    from_earlier: Callable[[int], CSR | None] | None = None,
) -> Tables:
    """The neighbours for each purpose. Those that come out the same are found only once.

    `from_earlier` may give those for baskets with less work than a search.
    """
    found: WeakKeyDictionary[InteractionMatrix, dict[object, CSR]] = WeakKeyDictionary()
    spare: CSR | None = None
    has_histories = interactions.has_users and not options.shelves_only

    def key(config: KNNConfig) -> tuple[MeasureConfig, int]:
        return config.similarity, config.k or options.k

    def nearest(config: KNNConfig, matrix: InteractionMatrix, *, is_anonymous: bool = False) -> CSR:
        nonlocal spare
        measure, k = key(config)
        interactions.keep_only(matrix)
        if (measure, k) not in (tables := found.setdefault(matrix, {})):
            # A later update can start from this one.
            is_kept = is_anonymous and has_histories and (measure, k) == key(tuning.baskets)
            depth = with_spares(measure, matrix, k) if is_kept else k
            if not (from_earlier and is_kept) or (table := from_earlier(depth)) is None:
                table = all_nearest(measure, matrix, depth, threads)
            if depth > k:
                table, spare = split(table, k)
            tables[measure, k] = table
        return tables[measure, k]

    are_alike = not interactions.has_own_anonymous
    shelves = nearest(KNNConfig(tuning.shelves), interactions.by_basket, is_anonymous=are_alike)
    baskets = recommendations = nearest(tuning.baskets, interactions.anonymous, is_anonymous=True)
    popularity = interactions.popularity()
    if not options.shelves_only:
        if "user" in interactions.outsized:  # so the next matrix is another, and needs the room
            interactions.keep_only(None)
        by_users = tuning.recommendations.by == "users"
        matrix = interactions.users if by_users else interactions.personalized
        recommendations = nearest(tuning.recommendations, matrix)
    return Tables(
        popularity=popularity,
        last_sold=interactions.last_sold(),
        shelves=shelves,
        baskets=baskets,
        spare=spare,
        recommendations=recommendations,
    )


def _add_histories(tables: Tables, interactions: Interactions, tuning: TuningResult) -> None:
    tables.histories, tables.disliked = interactions.histories, interactions.not_liked
    if (measure := tuning.recommendations.similarity).normalize:
        everyone = InteractionMatrix(interactions.histories, are_users=True)
        tables.weights = measure.values_of(everyone).values_or_ones()
