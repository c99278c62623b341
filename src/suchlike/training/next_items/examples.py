"""Ranking examples from a fold's queries: every hit, and a sample of the misses beside it."""

import numpy as np

from suchlike.core.compiled import pool
from suchlike.core.csr import Integers
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.recommender import TwoStage
from suchlike.training.next_items.holdouts import Queries

_MISSES_PER_HIT = 4
_BATCH = 256


def sampled_examples(
    recommender: TwoStage, queries: Queries, room: int, misses: int, seed: list[int], threads: int
) -> list[RankingExamples]:
    """Of about `room` pairs at most. A list has `misses` on average, and more for each hit.

    Only the pairs that are kept get features.
    """

    def examples(rows: Integers) -> RankingExamples:
        (query, relevant, _), rng = queries.take(rows), np.random.default_rng([*seed, rows[0]])
        pairs = recommender.candidates(query)
        is_hit = pairs.also_in(relevant)
        hits, sizes = pairs.where(is_hit).sizes(), pairs.sizes()
        chances = (hits > 0) * (misses + _MISSES_PER_HIT * hits) / sizes.clip(min=1)
        pairs = pairs.where(is_hit | (rng.random(len(is_hit)) < chances.repeat(sizes)))
        return RankingExamples.of(recommender, query, pairs, relevant)

    if not len(queries.query):
        return []
    first, *rest = queries.query.batches(_BATCH)
    found = [examples(first)]  # alone, since it builds what all will share
    affordable = room // max(len(found[0].pairs.indices), 1)
    rest = [rest[at] for at in np.random.default_rng(seed).permutation(len(rest))[:affordable]]
    return [*found, *pool.each(examples, rest, threads)]
