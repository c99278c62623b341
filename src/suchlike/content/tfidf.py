"""Compares text, tags and categories by the cosine of their TF-IDF weights."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.content.encoder import (
    MAX_SHARING,
    ColumnEncoder,
    Context,
    Mask,
    Scores,
    in_batches,
    in_pieces,
)
from suchlike.content.kinds import ColumnSpec
from suchlike.content.registry import Kind
from suchlike.content.tokens import Unit, count_terms
from suchlike.core.csr import CSR, Integers, running_total
from suchlike.data.parsing import values
from suchlike.data.parsing.separators import tag_separator
from suchlike.engine import top_products
from suchlike.engine.pairs import dot_products
from suchlike.engine.postings import transpose

# A query reads this many entries of inverted lists, or its share of the total if that is more.
MIN_BUDGET, TOTAL_BUDGET = 10_000, 10**8
_SPARE_CANDIDATES = 3  # times k, are scored in full when a query could not read everything
_FULL_LENGTH = 0.75  # of the median text's vector
_UNITS = {Kind.SHORT_TEXT: Unit.GRAMS, Kind.LONG_TEXT: Unit.WORDS}


class TfidfEncoder(ColumnEncoder[CSR]):
    """TF-IDF rows of unit length. A last column, which no item has, stands for unseen terms."""

    @classmethod
    def fit(cls, cells: pl.Series, spec: ColumnSpec, context: Context) -> Self:
        separator = None
        if spec.kind == Kind.TAGS and cells.dtype in (pl.String, pl.Categorical):
            sample = values.sample_of(cells).cast(pl.String)
            separator = tag_separator(sample, sure=True)
        unit = _UNITS.get(spec.kind, Unit.WHOLE)
        counts, terms = count_terms(values.as_lists(cells, separator), unit, context.threads)
        arrays: dict[str, NDArray[Any]] = {
            "terms": terms,
            "holders": counts.column_sizes().astype(np.int32),
            "indptr": counts.indptr,
            "indices": counts.indices.astype(np.min_scalar_type(len(terms))),
            "counts": counts.values_or_ones().astype(np.uint8),
        }
        # A record may spell as text what the catalogue held as a list.
        separator = separator or ("|" if spec.kind == Kind.TAGS else None)
        budget = max(MIN_BUDGET, TOTAL_BUDGET // len(cells))
        encoder = cls({"unit": unit.value, "separator": separator, "budget": budget}, arrays)
        if unit == Unit.WORDS and len(terms):
            _, lengths = encoder._units_and_lengths
            encoder.metadata["full_length"] = _FULL_LENGTH * float(
                np.median(lengths[encoder.present()])
            )
        return encoder

    @property
    def item_features(self) -> CSR:
        return self._units_and_lengths[0]

    @cached_property
    def _units_and_lengths(self) -> tuple[CSR, Scores]:
        indices, counts = self.arrays["indices"][:], self.arrays["counts"][:]
        sizes, width = np.diff(self.arrays["indptr"][:]), len(self._idf)
        return self._weighted(CSR.from_sizes(sizes, indices, counts, width))

    @cached_property
    def _length_penalty(self) -> Scores:
        """The share of its cosine that each item gets as a candidate; NaN if it has no terms.

        At unit length a text of two common words is near to a great many, so one that is much
        shorter than usual is not scaled all the way up.
        """
        _, lengths = self._units_and_lengths
        return np.asarray(lengths / lengths.clip(min=self.metadata.get("full_length", 0)))

    @cached_property
    def _idf(self) -> NDArray[np.float32]:
        holders = np.append(self.arrays["holders"][:], 0)
        return np.asarray(np.log((self._size + 2) / (holders + 1)), np.float32)

    @property
    def _size(self) -> int:
        return len(self.arrays["indptr"]) - 1

    def _weighted(self, counts: CSR) -> tuple[CSR, Scores]:
        """TF-IDF rows of unit length, and each one's length before that (NaN if it is empty)."""
        weights, sizes = self._idf[counts.indices], counts.sizes()
        if self.metadata["unit"] != Unit.WHOLE:
            weights *= 1 + np.log(counts.values_or_ones())
        lengths = np.full(len(counts), np.nan, np.float32)
        lengths[sizes > 0] = np.sqrt(np.add.reduceat(weights**2, counts.indptr[:-1][sizes > 0]))
        weights /= lengths.repeat(sizes)
        return counts.with_values(weights), lengths

    def encode(self, cells: pl.Series, context: Context) -> CSR:
        lists = values.as_lists(cells, self.metadata["separator"])
        counts, terms = count_terms(lists, Unit(self.metadata["unit"]), context.threads)
        known = self.arrays["terms"][:]
        places = known.searchsorted(terms)
        places[known.searchsorted(terms, "right") == places] = len(known)
        rows = CSR.from_sizes(counts.sizes(), places[counts.indices], counts.values, len(known) + 1)
        rows, _ = self._weighted(rows)
        # A row may hold the column of unseen terms only once. No item has it, so any weight does.
        owners, weights = rows.row_of_entries(), rows.values_or_ones()
        _, once = np.unique(owners * np.int64(rows.width) + rows.indices, return_index=True)
        sizes = np.bincount(owners[once], minlength=len(rows))
        return CSR.from_sizes(sizes, rows.indices[once], weights[once], rows.width)

    def present(self) -> Mask:
        return np.diff(self.arrays["indptr"][:]) > 0

    def score(self, asked: CSR, queries: Integers, others: Integers, threads: int) -> Scores:
        items, penalty = self.item_features, self._length_penalty

        def score(queries: Integers, others: Integers) -> Scores:
            scores = dot_products(asked, items, queries, others) * penalty[others]
            scores[asked.indptr[queries] == asked.indptr[queries + 1]] = np.nan
            return scores

        return in_pieces(score, queries, others, threads)

    def search(
        self, asked: CSR, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        return self._search(asked, k, queries, allowed, threads, rescores=self.approximate())

    def propose(
        self, asked: CSR, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        return self._search(asked, k, queries, allowed, threads, rescores=False)

    def _search(
        self,
        asked: CSR,
        k: int,
        queries: Integers,
        allowed: Mask | None,
        threads: int,
        *,
        rescores: bool,
    ) -> CSR:
        """Search the inverted lists, within a budget: common terms would make it quadratic."""
        postings = self._postings if allowed is None else self._invert(allowed, threads)
        lengths, approximate = postings.sizes(), self.approximate()

        def search(batch: Integers, threads: int) -> CSR:
            rows = asked.take(batch)
            rows = _within_budget(rows, lengths, self._budget) if approximate else rows
            found = top_products(
                *_only_used(rows, postings),
                k * _SPARE_CANDIDATES if rescores else k,
                exclude=CSR.blank(len(batch), self._size),
                popularity=np.zeros(self._size, np.int8),
                threads=threads,
            )
            return self.best_of(asked, k, batch, found, threads) if rescores else found

        return in_batches(search, queries, threads)

    @property
    def _budget(self) -> int:
        before_0_4 = max(MIN_BUDGET, 2 * 10**9 // self._size)
        return int(self.metadata.get("budget", before_0_4))

    def approximate(self) -> bool:
        return self._search_cost > self._budget * self._size

    @cached_property
    def _search_cost(self) -> int:
        """The entries of inverted lists that an exact search for every item would read."""
        return int(np.square(self.arrays["holders"][:], dtype=np.int64).sum())

    @cached_property
    def _postings(self) -> CSR:
        return self._invert(None, 1)

    def _invert(self, allowed: Mask | None, threads: int) -> CSR:
        """The inverted lists. One that exceeds the budget keeps only its heaviest entries."""
        postings = transpose(self.item_features, threads)
        postings = postings.with_values(
            postings.values_or_ones() * self._length_penalty[postings.indices]
        )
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
        if self.metadata["unit"] != Unit.WHOLE:
            return True
        holders = self.arrays["holders"][:][self.item_features.indices]
        rarest = np.minimum.reduceat(holders, self.item_features.indptr[:-1][self.present()])
        return bool(np.median(rarest) <= MAX_SHARING and len(self.arrays["terms"]) > 2)


def _only_used(queries: CSR, postings: CSR) -> tuple[CSR, CSR]:
    """Without the terms that no query has, since a search begins with a pass over all lists."""
    if len(queries.indices) > queries.width:  # and then few are unused
        return queries, postings
    used, columns = np.unique(queries.indices, return_inverse=True)
    return CSR.from_sizes(queries.sizes(), columns, queries.values, len(used)), postings.take(used)


def _within_budget(queries: CSR, lengths: Integers, budget: int) -> CSR:
    """Cut each query to the budget, keeping the terms with most weight per entry read."""
    costs = lengths[queries.indices]
    price = (np.sqrt(costs) / queries.values_or_ones() ** 2).astype(np.float32).view(np.int32)
    # With the entry in its key, a plain sort gives the order, in a sixth of `argsort`'s time.
    keys = (queries.row_of_entries().astype(np.int64) << 16 | price >> 15) << 32
    order = np.sort(keys | np.arange(len(keys))) & 0xFFFFFFFF
    spent = running_total(costs[order])
    keep = np.empty(len(order), np.bool_)
    keep[order] = spent[1:] - spent[queries.indptr[:-1]].repeat(queries.sizes()) <= budget
    return queries.where(keep)
