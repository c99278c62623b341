"""Trains the ranker for users on held-out events, and keeps it if it beats the first stage."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers, union
from suchlike.engine import top_products
from suchlike.evaluation import metrics, splits
from suchlike.evaluation.validation import ValidationResult, share_notes
from suchlike.ranking import OnlineSimListMKL, Ranker, default_learner, learner_named
from suchlike.recommenders.features.columns import ColumnFeatures
from suchlike.recommenders.features.history.tables import (
    Histories,
    HistoryTables,
    catalog_neighbors,
)
from suchlike.recommenders.query import ANONYMOUS, Query
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.recommender import TwoStage
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.recommenders.two_stage.trainer import train
from suchlike.recommenders.two_stage.validation import compare, signal_shares
from suchlike.recommenders.user_ranker import SOURCES, UserRanker

K = 20
MIN_USERS = 200
_HELD_OUT, _MAX_HELD_OUT = 0.3, 4000  # of the users, to validate on
_MAX_LISTS = 80_000  # to learn from
_MISSES_KEPT = 0.3
_CARTS = 0.15  # of the lists are those of anonymous carts


def fit_user_ranker(
    histories: Histories,
    columns: ColumnFeatures | None,
    size: int,
    *,
    learner: str | None = None,
    seed: int = 0,
    threads: int = 1,
) -> tuple[UserRanker | None, ValidationResult]:
    """The ranker, or None if it does not win; and how it did."""
    scheme = splits.scheme_for(histories.rows, histories.times)
    tenths = [*splits.tenths(histories.rows, histories.times, scheme, seed)]
    testable = splits.rows_in_both(histories.rows, *tenths[0])
    if len(testable) < MIN_USERS:
        need = f"{MIN_USERS} users with enough items to hide some"
        return _declined(f"it takes {need}, and there are {len(testable)}")
    held_out = splits.some_of(testable, min(int(len(testable) * _HELD_OUT), _MAX_HELD_OUT), seed)
    catalog = _catalog_table(histories, columns, threads)

    def untrained(part: Histories, first: CSR) -> UserRanker:
        return UserRanker(
            tables=HistoryTables.fit(part, first, catalog, seed, threads),
            sources=[s for s in SOURCES if s != "trends" or scheme is splits.Scheme.PERIODS],
            uses_times=scheme is not splits.Scheme.RANDOM,
            uses_values=histories.rows.values is not None,
            size=size,
        )

    training, validation, room = list[RankingExamples](), None, _MAX_LISTS
    with progress.task("Hiding events to learn from"):
        for number, (is_known, is_hidden) in enumerate(tenths):
            users = np.setdiff1d(splits.rows_in_both(histories.rows, is_known, is_hidden), held_out)
            if not len(users) or room < _MAX_LISTS // 10:
                break
            known, hidden = histories.where(is_known), histories.rows.where(is_hidden)
            first, hidden = known.neighbors(threads), hidden.with_values(None)
            recommender, seen = untrained(known, first).recommender, known.rows.with_width(size)
            if validation is None:
                validation = _validation(recommender, seen, hidden, held_out, threads)
                baseline = _first_stage(known, first, held_out, threads)
            users = splits.some_of(users, room, [seed, number])
            training += _training(recommender, seen, hidden, users, [seed, number], threads)
            room -= len(users)
    assert validation is not None

    # Trees and a weighted sum err differently, so their mean beats either.
    kinds: list[type[Ranker]] = (
        [learner_named(learner)] if learner else [default_learner(), OnlineSimListMKL]
    )
    blank = Scorer(inputs=[*validation.features], link="arctan")
    scorer = train(
        blank, training, kinds, _trees, seed=seed, threads=threads, min_lists=MIN_USERS // 4
    )
    del training
    if scorer is None:
        return _declined("too few hidden items were among the candidates to learn from")
    baselines = {"the first stage": metrics.of_lists(baseline, validation.relevant, K)}
    comparison = compare(validation.judge(scorer, K, threads), baselines, K, "users")
    shares = signal_shares(scorer, validation.pairs, validation.features)
    outcome = "kept" if comparison.wins else "not kept, since it is no gain"
    notes = [f"Second stage {outcome}, after hiding {scheme}.", comparison.sentence("recall")]
    notes += share_notes(shares) * comparison.wins
    result = ValidationResult(notes=notes, comparison=comparison, shares=shares)
    if not comparison.wins:
        return None, result
    return replace(untrained(histories, histories.neighbors(threads)), scorer=scorer), result


def refit_user_ranker(
    ranker: UserRanker,
    histories: Histories,
    columns: ColumnFeatures | None,
    size: int,
    *,
    seed: int = 0,
    threads: int = 1,
) -> UserRanker:
    """With tables from newer histories, and the same scorer."""
    has_catalog = "catalog" in ranker.tables.nearest
    catalog = _catalog_table(histories, columns, threads) if has_catalog else None
    tables = HistoryTables.fit(histories, histories.neighbors(threads), catalog, seed, threads)
    return replace(ranker, tables=tables, size=size)


def _catalog_table(
    histories: Histories, columns: ColumnFeatures | None, threads: int
) -> CSR | None:
    return catalog_neighbors(columns, histories.rows.column_sizes(), threads) if columns else None


def _training(
    recommender: TwoStage, seen: CSR, hidden: CSR, users: Integers, seed: list[int], threads: int
) -> Iterator[RankingExamples]:
    """Every hit, and a sample of the misses beside it, which teaches as much for less."""
    everyone = Query.of_users(users, seen.take(users))

    def examples(rows: Integers) -> RankingExamples:
        rng, wanted = np.random.default_rng([*seed, rows[0]]), hidden.take(users[rows])
        known = everyone.take(rows)
        query = _some_as_carts(known, wanted, rng)
        found = RankingExamples.of(recommender, query, recommender.candidates(query), wanted)
        hits, is_new = found.grades() > 0, ~found.pairs.also_in(known.seen)
        misses = (rng.random(len(hits)) < _MISSES_KEPT) & is_new
        has_hit = found.pairs.where(hits).sizes() > 0
        return found.where((hits | misses) & has_hit.repeat(found.pairs.sizes()))

    return pool.each(examples, everyone.batches(recommender.batch_size), threads)


def _some_as_carts(query: Query, hidden: CSR, rng: np.random.Generator) -> Query:
    """A few ask anonymously, with some of their hidden items, so the ranker serves carts too."""
    count, rows = len(query), hidden.row_of_entries()
    sizes = np.minimum(rng.geometric(0.4, count), hidden.sizes() - 1)
    is_cart = (rng.random(count) < _CARTS) & (sizes > 0)
    places = hidden.position_of_entries()[np.lexsort((rng.random(len(rows)), rows))]
    carts = hidden.where(places < (sizes * is_cart)[rows]).with_width(query.seen.width)
    seen = union([query.seen.where(~is_cart.repeat(query.seen.sizes())), carts])
    return Query(np.where(is_cart, ANONYMOUS, query.users), carts, seen, seen)


def _validation(
    recommender: TwoStage, seen: CSR, hidden: CSR, users: Integers, threads: int
) -> RankingExamples:
    everyone = Query.of_users(users, seen.take(users))

    def examples(rows: Integers) -> RankingExamples:
        query, wanted = everyone.take(rows), hidden.take(users[rows])
        return RankingExamples.of(recommender, query, recommender.candidates(query), wanted)

    batches = everyone.batches(recommender.batch_size)
    return RankingExamples.stacked([*pool.each(examples, batches, threads)])


def _first_stage(known: Histories, first: CSR, users: Integers, threads: int) -> CSR:
    weights, own, sales = known.weights(), known.rows.take(users), known.rows.column_sizes()
    by_users = known.knn.by == "users"
    factors = (first.take(users), weights) if by_users else (weights.take(users), first)
    return top_products(*factors, K, exclude=own, popularity=sales, threads=threads)


def _trees(lists: int) -> dict[str, Any]:
    size = np.sqrt(lists)
    trees, leaves = int(np.clip(1.5 * size, 150, 300)), int(np.clip(size / 6, 4, 32))
    return {"trees": trees, "leaves": leaves, "rate": 0.06, "min_leaf": 100, "l2": 10.0}


def _declined(reason: str) -> tuple[None, ValidationResult]:
    return None, ValidationResult(notes=[f"No second stage: {reason}."])
