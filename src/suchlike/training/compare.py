"""The leaderboards of the measures on a log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

from suchlike.core.compiled.pool import thread_count
from suchlike.core.errors import InputError
from suchlike.data import Source
from suchlike.data.matrices.interactions import Interactions
from suchlike.measures import KNNConfig, MeasureConfig
from suchlike.model.options import CompareKeywords, FitOptions
from suchlike.training.keywords import queried, read_options
from suchlike.training.reading import read_dataset
from suchlike.training.report import check_report_destination, of_comparison, write_report
from suchlike.training.tuning.choice import PURPOSES, TuningTasks
from suchlike.training.tuning.leaderboard import Leaderboard, leaderboard
from suchlike.training.tuning.search import HyperparameterSearch

_SHOWN = 10


def compare(
    events: Source,
    *,
    catalog: Source | None = None,
    labels: Source | None = None,
    measures: Sequence[str] = (),
    report: str | PathLike[str] | None = None,
    example: str | None = None,
    threads: int | None = None,
    **keywords: Unpack[CompareKeywords],
) -> dict[str, Leaderboard]:
    """A leaderboard for "shelves" and one for "recommendations", on the splits that `fit` uses.

    They show the best of what `fit` would try or, given `measures`, just those. `report` is an
    HTML page to write, and `example` the item whose shelves it shows. The rest is as for `fit`.
    """
    params, threads = keywords.pop("params", None) or {}, thread_count(threads)
    events, catalog, labels = queried(keywords, events, catalog=catalog, labels=labels)
    checked, catalog, labels = read_options(keywords, catalog, labels)
    measures = [measures] if isinstance(measures, str) else [*measures]
    measures += [checked.measure] if checked.measure else []
    named = _similarities(measures, params, checked)
    if report is not None:
        check_report_destination(Path(report))
    dataset = read_dataset(events, catalog, labels, checked)
    options = replace(checked, measure=None, params=None)
    interactions = Interactions(dataset.events, options.events, threads)
    trials = TuningTasks.of(dataset, interactions, options, threads)

    boards = {}
    for purpose in PURPOSES:
        search: HyperparameterSearch = getattr(trials, purpose)
        if len(search.task) < 2:
            continue
        if named:
            boards[purpose] = leaderboard(search, _configs(named, search, options.k), None)
        else:
            winner = search.winner()
            boards[purpose] = leaderboard(search, [winner, *search.leaders(_SHOWN)], winner)
    if not boards:
        raise InputError("These events are too few to hold any out. Compare on a larger log.")
    if report is not None:
        write_report(Path(report), of_comparison(dataset, interactions, boards, example, threads))
    return boards


def _similarities(
    measures: list[str], params: Mapping[str, float], options: FitOptions
) -> list[MeasureConfig]:
    """Each measure, with those of the parameters that it takes. One that none takes is an error."""
    plain = [MeasureConfig(measure, **options.fixed) for measure in measures]
    if unused := {
        name: params[name] for name in params if all(name not in s.params for s in plain)
    }:
        replace(options, measure=measures[0] if measures else None, params=unused)  # says which
    return [
        replace(s, params={name: params.get(name, s.params[name]) for name in s.params})
        for s in plain
    ]


def _configs(
    similarities: list[MeasureConfig], search: HyperparameterSearch, k: int
) -> list[KNNConfig]:
    if not search.space.recommends:
        return [KNNConfig(similarity) for similarity in similarities]
    by_items = [KNNConfig(similarity, k) for similarity in similarities]
    # A costly measure that was asked for on items could take hours on users.
    cheap = [config for config in by_items if config.similarity.declaration.build is None]
    return by_items + [replace(config, by="users") for config in cheap if search.space.users]
