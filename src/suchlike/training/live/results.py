"""Clicks and purchases by shelf, and the comparison of each experiment's arms."""

from dataclasses import dataclass
from os import PathLike

import polars as pl

from suchlike.data.journal import Journal, frames, open_journal
from suchlike.evaluation.sequential import ALPHA, WORTHWHILE_LIFT, Sample, compare_arms, is_even

ALL = "all"  # in place of a shelf
_MAX_PER_VISITOR = 20  # clicks or purchases that count, so that no robot decides an experiment
_KEYS = "experiment", "arm", "shelf", "visitor"


@dataclass(frozen=True)
class ShelfTotals:
    shelf: str
    answers: int
    visitors: int  # of those answers that name one
    clicks: int  # each item of an answer that any event names
    purchases: int


@dataclass(frozen=True)
class Comparison:
    """Each pair is arm A's and arm B's."""

    shelf: str
    metric: str  # "clicks" or "purchases" from the shelf, or "buyers" of anything at all
    visitors: tuple[int, int]
    totals: tuple[int, int]
    rates: tuple[float, float]  # for each visitor
    lift: float | None
    low: float | None
    high: float | None
    winner: str | None
    more_visitors: int | None


@dataclass(frozen=True)
class Experiment:
    name: str
    since: float  # seconds since 1970
    until: float
    visitors: tuple[int, int]
    is_even: bool
    verdict: str
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Results:
    events: int
    answers: int
    shelves: list[ShelfTotals]
    experiments: list[Experiment]  # the newest first


def read_results(place: str | PathLike[str]) -> Results:
    with open_journal(place) as journal:
        count, parts = 0, [frames.EVENTS.to_frame()]
        for page in journal.events():
            count += len(page)
            telling = [each for each in page if each.request or each.type == "purchase"]
            parts.append(frames.events_frame([telling]))
        events = pl.concat(parts)
        visits = _by_visitor(journal, frames.responses(events))
    shelves = visits.group_by("shelf").agg(
        pl.col("answers").sum(),
        pl.col("visitor").drop_nulls().n_unique(),
        pl.col("clicks", "purchases").sum(),
    )
    purchases = events.filter(type="purchase").group_by("user").agg(bought=pl.col("time").max())
    tested = visits.drop_nulls("experiment").partition_by("experiment")
    experiments = [_experiment(each, purchases) for each in tested]
    return Results(
        count,
        int(visits["answers"].sum()),
        [ShelfTotals(*row) for row in shelves.sort("shelf").rows()],
        sorted(experiments, key=lambda experiment: -experiment.until),
    )


def _by_visitor(journal: Journal, responses: pl.DataFrame) -> pl.DataFrame:
    """A row for each visitor of each shelf and arm. Answers are read a part at a time."""
    taken = responses.group_by("request").agg(
        clicked="item", bought=pl.col("item").filter("bought")
    )
    sums = (
        pl.col("answers", "clicks", "purchases").sum(),
        pl.col("since").min(),
        pl.col("until").max(),
        pl.col("user").drop_nulls().first(),
    )
    columns, parts = [*_KEYS, "user", "request", "time", "items"], []
    for answers in frames.answer_frames(journal.answers(), columns):
        counts = {
            name: pl.col(items).list.set_intersection("items").list.len().cast(pl.Int64)
            for name, items in (("clicks", "clicked"), ("purchases", "bought"))
        }
        rows = answers.join(taken, on="request", how="left")
        rows = rows.with_columns(answers=pl.lit(1, pl.Int64), since="time", until="time", **counts)
        parts.append(rows.group_by(_KEYS).agg(sums))
    return pl.concat(parts).group_by(_KEYS).agg(sums)


def _experiment(visits: pl.DataFrame, purchases: pl.DataFrame) -> Experiment:
    overall = visits.group_by("arm", "visitor").agg(
        pl.col("clicks", "purchases").sum(),
        pl.col("since").min(),
        pl.col("user").drop_nulls().first(),
    )
    overall = (
        overall.join(purchases, left_on="visitor", right_on="user", how="left")
        .join(purchases, on="user", how="left")
        .with_columns(buyers=(pl.max_horizontal("^bought.*$") >= pl.col("since")).fill_null(False))
    )
    tables = {ALL: overall}
    if len(shelves := visits["shelf"].unique().sort()) > 1:
        tables |= {shelf: visits.filter(shelf=shelf) for shelf in shelves}
    asked = [(ALL, "buyers"), *((s, metric) for s in tables for metric in ("clicks", "purchases"))]
    # The chance of error is shared out, so that it holds for all the comparisons together.
    comparisons = [_compared(tables[s], s, metric, ALPHA / len(asked)) for s, metric in asked]
    visitors = comparisons[0].visitors
    since, until = visits.select(pl.col("since").min(), pl.col("until").max()).row(0)
    even = is_even(*visitors)
    verdict = _verdict(comparisons, even, (until - since) / 86_400e6)
    name = visits["experiment"][0]
    return Experiment(name, since / 1e6, until / 1e6, visitors, even, verdict, comparisons)


def _compared(visits: pl.DataFrame, shelf: str, metric: str, alpha: float) -> Comparison:
    outcome = pl.col(metric).cast(pl.Int64).clip(0, _MAX_PER_VISITOR)
    of_a, of_b = (visits.filter(arm=arm).select(outcome).to_series().to_numpy() for arm in "AB")
    a, b = Sample.of(of_a), Sample.of(of_b)
    totals, lift = (int(of_a.sum()), int(of_b.sum())), compare_arms(a, b, alpha)
    return Comparison(shelf, metric, (a.visitors, b.visitors), totals, (a.mean, b.mean), *lift)


def _verdict(comparisons: list[Comparison], is_even: bool, days: float) -> str:
    if not is_even:
        return (
            "The arms have too unequal numbers of visitors for these figures to be trusted. "
            "Check whether one arm's answers fail, or are cached."
        )
    wins = [
        f"{each.winner} has more {each.metric}{f' on {each.shelf}' * (each.shelf != ALL)}"
        for each in comparisons
        if each.winner
    ]
    if wins:
        return f"{'; '.join(wins)}."
    clicks = next(each for each in comparisons if each.metric == "clicks")
    if (more := clicks.more_visitors) is None:
        return "There are too few clicks to compare the arms yet."
    lift = f"a {100 * WORTHWHILE_LIFT:.0f} % lift in clicks"
    if not more:
        return f"No difference was found, and there were enough visitors to find {lift}."
    wait = f", or {more / sum(clicks.visitors) * days:,.0f} days at this rate" * (days >= 1)
    return f"No difference was found yet. Finding {lift} takes {more:,} more visitors{wait}."
