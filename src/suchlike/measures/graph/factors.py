"""The cosine of vectors that a factorisation machine learns from the events."""

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.engine.dense import Dense
from suchlike.engine.lists import rerank
from suchlike.evaluation.metrics import grades_of
from suchlike.measures.graph.method import Cost, Deferred, Mask, Method, SearchedSignal
from suchlike.measures.vector_index import FEW_QUERIES, VectorIndex, are_too_many, is_small_job

_FACTORS = 64  # at most


def _signal(rows: CSR, seed: float) -> SearchedSignal:
    def learn(threads: int) -> NDArray[np.float32]:
        from suchlike.factorization.vectors import embed  # here, since few fits need it

        return embed(rows.transposed(), seed=int(seed), threads=threads)[1]

    vectors, popularity = Deferred(learn), rows.sizes()

    def block(queries: Integers) -> Floats:
        return vectors.value[queries] @ vectors.value.T

    exact = Dense(block, popularity, positive=True, prepare=vectors)

    def search(k: int, queries: Integers, allowed: Mask | None, threads: int) -> CSR:
        if not are_too_many(len(rows), _FACTORS) or is_small_job(queries, allowed):
            return exact.top_k(k, queries, allowed, threads)
        sample = np.arange(0, len(queries), len(queries) // FEW_QUERIES)
        true = exact.top_k(k, queries[sample], allowed, threads)  # this also learns the vectors
        among = np.ones(len(rows), np.bool_) if allowed is None else allowed
        index = VectorIndex(vectors.value, among, int(seed))
        near = index.nearest(vectors.value[queries], min(k + 1, len(rows)), threads)
        is_other = near.indices != queries.repeat(near.sizes())
        lists = rerank(near.where(is_other & (near.values_or_ones() > 0)), k, popularity, threads)
        missed = np.count_nonzero(grades_of(true, lists.take(sample)) == 0)
        progress.note(
            "Neighbours by factor vectors are approximate on data of this size, with a recall of "
            f"about {1 - missed / max(len(true.indices), 1):.0%}."
        )
        return lists

    return SearchedSignal(exact, search)


def _cost(rows: CSR, seed: float) -> Cost:
    learning = min(max(2.3e-6 * len(rows.indices), 1), 15)
    size = len(rows)
    searching = 3e-7 * size**1.5 if are_too_many(size, _FACTORS) else 3e-9 * size**2
    return Cost(learning + searching, 600 * (len(rows) + rows.width))


FACTORS = Method("Factor vectors", _signal, _cost)
