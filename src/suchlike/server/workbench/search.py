"""Finds items by the words of their titles, in spite of typos, or by id.

It is an inverted index. Each word of a query gives every title a cost, and the cheapest come first.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from suchlike.core.csr import CSR, Integers
from suchlike.core.storage.ids import Ids

Costs = NDArray[np.uint8]

# What it costs that a title has a word only in this form.
_EXACT, _PREFIX, _DETAIL, _TYPO, _INSIDE, _MISSING = 0, 1, 2, 3, 4, 7
_ARTICLES = ["the", "a", "an"]
_ASIDE = r"(\S)\s*[(\[][^()\[\]]*[)\]]"  # such as a year or an original title
_MAX_WORDS = 8  # of a query


class Found(NamedTuple):
    numbers: list[int]
    total: int
    is_exact: bool  # or else no title has all the words, and these are the nearest


class TitleSearch:
    """`details` are more columns, such as the year, whose words can narrow a search."""

    def __init__(
        self,
        items: Ids,
        titles: pl.Series | None,
        popularity: Integers,
        details: Sequence[pl.Series],
    ) -> None:
        names = items.texts.to_series()
        if titles is not None:
            names = titles.zip_with(titles != "", names)
        core = _words(names.str.replace_all(_ASIDE, "$1"))
        core = core.list.filter(~pl.element().is_in(_ARTICLES))
        sizes = core.list.len().clip(0, 255).cast(pl.UInt8).to_numpy()
        # Everything below is in this order, which settles ties.
        self._order = order = np.lexsort((sizes, -popularity))
        self._items, self._sizes = items, sizes[order]
        self._titles = _Index(_words(names).gather(order))
        self._first_words = self._titles.codes(core.list.first().gather(order))
        self._details = [_Index(_words(column.gather(order))) for column in details]

    def find(self, text: str, n: int) -> Found:
        words = list(dict.fromkeys(_words(pl.Series([text])).item()))
        words = ([word for word in words if word not in _ARTICLES] or words)[:_MAX_WORDS]
        by_id = self._items.find(text.strip())
        if not text.strip():
            return Found(self._order[:n].tolist(), len(self._order), True)

        words = words or ["."]  # which is in no title, as punctuation alone is no word
        costs = [self._titles.costs(word) for word in words]
        worst = reduce(np.maximum, costs)
        places: Integers = np.flatnonzero(worst < _MISSING)
        # A word that only lies inside another may be a typo, as "stroy" is.
        if by_id is None and worst.min() > _PREFIX:
            known = dict(zip(words, costs, strict=True))
            words = [part for word in words for part in self._titles.split(word)][:_MAX_WORDS]
            costs = [self._loosened(word, known.get(word)) for word in words]
            places = _nearest(costs, words)
        best, leading = self._best(places, costs, words[0], n)
        numbers, total = self._order[best].tolist(), len(places)
        if by_id is not None:  # after the titles that start with the very words, as "2001" may
            total += by_id not in self._order[places]
            numbers = list(dict.fromkeys([*numbers[:leading], by_id, *numbers[leading:]]))[:n]
        is_exact = all(
            each[at] not in (_DETAIL, _TYPO, _MISSING) for each in costs for at in best[:1]
        )
        return Found(numbers, total, is_exact)

    def _loosened(self, word: str, costs: Costs | None) -> Costs:
        """The word's costs in the titles, lowered where a typo or a detail would explain it."""
        costs = self._titles.costs(word) if costs is None else costs
        found = [(self._titles.places(self._titles.typos(word)), _TYPO)]
        found += [(index.places(index.exact(word)), _DETAIL) for index in self._details]
        for places, cost in found:
            costs[places] = np.minimum(costs[places], cost)
        return costs

    def _best(
        self, places: Integers, costs: list[Costs], first: str, n: int
    ) -> tuple[Integers, int]:
        """The best n places, and how many of them start with the query, word for word."""
        costs = [each[places] for each in costs]
        cost = np.sum(costs, axis=0, dtype=np.int64)
        in_title = np.sum([(each != _MISSING) & (each != _DETAIL) for each in costs], 0, np.uint8)
        low, high = self._titles.starting_with(first)
        starts_otherwise = (self._first_words[places] < low) | (self._first_words[places] >= high)
        # If it starts otherwise, the words may be those of an aside.
        has_more_words = (self._sizes[places] > in_title) | (starts_otherwise & (cost == 0))
        keys = ((2 * cost + has_more_words) * 2 + starts_otherwise) << 32 | places
        keys = np.sort(np.partition(keys, n)[:n] if len(keys) > n else keys)
        return keys & 0xFFFFFFFF, int(np.isin(keys >> 32, (0, 2)).sum())


class _Index:
    """The sorted words of some texts, each with the places of the texts that hold it."""

    def __init__(self, words: pl.Series) -> None:
        pairs = words.to_frame("word").with_row_index("place").explode("word").drop_nulls()
        groups = pairs.group_by("word").agg("place").sort("word")
        self._words, self._size = groups["word"], len(words)
        self._postings = CSR.from_sizes(
            groups["place"].list.len().to_numpy(),
            groups["place"].explode().cast(pl.Int32).to_numpy(),
            None,
            self._size,
        )
        self._letters = _letters(self._words)

    def codes(self, words: pl.Series) -> Integers:
        """Each word's position among the sorted ones, or -1."""
        known = self._words.to_frame("word").with_row_index("code")
        joined = words.to_frame("word").join(known, "word", "left", maintain_order="left")
        return joined["code"].cast(pl.Int32).fill_null(-1).to_numpy()

    def starting_with(self, word: str) -> tuple[int, int]:
        return bisect_left(self._words, word), bisect_left(self._words, word + chr(0x10FFFF))

    def exact(self, word: str) -> Integers:
        low, high = self.starting_with(word)
        return np.arange(low, low + (low < high and self._words[low] == word))

    def places(self, codes: Integers) -> Integers:
        return self._postings.take(codes).indices

    def split(self, word: str) -> list[str]:
        """Two known words for an unknown one that joins them, as "spiderman" does."""
        if not len(self.exact(word)) and not len(self.typos(word)):
            for at in range(3, min(len(word) - 2, 16)):
                if len(self.exact(word[:at])) and len(self.exact(word[at:])):
                    return [word[:at], word[at:]]
        return [word]

    def costs(self, word: str) -> Costs:
        costs, (low, high) = np.full(self._size, _MISSING, np.uint8), self.starting_with(word)
        if len(word) > 2 or not word.isascii():  # Chinese has no spaces between words
            letters = _letters_of(word)
            near = np.flatnonzero(self._letters & letters == letters)
            is_inside = self._words.gather(near).str.contains(word, literal=True).to_numpy()
            costs[self.places(near[is_inside])] = _INSIDE
        starts = self._postings.indptr
        costs[self._postings.indices[starts[low] : starts[high]]] = _PREFIX
        costs[self.places(self.exact(word))] = _EXACT
        return costs

    def typos(self, word: str) -> Integers:
        """The words that are one edit away, or two from a long one. A number has no typos."""
        edits = 0 if word.isdigit() else (len(word) >= 4) + (len(word) >= 8)
        own = _letters_of(word)
        differing = np.maximum(*map(np.bitwise_count, (own & ~self._letters, self._letters & ~own)))
        near = np.flatnonzero(differing <= edits)
        choices = self._words.gather(near).to_list()
        found = process.extract(word, choices, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return near[[at for _, _, at in found]]


def _nearest(costs: list[Costs], words: list[str]) -> Integers:
    """The places that miss the least of the query, if that is under half of its letters."""
    lengths = np.array([len(word) for word in words], np.uint16)
    missing = sum((each == _MISSING) * length for each, length in zip(costs, lengths, strict=True))
    least = np.min(missing)
    return np.flatnonzero((missing == least) & (2 * least < lengths.sum()))


def _letters(words: pl.Series) -> NDArray[np.uint32]:
    """A bit for each of a word's letters, by which most words can be ruled out at once."""
    points = np.frombuffer(words.str.join("").item().encode("utf-32-le"), np.uint32)
    lengths = words.str.len_chars().cast(pl.Int64).to_numpy()
    return np.bitwise_or.reduceat(np.uint32(1) << points % 32, lengths.cumsum() - lengths)


def _letters_of(word: str) -> np.uint32:
    return np.uint32(reduce(or_, (1 << ord(letter) % 32 for letter in word)))


def _words(texts: pl.Series) -> pl.Series:
    """Each text's words, without case, accents or punctuation."""
    unmarked = texts.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[\pM'’]", "")
    return unmarked.str.replace_all("&", " and ", literal=True).str.extract_all(r"[^\s\pP\pC]+")
