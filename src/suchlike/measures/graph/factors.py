"""The cosine of vectors that a factorisation machine learns from the events."""

from suchlike.engine.dense import Dense
from suchlike.measures.graph.method import Cost, Method, Prepared
from suchlike.rows import Floats, Integers, Rows


def _signal(rows: Rows, seed: float) -> Dense:
    def learn(threads: int) -> Floats:
        from suchlike.factorization.vectors import embed  # here, since it loads scikit-learn

        return embed(rows.transposed(), seed=int(seed), threads=threads)[1]

    vectors = Prepared(learn)

    def block(queries: Integers) -> Floats:
        return vectors.value[queries] @ vectors.value.T

    return Dense(block, rows.sizes(), positive=True, prepare=vectors)


def _cost(rows: Rows, seed: float) -> Cost:
    learning = min(max(2.3e-6 * len(rows.indices), 1), 15)
    return Cost(learning + 3e-9 * len(rows) ** 2, 600 * (len(rows) + rows.width))


FACTORS = Method("Factor vectors", _signal, _cost)
