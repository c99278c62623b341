"""The steps of a fit, in order."""

from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from suchlike import progress
from suchlike.choosing.choice import Choice, Trials, choose
from suchlike.choosing.matrices import Matrices
from suchlike.choosing.request import Request
from suchlike.compiled.pool import thread_count
from suchlike.data import Source
from suchlike.fitting import summary
from suchlike.fitting.reading import read_inputs
from suchlike.measures import Objects, Recipe, Similarity
from suchlike.model import Model
from suchlike.model.assembly import Tables, assemble
from suchlike.model.inputs import Inputs, alike
from suchlike.report import check_report_destination, write_report
from suchlike.rows import Rows


def fit(
    events: Source | None = None,
    *,
    catalog: Source | None = None,
    labels: Source | None = None,
    shelves_only: bool = False,
    report: str | PathLike[str] | None = None,
    threads: int | None = None,
    **options: Any,
) -> Model:
    """Find every item's shelf, and how to recommend.

    Args:
        events: Who took what: files, a folder, "-" for stdin, a frame or a SciPy matrix.
        catalog: One row for each item, in any of the same forms.
        labels: Pairs of items that are known to be alike.
        shelves_only: Leave user ids and their histories out of the model.
        report: Where to write an HTML page on what was chosen, and why.
        threads: By default, all cores. It never changes a result.
        **options: The command's other flags. `measure` names a measure or formula, with its
            `params`; without it, the best is found by trial. `binary`, `normalize`, `shrink`,
            `min_overlap` and `mutual` hold either way. `k` is the length of a stored shelf, and
            `seed` sets the samples. The rest override guesses about the files: `user="buyer"`,
            `basket=3`, `catalog_item="sku"`.
    """
    request, threads = Request.taken_from(options), thread_count(threads)
    if report is not None:
        check_report_destination(Path(report))
    inputs = read_inputs(events, catalog, labels, options)
    model = fit_inputs(inputs, request, threads, shelves_only=shelves_only)
    if report is not None:
        write_report(Path(report), inputs, model.contents.facts["leaderboards"], threads=threads)
    return model


def fit_inputs(
    inputs: Inputs, request: Request, threads: int, *, shelves_only: bool = False
) -> Model:
    matrices = Matrices(inputs.events, threads)
    choice = choose(trials_of(inputs, matrices, request, threads))
    tables = _rank(matrices, choice, request.k, threads, shelves_only)
    model = assemble(inputs, matrices, request, choice, tables)
    progress.note(summary.of_fit(model, inputs, matrices.items.rows.sizes(), request, choice))
    return model


def trials_of(inputs: Inputs, matrices: Matrices, request: Request, threads: int) -> Trials:
    labels = None if inputs.grades is None else alike(inputs.grades, len(inputs.events.items))
    return Trials(matrices, labels, request, threads)


def _rank(matrices: Matrices, choice: Choice, k: int, threads: int, shelves_only: bool) -> Tables:
    @cache
    def nearest(similarity: Similarity, among: Objects, k: int) -> Rows:
        return similarity.among(among).top_k(k, threads=threads)

    def table(recipe: Recipe) -> Rows:
        among = matrices.users if recipe.by == "users" else matrices.items
        return nearest(recipe.similarity, among, recipe.k or k)

    return Tables(
        shelves=nearest(choice.shelves, matrices.shelved, k),
        baskets=table(choice.baskets),
        recommendations=None if shelves_only else table(choice.recommendations),
    )
