"""The signal of a measure that is a formula of sums, which is most of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.engine import Score, Search, Signal, Sum
from suchlike.engine.pairs import score_pairs
from suchlike.engine.terms import leaves

_ENTRIES_AT_ONCE = 20_000_000  # in the lists of one pass


class FormulaSignal:
    """A `Signal` that scores the rows of one matrix against each other by an engine formula."""

    def __init__(self, rows: CSR, formula: Score) -> None:
        self.rows, self.formula = rows, formula
        self._masked: tuple[NDArray[np.bool_], Search] | None = None

    @cached_property
    def _search(self) -> Search:
        return Search(self.rows, self.rows, [self.formula])

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: NDArray[np.bool_] | None = None,
        threads: int | None = None,
    ) -> CSR:
        exclude = exclude_self(self.rows, queries)
        if allowed is None:
            search = self._search
        elif len(exclude) == 1:  # a search of its own would cost far more than the query
            search, barred = self._search, ~allowed
            barred[exclude.indices] = True
            others = np.flatnonzero(barred)
            exclude = CSR.from_sizes(np.array([len(others)]), others, None, len(barred))
        else:
            # A shop's stock is the same from one query to the next.
            masked = self._masked
            if masked is None or not np.array_equal(masked[0], allowed):
                masked = (
                    allowed.copy(),
                    Search(self.rows, self.rows, [self.formula], allowed=allowed),
                )
            self._masked, search = masked, masked[1]
        return search.top_k(k, queries, exclude=exclude, threads=threads)[0]

    def score(
        self, queries: Integers, candidates: Integers, threads: int | None = None
    ) -> NDArray[np.float32]:
        return score_pairs(self.rows, self.rows, self.formula, queries, candidates, threads)


def top_k_of_each(
    signals: Iterable[Signal], k: int, queries: Integers | None, threads: int | None
) -> Iterator[tuple[int, CSR]]:
    """Each signal's position and lists. Formulas of the very same sums share one pass."""
    alike = defaultdict(list)
    for position, signal in enumerate(signals):
        if isinstance(signal, FormulaSignal):
            score = signal.formula
            alike[signal.rows, *leaves(Sum, score.overlap, score.term)].append((position, score))
        else:
            yield position, signal.top_k(k, queries, threads=threads)
    for (rows, *_), members in alike.items():
        assert isinstance(rows, CSR)
        exclude = exclude_self(rows, queries)
        at_once = max(1, _ENTRIES_AT_ONCE // max(k * len(exclude), 1))
        for start in range(0, len(members), at_once):
            positions, scores = zip(*members[start : start + at_once], strict=True)
            lists = Search(rows, rows, scores).top_k(k, queries, exclude=exclude, threads=threads)
            yield from zip(positions, lists, strict=True)


def exclude_self(rows: CSR, queries: Integers | None) -> CSR:
    """An exclusion list that keeps each query off its own results."""
    queries = np.arange(len(rows)) if queries is None else queries
    return CSR(np.arange(len(queries) + 1), queries.astype(np.int32), None, len(rows))
