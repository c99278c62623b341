"""The steps of a fit, in order."""

from os import PathLike
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from suchlike import progress
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.data import Source
from suchlike.data.dataset import Dataset, alike
from suchlike.data.interactions import Interactions
from suchlike.measures import InteractionMatrix, KNNConfig
from suchlike.measures.sizes import all_nearest
from suchlike.model import Model
from suchlike.model.assembly import Results, Settings, assemble
from suchlike.model.evidence import signal_of_column
from suchlike.model.options import FitOptions
from suchlike.training import learning, summary
from suchlike.training.keywords import gather_options, queried
from suchlike.training.reading import read_dataset
from suchlike.training.report import check_report_destination, write_report
from suchlike.training.tuning.choice import TuningResult, TuningTasks, choose


def fit(
    events: Source | None = None,
    *,
    catalog: Source | None = None,
    labels: Source | None = None,
    report: str | PathLike[str] | None = None,
    threads: int | None = None,
    **options: Any,
) -> Model:
    """Find every item's shelf, and how to recommend.

    Args:
        events: Who took what: files, a folder, "-" for stdin, a frame or a SciPy matrix.
        catalog: One row for each item, in any of the same forms.
        labels: Pairs of items that are known to be alike.
        report: Where to write an HTML page on what was chosen, and why.
        threads: By default, all cores. It never changes a result.
        **options: The command's other flags, as docs/command.md lists them: `measure="bm25"`,
            `params={"b": 0.5}`, `k=50`, `thorough=True`, `basket="order"`, `config="shop.toml"`.
    """
    threads = thread_count(threads)
    if report is not None:
        check_report_destination(Path(report))
    events, catalog, labels = queried(options, events, catalog=catalog, labels=labels)
    settings, catalog, labels = gather_options(options, catalog, labels)
    inputs = read_dataset(events, catalog, labels, settings.layout)
    model = fit_dataset(inputs, settings, threads)
    model.check_rules(settings.rules)
    if report is not None:
        facts = model.contents.facts
        write_report(
            Path(report),
            inputs,
            settings.request,
            facts["leaderboards"],
            verdicts=facts["verdicts"],
            threads=threads,
        )
    return model


def fit_dataset(
    inputs: Dataset, settings: Settings, threads: int, earlier: Model | None = None
) -> Model:
    """With an `earlier` model, what it chose and learned carries over."""
    request = settings.request
    learning.check(inputs, settings)
    matrices = Interactions(inputs.events, request.events, threads)
    if len(inputs.events) and not len(matrices.groups[0].indices):
        raise nothing_counts()
    if earlier is None:
        choice = choose(trials_of(inputs, matrices, request, threads))
    else:
        choice = earlier.contents.scorers.choice()
    results = _rank(matrices, choice, settings, threads)
    if request.column is not None:
        results.shelves = signal_of_column(inputs, request).top_k(request.k, threads=threads)
    learning.learn(inputs, matrices, settings, choice, results, threads, earlier)
    if not len(inputs.events):
        results.baskets = results.shelves
    model = assemble(inputs, matrices, settings, choice, results)
    model.plan({})  # a rule that names no column fails now, not at the first query
    progress.note(summary.of_fit(model, inputs, matrices.outsized, is_update=earlier is not None))
    return model


def nothing_counts() -> InputError:
    return InputError(
        "No event counts: each was returned, or has a quantity or a weight of 0 or less. "
        "Check --value, --value-kind, --weight and --max-history."
    )


def trials_of(
    inputs: Dataset, matrices: Interactions, request: FitOptions, threads: int
) -> TuningTasks:
    labels = None if inputs.grades is None else alike(inputs.grades, len(inputs.events.items))
    return TuningTasks(matrices, labels, request, threads)


def _rank(
    matrices: Interactions, choice: TuningResult, settings: Settings, threads: int
) -> Results:
    found: WeakKeyDictionary[InteractionMatrix, dict[object, CSR]] = WeakKeyDictionary()

    def nearest(recipe: KNNConfig, among: InteractionMatrix) -> CSR:
        key = similarity, k = recipe.similarity, recipe.k or settings.request.k
        matrices.keep_only(among)
        if key not in (tables := found.setdefault(among, {})):
            tables[key] = all_nearest(similarity, among, k, threads)
        return tables[key]

    shelves = nearest(KNNConfig(choice.shelves), matrices.by_basket)
    baskets = recommendations = nearest(choice.baskets, matrices.anonymous)
    if not settings.shelves_only:
        own = choice.recommendations
        if "user" in matrices.outsized:  # so the next matrix is another, and needs the room
            matrices.keep_only(None)
        recommendations = nearest(
            own, matrices.users if own.by == "users" else matrices.personalized
        )
    return Results(shelves=shelves, baskets=baskets, recommendations=recommendations)
