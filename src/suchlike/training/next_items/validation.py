"""Tests a ranker on held-out queries of each use, beside the simple rules."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from suchlike.core.compiled import pool
from suchlike.core.csr import Integers
from suchlike.evaluation.metrics import PerQuery
from suchlike.recommenders.next_items import FREQUENT, NextItems
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.uses import Use
from suchlike.training.next_items.holdouts import Queries

K = 10
Results = dict[Use, dict[str, PerQuery]]  # by the name of what made the lists

_BATCH = 64


def judge(tested: NextItems, queries: Queries, threads: int) -> Results:
    """The metrics of the ranker and of each rule. One search serves a user's three uses."""
    recommender, scorers = tested.two_stage(tested.scorer), tested.scorers
    if not queries.query.repeats:
        del scorers[FREQUENT]

    def judged(rows: Integers) -> Results:
        query, relevant, _ = queries.take(rows)
        found = RankingExamples.of(recommender, query, recommender.candidates(query), relevant)
        scores = {name: scorer(found.features, 1) for name, scorer in scorers.items()}
        is_seen, results = found.pairs.also_in(query.seen), Results()
        for use in _uses(queries):
            listed, wanted = np.ones_like(is_seen), relevant
            if use is Use.NEW:
                listed, wanted = ~is_seen, relevant.without(query.seen)
            elif use is Use.AGAIN:
                listed = is_seen
            part = RankingExamples(found.pairs.where(listed), {}, wanted, found.popularity)
            names = [name for name in scores if (use, name) != (Use.NEW, FREQUENT)]
            results[use] = {name: part.judge(scores[name][listed], K) for name in names}
        return results

    parts = defaultdict[tuple[Use, str], list[PerQuery]](list)
    for results in pool.each(judged, queries.query.batches(_BATCH), threads):
        for use in results:
            for name, metrics in results[use].items():
                parts[use, name].append(metrics)
    joined: Results = {use: {} for use, _ in parts}
    for (use, name), batches in parts.items():
        joined[use][name] = {key: np.concatenate([b[key] for b in batches]) for key in batches[0]}
    return joined


def _uses(queries: Queries) -> Iterator[Use]:
    yield (use := Use.of(queries.query))
    if use is Use.ALL:
        yield from (Use.NEW, Use.AGAIN)
