"""Text, tags and categories: the cosine of TF-IDF weights, on the engine."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.content import kinds
from suchlike.content.encoder import (
    MAX_SHARING,
    ColumnEncoder,
    Context,
    Mask,
    Scores,
    in_batches,
    in_pieces,
)
from suchlike.content.kinds import ColumnSpec, Kind
from suchlike.content.tokens import Unit, count_terms
from suchlike.core.csr import CSR, Integers, running_total
from suchlike.data import values
from suchlike.engine import Score, Sum, top_products
from suchlike.engine.pairs import score_pairs
from suchlike.engine.postings import transpose

# A query reads this many entries of inverted lists, or its share of the total if that is more.
LEAST_BUDGET, TOTAL_BUDGET = 10_000, 2 * 10**9
_SPARE_CANDIDATES = 3  # times k, are scored in full when a query could not read everything
_FULL_LENGTH = 0.75  # of the median text's vector
_UNITS = {Kind.SHORT_TEXT: Unit.GRAMS, Kind.LONG_TEXT: Unit.WORDS}


class Terms(ColumnEncoder[CSR]):
    """Rows of unit length. One more column, which no item has, stands for all unseen terms."""

    @classmethod
    def fit(cls, cells: pl.Series, choice: ColumnSpec, context: Context) -> Self:
        separator = None
        if choice.kind == Kind.TAGS and cells.dtype in (pl.String, pl.Categorical):
            sample = kinds.sample_of(cells).cast(pl.String)
            separator = kinds.tag_separator(sample) or kinds.tag_separator(sample, sure=True)
        unit = _UNITS.get(choice.kind, Unit.WHOLE)
        counts, terms = count_terms(values.as_lists(cells, separator), unit, context.threads)
        arrays: dict[str, NDArray[Any]] = {
            "terms": terms,
            "holders": counts.column_sizes().astype(np.int32),
            "indptr": counts.indptr,
            "indices": counts.indices.astype(np.min_scalar_type(len(terms))),
            "counts": counts.values_or_ones().astype(np.uint8),
        }
        # A record may spell as text what the catalogue held as a list.
        separator = separator or ("|" if choice.kind == Kind.TAGS else None)
        space = cls({"unit": unit.value, "separator": separator}, arrays)
        if unit == Unit.WORDS and len(terms):
            _, lengths = space._units_and_lengths
            space.facts["full_length"] = _FULL_LENGTH * float(np.median(lengths[space.present()]))
        return space

    @property
    def own(self) -> CSR:
        return self._units_and_lengths[0]

    @cached_property
    def _units_and_lengths(self) -> tuple[CSR, Scores]:
        indices, counts = self.arrays["indices"][:], self.arrays["counts"][:]
        sizes, width = np.diff(self.arrays["indptr"][:]), len(self._idf)
        return self._weighted(CSR.from_sizes(sizes, indices, counts, width))

    @cached_property
    def _credit(self) -> Scores:
        """The share of its cosine that each item gets as a candidate; NaN if it has no terms.

        At unit length a text of two common words is near to a great many, so one that is much
        shorter than usual is not scaled all the way up.
        """
        _, lengths = self._units_and_lengths
        return np.asarray(lengths / lengths.clip(min=self.facts.get("full_length", 0)))

    @cached_property
    def _idf(self) -> NDArray[np.float32]:
        holders = np.append(self.arrays["holders"][:], 0)
        return np.asarray(np.log((self._size + 2) / (holders + 1)), np.float32)

    @property
    def _size(self) -> int:
        return len(self.arrays["indptr"]) - 1

    def _weighted(self, counts: CSR) -> tuple[CSR, Scores]:
        """Rows of unit length, and the length that each had; NaN if it is empty."""
        weights, sizes = self._idf[counts.indices], counts.sizes()
        if self.facts["unit"] != Unit.WHOLE:
            weights *= 1 + np.log(counts.values_or_ones())
        lengths = np.full(len(counts), np.nan, np.float32)
        lengths[sizes > 0] = np.sqrt(np.add.reduceat(weights**2, counts.indptr[:-1][sizes > 0]))
        weights /= lengths.repeat(sizes)
        return counts.with_values(weights), lengths

    def encode(self, cells: pl.Series, context: Context) -> CSR:
        lists = values.as_lists(cells, self.facts["separator"])
        counts, terms = count_terms(lists, Unit(self.facts["unit"]), context.threads)
        known = self.arrays["terms"][:]
        places = known.searchsorted(terms)
        places[known.searchsorted(terms, "right") == places] = len(known)
        rows = CSR.from_sizes(counts.sizes(), places[counts.indices], counts.values, len(known) + 1)
        rows, _ = self._weighted(rows)
        # A row may name the column of unseen terms only once, and its weight there meets nothing.
        owners, weights = rows.row_of_entries(), rows.values_or_ones()
        _, once = np.unique(owners * np.int64(rows.width) + rows.indices, return_index=True)
        sizes = np.bincount(owners[once], minlength=len(rows))
        return CSR.from_sizes(sizes, rows.indices[once], weights[once], rows.width)

    def present(self) -> Mask:
        return np.diff(self.arrays["indptr"][:]) > 0

    def score(self, asked: CSR, queries: Integers, others: Integers, threads: int) -> Scores:
        own, credit = self.own, self._credit
        product = Sum(asked.values, own.values)
        cosine = Score(term=product, overlap=product)

        def score(queries: Integers, others: Integers) -> Scores:
            scores = score_pairs(asked, own, cosine, queries, others, 1) * credit[others]
            scores[asked.indptr[queries] == asked.indptr[queries + 1]] = np.nan
            return scores

        return in_pieces(score, queries, others, threads)

    def search(
        self, asked: CSR, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        """Common terms would make this quadratic, so a query's reading has a budget."""
        postings = self._postings if allowed is None else self._invert(allowed, threads)
        lengths, approximate = postings.sizes(), self.approximate()

        def search(batch: Integers) -> CSR:
            rows = asked.take(batch)
            rows = _within_budget(rows, lengths, self._budget) if approximate else rows
            used, columns = np.unique(rows.indices, return_inverse=True)
            found = top_products(
                CSR.from_sizes(rows.sizes(), columns, rows.values, len(used)),
                postings.take(used),
                k * _SPARE_CANDIDATES if approximate else k,
                exclude=CSR.blank(len(batch), self._size),
                popularity=np.zeros(self._size, np.int8),
                threads=threads,
            )
            return self.best_of(asked, k, batch, found, threads) if approximate else found

        return in_batches(search, queries)

    @property
    def _budget(self) -> int:
        return max(LEAST_BUDGET, TOTAL_BUDGET // self._size)

    def approximate(self) -> bool:
        return self._entries_met > self._budget * self._size

    @cached_property
    def _entries_met(self) -> int:
        return int(np.square(self.arrays["holders"][:], dtype=np.int64).sum())

    @cached_property
    def _postings(self) -> CSR:
        return self._invert(None, 1)

    def _invert(self, allowed: Mask | None, threads: int) -> CSR:
        """Each term's items. Of a list too long to read, those in which the term weighs most."""
        postings = transpose(self.own, threads)
        postings = postings.with_values(postings.values_or_ones() * self._credit[postings.indices])
        if allowed is not None:
            postings = postings.where(allowed[postings.indices])
        if not self.approximate():
            return postings
        keep, most = np.ones(len(postings.indices), np.bool_), self._budget // 4
        for term in np.flatnonzero(postings.sizes() > most):
            entries = slice(*postings.indptr[term : term + 2])
            lightest = np.argsort(-postings.values_or_ones()[entries], kind="stable")[most:]
            keep[entries][lightest] = False
        return postings.where(keep)

    def selective(self) -> bool:
        if self.facts["unit"] != Unit.WHOLE:
            return True
        holders = self.arrays["holders"][:][self.own.indices]
        rarest = np.minimum.reduceat(holders, self.own.indptr[:-1][self.present()])
        return bool(np.median(rarest) <= MAX_SHARING and len(self.arrays["terms"]) > 2)


def _within_budget(queries: CSR, lengths: Integers, budget: int) -> CSR:
    """Each query's terms that weigh the most for the length of their lists."""
    costs = lengths[queries.indices]
    price = (np.sqrt(costs) / queries.values_or_ones() ** 2).astype(np.float32).view(np.int32)
    order = np.argsort(queries.row_of_entries().astype(np.int64) << 32 | price, kind="stable")
    spent = running_total(costs[order])
    keep = np.empty(len(order), np.bool_)
    keep[order] = spent[1:] - spent[queries.indptr[:-1]].repeat(queries.sizes()) <= budget
    return queries.where(keep)
