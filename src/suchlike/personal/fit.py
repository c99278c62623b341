"""Learns the second stage on hidden events, and keeps it only if it beats the first."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers
from suchlike.engine import top_products
from suchlike.evaluation import metrics
from suchlike.evaluation.significance import paired
from suchlike.personal.features import Uses
from suchlike.personal.holdouts import Scheme, holdouts, scheme_for
from suchlike.personal.log import Log
from suchlike.personal.spectrum import Matrix
from suchlike.personal.stage import Featurizer, Mask, Stage, best_first, margins_of, slabs
from suchlike.personal.tables import Tables, catalog_neighbours, first_neighbours, first_weights
from suchlike.ranking import OnlineSimListMKL, Ranker, SimListMKL, default_learner, learner_named

CUT = 20
MIN_USERS = 200
_HELD_OUT, _MAX_HELD_OUT = 0.3, 4000  # of the users, to judge the stage on
_MAX_LISTS = 80_000  # to learn from
_MISSES_KEPT = 0.3
_BASKETS = 0.15  # of the lists are those of anonymous baskets


class TrainingLists(NamedTuple):
    X: Matrix
    hits: Mask
    sizes: Integers


class Validation(NamedTuple):
    """Users whom the ranker never learns from: their candidates, and the first stage's lists."""

    candidates: CSR
    X: Matrix
    groups: list[str]  # of X's columns
    first: CSR
    hidden: CSR


def fit_stage(
    log: Log, *, learner: str | None = None, seed: int = 0, threads: int | None = None
) -> tuple[Stage | None, dict[str, Any]]:
    """The stage, or None if it does not win; and facts for JSON, with `notes` for the summary."""
    threads, scheme = pool.thread_count(threads), scheme_for(log)
    # Trees and a weighted sum err differently, so their mean beats either.
    kinds: list[type[Ranker]] = (
        [learner_named(learner)] if learner else [default_learner(), OnlineSimListMKL]
    )
    known, hidden = next(holdouts(log, scheme, seed))
    testable = np.flatnonzero(known.histories.sizes() * hidden.sizes())
    if len(testable) < MIN_USERS:
        return None, _declined(
            f"it takes {MIN_USERS} users with enough items to hide some, and there are "
            f"{len(testable)}"
        )
    held_out = np.random.default_rng(seed).permutation(testable)
    held_out = np.sort(held_out[: min(int(len(held_out) * _HELD_OUT), _MAX_HELD_OUT)])
    catalog = catalog_neighbours(log, threads) if log.columns else None
    validation, training = _hide_and_featurize(log, scheme, held_out, catalog, seed, threads)
    if len(training.sizes) < MIN_USERS // 4:
        return None, _declined("too few hidden items were among the candidates to learn from")

    rankers = [_learn(kind, training, seed, threads) for kind in dict.fromkeys(kinds)]
    del training
    facts = _verdict(rankers, validation, scheme)
    if not facts["kept"]:
        return None, facts
    tables = Tables.of(log, first_neighbours(log, threads), catalog, seed, threads)
    return Stage(Featurizer(tables, _uses(log, scheme)), rankers, seed), facts


def _uses(log: Log, scheme: Scheme) -> Uses:
    has_values = log.histories.values is not None
    return Uses(
        times=scheme is not Scheme.RANDOM, trends=scheme is Scheme.PERIODS, values=has_values
    )


def _hide_and_featurize(
    log: Log, scheme: Scheme, held_out: Integers, catalog: CSR | None, seed: int, threads: int
) -> tuple[Validation, TrainingLists]:
    validation, parts, room = None, list[TrainingLists](), _MAX_LISTS
    with progress.task("Hiding events to learn from"):
        for number, (known, hidden) in enumerate(holdouts(log, scheme, seed)):
            users = np.setdiff1d(np.flatnonzero(known.histories.sizes() * hidden.sizes()), held_out)
            if not len(users) or room < _MAX_LISTS // 10:
                break
            first = first_neighbours(known, threads)
            tables = Tables.of(known, first, catalog, seed, threads)
            featurizer = Featurizer(tables, _uses(log, scheme))
            validation = validation or _validation(featurizer, first, hidden, held_out, threads)
            users = np.sort(np.random.default_rng([seed, number]).permutation(users)[:room])
            parts += _training_lists(featurizer, hidden, users, [seed, number], threads)
            room -= len(users)
    assert validation is not None
    return validation, TrainingLists(*map(np.concatenate, zip(*parts, strict=True)))


def _training_lists(
    featurizer: Featurizer, hidden: CSR, users: Integers, seed: list[int], threads: int
) -> Iterator[TrainingLists]:
    """Every hit, and a sample of the misses beside it, which teaches as much for less."""

    def work(rows: Integers) -> TrainingLists:
        some = users[rows]
        rng = np.random.default_rng([*seed, rows[0]])
        known, wanted = featurizer.tables.taken.take(some), hidden.take(some)
        found, X, _ = featurizer(*_some_as_baskets(known, wanted, some, rng), None)
        hits = metrics.grades_of(found, wanted) > 0
        misses = (rng.random(len(hits)) < _MISSES_KEPT) & (metrics.grades_of(found, known) == 0)
        has_hit = found.where(hits).sizes() > 0
        kept = (hits | misses) & has_hit.repeat(found.sizes())
        return TrainingLists(X[kept], hits[kept], found.where(kept).sizes()[has_hit])

    return pool.each(work, slabs(len(users)), threads)


def _some_as_baskets(
    known: CSR, hidden: CSR, users: Integers, rng: np.random.Generator
) -> tuple[CSR, Integers]:
    """A few ask anonymously, with some of their hidden items, so the ranker serves baskets too."""
    count, rows = len(users), hidden.row_of_entries()
    sizes = np.minimum(rng.geometric(0.4, count), hidden.sizes() - 1)
    is_basket = (rng.random(count) < _BASKETS) & (sizes > 0)
    places = hidden.position_of_entries()[np.lexsort((rng.random(len(rows)), rows))]
    both = CSR.stacked([known, hidden.where(places < sizes[rows])])
    return both.take(np.arange(count) + count * is_basket), np.where(is_basket, -1, users)


def _validation(
    featurizer: Featurizer, first: CSR, hidden: CSR, held_out: Integers, threads: int
) -> Validation:
    log = featurizer.tables.log
    own, weights = log.histories.take(held_out), first_weights(log)
    parts = list(
        pool.each(lambda r: featurizer(own.take(r), held_out[r], None), slabs(len(own)), threads)
    )
    by_users = log.first_stage.by == "users"
    factors = (first.take(held_out), weights) if by_users else (weights.take(held_out), first)
    popularity = log.histories.column_sizes()
    return Validation(
        CSR.stacked([part.lists for part in parts]),
        np.concatenate([part.X for part in parts]),
        parts[0].groups,
        top_products(*factors, CUT, exclude=own, popularity=popularity, threads=threads),
        hidden.take(held_out),
    )


def _learn(kind: type[Ranker], training: TrainingLists, seed: int, threads: int) -> Ranker:
    ranker: Ranker = kind().set_params(seed=seed, threads=threads)
    if kind is SimListMKL:
        size = np.sqrt(len(training.sizes))
        trees, leaves = int(np.clip(1.5 * size, 150, 300)), int(np.clip(size / 6, 4, 32))
        ranker.set_params(trees=trees, leaves=leaves, rate=0.06, min_leaf=100, l2=10.0)
    ranker.fit(*training).set_params(threads=1)  # from now on, slabs of people run side by side
    return ranker


def _verdict(rankers: list[Ranker], validation: Validation, scheme: Scheme) -> dict[str, Any]:
    """It must lead on both metrics, and on one of them by more than chance would."""
    lists = best_first(validation.candidates, margins_of(rankers, validation.X))
    first = metrics.of_lists(validation.first, validation.hidden, CUT)
    second = metrics.of_lists(lists, validation.hidden, CUT)
    gains = {name: paired(second[name], first[name]) for name in ("recall", "ndcg")}
    kept = min(g.mean for g in gains.values()) > 0 and min(g.p for g in gains.values()) < 0.1
    shares = defaultdict[str, float](float)
    for ranker in rankers:
        for group, share in zip(validation.groups, ranker.signal_shares_.tolist(), strict=True):
            shares[group] += share / len(rankers)
    by_share = dict(sorted(shares.items(), key=lambda each: -each[1]))
    recall, ndcg = ([float(each[name].mean()) for each in (first, second)] for name in gains)
    notes = [
        f"Second stage {'kept' if kept else 'not kept, since it is no clear gain'}: "
        f"Recall@{CUT} {recall[1]:.4f} against {recall[0]:.4f}, "
        f"NDCG@{CUT} {ndcg[1]:.4f} against {ndcg[0]:.4f} (hiding {scheme}, {len(lists):,} users)."
    ]
    if kept:
        listed = ", ".join(f"{group} {share:.0%}" for group, share in by_share.items())
        notes.append(f"Its ranking rests on: {listed}.")
    return {
        "kept": kept,
        "learners": [type(ranker).__name__ for ranker in rankers],
        "hidden": str(scheme),
        "users": len(lists),
        "first": {"recall": recall[0], "ndcg": ndcg[0]},
        "second": {"recall": recall[1], "ndcg": ndcg[1]},
        "gain": {name: gain._asdict() for name, gain in gains.items()},
        "shares": by_share,
        "notes": notes,
    }


def _declined(reason: str) -> dict[str, Any]:
    return {"kept": False, "notes": [f"No second stage: {reason}."]}
