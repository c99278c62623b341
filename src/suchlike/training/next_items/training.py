"""Trains the ranker for users and visits, and serves each use with what did best on validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from operator import call
from typing import Any

import numpy as np

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers
from suchlike.data.matrices.sequences import Sequences
from suchlike.engine.dense import serial_blas
from suchlike.evaluation import metrics, splits
from suchlike.evaluation.metrics import PerQuery
from suchlike.evaluation.validation import Comparison, ValidationResult, share_notes
from suchlike.factorization.sequential import FACTORS
from suchlike.model.options import FitOptions
from suchlike.recommenders.features.history.svd import rank_for
from suchlike.recommenders.features.sequence.tables import SequenceTables, TableSettings
from suchlike.recommenders.next_items import IN_ORDER, NextItems
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.recommenders.uses import RANKER, Use
from suchlike.training.next_items.examples import sampled_examples
from suchlike.training.next_items.holdouts import (
    Fold,
    Queries,
    Scheme,
    folds,
    has_repeats,
    scheme_for,
)
from suchlike.training.next_items.in_order import tuned_in_order
from suchlike.training.next_items.validation import K, Results, judge

MIN_PEOPLE = 200  # with hidden events, in the latest fold
NEIGHBORS = "the nearest neighbours"
# The tuned measure's lists for some of a fold's users, on so many threads.
Baseline = Callable[[Fold, Integers, int], CSR]

_HELD_OUT, _MAX_HELD_OUT = 0.25, 2000  # of the people
_VISITS = 0.2  # of the queries, where there are also users to ask
_MIN_VISITS = 50  # to validate on
_MAX_RARITY = 10
_DECAY_ROWS = 1_000_000
_SMALL = 20_000  # events; a smaller log gets no less effort


@dataclass(frozen=True)
class Effort:
    pairs: int  # to learn from
    per_event: int  # pairs at most, so that a small log takes little time
    queries: int  # that are tried for them
    passes: int
    events: int  # in all the folds' tables together, past which no more folds are made
    misses: int = 26  # of a list


USUAL = Effort(1_200_000, 5, 80_000, 6, 1_500_000)
THOROUGH = Effort(2_400_000, 15, 240_000, 8, 10_000_000)


@dataclass(frozen=True, eq=False)
class Training:
    sequences: Sequences
    has_times: bool  # or else any order is only that of baskets' ids
    catalog: Callable[[], CSR | None]  # each item's neighbours
    tuned: Callable[[Sequences, int], CSR]  # likewise, by the tuned measure, on so many threads
    baseline: Baseline
    options: FitOptions
    threads: int

    def run(self) -> tuple[NextItems | None, ValidationResult]:
        latest = next(folds(self.sequences, self._scheme, self.options.seed), None)
        testable = np.empty(0, int) if latest is None else self._testable(latest)
        if latest is None or len(testable) < MIN_PEOPLE:
            need = f"{MIN_PEOPLE} users or visits to test on, and there are {len(testable)}"
            return self._untrained(f"the log is too small, since it takes {need}")
        count = min(int(len(testable) * _HELD_OUT), _MAX_HELD_OUT)
        # A ranker could learn what sold in a period from some people, and tell it to the others.
        by_time = self._scheme is Scheme.PERIODS
        held_out = splits.some_of(testable, _MAX_HELD_OUT if by_time else count, self.options.seed)
        tested = self._untrained_on(latest)
        newest, older = self._examples(latest, tested, held_out[: 0 if by_time else None])
        tests = self._tests(latest, held_out)
        passes = self._effort.passes // (1 + by_time)  # since two networks are then trained
        # A network trains on one thread, so the others do the rest meanwhile.
        others = max(self.threads - 1 - by_time, 1)
        jobs: list[Callable[[], Any]] = [
            partial(self._train, newest + older, passes),
            partial(self._tables, self.sequences, others),
            partial(self._by_neighbors, latest, tests[0], others),
            partial(self._train, older * by_time, passes * 2 // 3),
            partial(tuned_in_order, tested.in_order, [*reversed(older if by_time else newest)]),
        ]
        del newest, older
        with serial_blas():
            final, tables, rival, without_latest, in_order = pool.each(call, jobs, self.threads)
        del jobs
        if (scorer := without_latest if by_time else final) is None:
            return self._untrained("too few hidden items were among the candidates to learn from")
        tested = replace(tested, scorer=scorer, in_order=in_order)
        winners, result = self._validate(tested, tests, rival)
        scorer = final if RANKER in winners.values() else Scorer()
        return NextItems(tables, winners, scorer, in_order) if winners else None, result

    @cached_property
    def _scheme(self) -> Scheme:
        return scheme_for(self.sequences)

    @cached_property
    def _repeats(self) -> bool:
        return has_repeats(self.sequences) and self._scheme is not Scheme.RANDOM

    @cached_property
    def _effort(self) -> Effort:
        effort = THOROUGH if self.options.thorough else USUAL
        if self._scheme is Scheme.VISITS:  # Each event is a query, so many short lists do better.
            effort = replace(
                effort, queries=2 * effort.queries, events=3 * effort.events, misses=11
            )
        return replace(
            effort,
            pairs=min(effort.pairs, effort.per_event * max(len(self.sequences.ages), _SMALL)),
        )

    @cached_property
    def _settings(self) -> TableSettings:
        sequences, rarity = self.sequences, {}
        if sequences.types is not None:
            counts = np.bincount(sequences.types, minlength=len(sequences.type_names))
            roots = np.sqrt(counts.max() / counts.clip(min=1)).clip(max=_MAX_RARITY)
            rarity = dict(zip(sequences.type_names, roots.tolist(), strict=True))
        of_visits = self._scheme is Scheme.VISITS
        rank = rank_for(len(sequences), sequences.events.width)
        # Without an order, the low-rank model is the strongest source.
        is_wide = self._scheme is Scheme.RANDOM or self.options.thorough
        return TableSettings(
            unit=sequences.time_unit() * sequences.tick,
            of_visits=of_visits,
            min_overlap=self.options.min_overlap,
            rank=rank if is_wide else min(rank, 128),
            factors=FACTORS * (self.options.thorough and self._scheme is Scheme.LAST),
            densities=is_wide and not of_visits,
            type_rarity=rarity,
        )

    def _untrained(self, reason: str) -> tuple[NextItems | None, ValidationResult]:
        note = f"No learned ranker: {reason}."
        if self._scheme is Scheme.RANDOM or not self.has_times:
            return None, ValidationResult(notes=[note])
        tables = SequenceTables.fit(
            self.sequences, replace(self._settings, rank=0, factors=0), None, 1
        )
        result = ValidationResult(notes=[f"{note} Visits get {IN_ORDER}."])
        return NextItems(tables, {Use.VISIT: IN_ORDER}, Scorer()), result

    def _testable(self, fold: Fold) -> Integers:
        if self._scheme is Scheme.VISITS:
            return np.flatnonzero(fold.hidden.sizes() > 1)
        return fold.people

    @cached_property
    def _catalog(self) -> CSR | None:
        return self.catalog()

    def _tables(self, sequences: Sequences, threads: int) -> SequenceTables:
        tables = SequenceTables.fit(sequences, self._settings, self._catalog, threads)
        if self._scheme is Scheme.RANDOM:  # With an order, the ranker is far ahead of it anyway.
            return replace(tables, tuned=self.tuned(sequences, threads))
        return tables

    def _untrained_on(self, fold: Fold) -> NextItems:
        return NextItems(self._tables(fold.known, self.threads), {}, Scorer())

    def _queries(self, fold: Fold, people: Integers, most: int, seed: list[int]) -> list[Queries]:
        """Of these people, as users and as visits."""
        rng, of_visits = np.random.default_rng(seed), self._scheme is Scheme.VISITS
        if of_visits:
            return [fold.visits(people, most, self._repeats, True, rng)]
        users = splits.some_of(np.intersect1d(people, fold.people), int(most * (1 - _VISITS)), seed)
        count = max(int(len(users) * _VISITS), min(most // 10, 1000))
        return [
            fold.users(users, self._repeats),
            fold.visits(people, count, self._repeats, False, rng),
        ]

    def _examples(
        self, latest: Fold, tested: NextItems, held_out: Integers
    ) -> tuple[list[RankingExamples], list[RankingExamples]]:
        """Those of the latest fold, and those of as many before it as there is room for."""
        seed, effort = self.options.seed, self._effort
        people, found = np.setdiff1d(np.arange(len(self.sequences)), held_out), []
        pairs, queries, events = effort.pairs, effort.queries, effort.events  # that are left
        # Periods differ by season, so several must have their say.
        share = 1 / 3 if self._scheme is Scheme.PERIODS else 1
        earlier = islice(folds(self.sequences, self._scheme, seed), 1, None)
        with progress.task("Hiding events to learn from"):
            for number, fold in enumerate(chain([latest], earlier)):
                recommender = (self._untrained_on(fold) if number else tested).two_stage(Scorer())
                room, most = min(pairs, effort.pairs * share), min(queries, effort.queries * share)
                asked, examples = self._queries(fold, people, int(most), [seed, number]), []
                for some, part in zip(asked, (1 - _VISITS, _VISITS), strict=False):
                    fits = int(room * part if len(asked) > 1 else room)
                    examples += sampled_examples(
                        recommender, some, fits, effort.misses, [seed, number], self.threads
                    )
                    queries -= len(some.query)
                found.append(examples)
                pairs -= sum(len(each.pairs.indices) for each in examples)
                if min(pairs / effort.pairs, queries / effort.queries) < 0.22:
                    break
                events -= len(fold.known.ages)
                if events < len(fold.known.ages) and number >= 2 * (share < 1):
                    break
        return found[0], [each for part in found[1:] for each in part]

    def _train(self, examples: list[RankingExamples], passes: int) -> Scorer | None:
        from suchlike.ranking import ListNet, learner_named
        from suchlike.recommenders.two_stage.trainer import train

        if not examples:
            return None
        name = self.options.learner
        kind = learner_named(name) if name and self.options.thorough else ListNet
        rows = passes * sum(len(each.pairs.indices) for each in examples)
        parameters: dict[str, Any] = {}
        if kind is ListNet:  # Its weights decay at each step, so more steps need less of that.
            parameters = {"iterations": passes, "l2": min(_DECAY_ROWS / max(rows, 1), 0.5)}
        blank = Scorer(inputs=[*examples[0].features], link="arctan")
        return train(
            blank,
            examples,
            [kind],
            _trees,
            seed=self.options.seed,
            threads=self.threads,
            min_lists=MIN_PEOPLE // 4,
            **parameters,
        )

    def _tests(self, fold: Fold, people: Integers) -> list[Queries]:
        most = _MAX_HELD_OUT * 2 if self._scheme is Scheme.VISITS else int(_MAX_HELD_OUT * 1.25)
        return self._queries(fold, people, most, [self.options.seed])

    def _by_neighbors(self, fold: Fold, users: Queries, threads: int) -> PerQuery | None:
        """The tuned measure's metrics on new items."""
        if self._scheme is Scheme.VISITS or len(users.query) < _MIN_VISITS:
            return None
        lists = self.baseline(fold, users.query.users, threads)
        return metrics.of_lists(lists, users.relevant.without(users.query.seen), K)

    def _validate(
        self, tested: NextItems, tests: list[Queries], by_neighbors: PerQuery | None
    ) -> tuple[dict[Use, str], ValidationResult]:
        from suchlike.recommenders.two_stage.validation import compare, signal_shares

        results = Results()
        for queries in tests:
            if len(queries.query) >= _MIN_VISITS:
                results |= judge(tested, queries, self.threads)
        if by_neighbors is not None:
            results[Use.NEW][NEIGHBORS] = by_neighbors
        comparisons: dict[Use, Comparison] = {}
        for use in Use:
            if use in results:
                noun = "visits" if use is Use.VISIT else "users"
                comparisons[use] = compare(results[use].pop(RANKER), results[use], K, noun)
        best = {use: RANKER if c.wins else c.best_baseline for use, c in comparisons.items()}
        sample = tests[0].query.take(np.arange(min(len(tests[0].query), 100)))
        pairs = (stages := tested.two_stage(tested.scorer)).candidates(sample)
        shares = signal_shares(tested.scorer, pairs, stages.features(sample, pairs))
        notes = [f"Tested by hiding {self._scheme}."]
        for use, comparison in comparisons.items():
            why = "" if comparison.wins else ", since the ranker did no better"
            notes.append(f"For {use}: {best[use]}{why}. {comparison.sentence('recall')}")
        notes += share_notes(shares) * (RANKER in best.values())
        first = next(iter(comparisons.values()), None)
        by_use = {use.value: comparison for use, comparison in comparisons.items()}
        result = ValidationResult(notes=notes, comparison=first, shares=shares, by_use=by_use)
        return _for_all_uses(best), result


def _for_all_uses(best: dict[Use, str]) -> dict[Use, str]:
    """A use that could not be tested is served like the nearest that was."""
    if Use.NEW not in best and Use.VISIT in best:  # a user's history is one more visit
        return dict.fromkeys(Use, best[Use.VISIT])
    usual = {Use.ALL: best.get(Use.NEW), Use.VISIT: best.get(Use.NEW)}
    return {use: name for use, name in (usual | best).items() if name and name != NEIGHBORS}


def _trees(lists: int) -> dict[str, Any]:
    size = np.sqrt(lists)
    trees, leaves = int(np.clip(1.5 * size, 150, 300)), int(np.clip(size / 6, 4, 32))
    return {"trees": trees, "leaves": leaves, "rate": 0.06, "min_leaf": 100, "l2": 10.0}
