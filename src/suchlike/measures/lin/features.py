"""Lin's similarity of strings and of paths, which are both sets of features."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.engine import PerCandidate, PerQuery, Score, Search, Sum
from suchlike.engine.pairs import score_pairs
from suchlike.engine.statistics import row_products
from suchlike.measures.formula import Scope
from suchlike.measures.lin.values import folded, listed

Keys = NDArray[np.uint64]

_LETTER_BITS = 21  # of a Unicode code point


class _Sets(NamedTuple):
    rows: CSR  # each value's known features, ascending
    totals: NDArray[np.float64]  # each value's information; NaN if it is missing


@dataclass(frozen=True, eq=False)
class Features(ABC):
    """Lin's similarity of sets of features. Each has a 64-bit key and an information content."""

    keys: Keys  # ascending
    information: NDArray[np.float32]
    fitted: _Sets
    asked: _Sets  # the fitted ones, except after `for_values`
    popularity: Integers  # ties go to the more popular object, then to the lower number

    @staticmethod
    @abstractmethod
    def _keys_of(values: list[Any]) -> tuple[Integers, Keys]:
        """How many features each value has, and their keys."""

    @staticmethod
    @abstractmethod
    def _information(rows: CSR, present: int) -> Floats:
        """Each feature's information content, given the features that `_keys_of` found."""

    @staticmethod
    @abstractmethod
    def _with_unseen(known: Floats, unseen: Integers, rarest: float) -> Floats:
        """Each value's information, given that of its known features and how many are not."""

    @classmethod
    def of(cls, values: Iterable[Any], popularity: Integers | None = None) -> Self:
        sizes, keys = cls._keys_of(listed(values))
        keys, features = np.unique(keys, return_inverse=True)
        rows = CSR.from_sizes(sizes, features, None, len(keys))
        information = cls._information(rows, int(np.count_nonzero(sizes))).astype(np.float32)
        rows, totals = _summed(rows, information)
        sets = _Sets(rows, np.where(sizes > 0, totals, np.nan))
        popularity = np.zeros_like(sizes) if popularity is None else popularity
        return cls(keys, information, sets, sets, popularity)

    def for_values(self, values: Iterable[Any]) -> Self:
        sizes, keys = self._keys_of(listed(values))
        places = self.keys.searchsorted(keys)
        is_known = self.keys.searchsorted(keys, "right") > places
        rows = CSR.from_sizes(sizes, places, None, len(self.keys)).where(is_known)
        rows, known = _summed(rows, self.information)
        rarest = float(np.log(np.isfinite(self.fitted.totals).sum() + 1))
        totals = self._with_unseen(known, sizes - rows.sizes(), rarest)
        return replace(self, asked=_Sets(rows, np.where(sizes > 0, totals, np.nan)))

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: NDArray[np.bool_] | None = None,
        threads: int | None = None,
    ) -> CSR:
        asked, fitted, themselves = self.asked.rows, self.fitted.rows, None
        if self.asked is self.fitted:
            own = np.arange(len(fitted)) if queries is None else queries
            themselves = CSR.from_sizes(np.ones_like(own), own, None, len(fitted))
        search = Search(asked, fitted, [self._score()], allowed=allowed, popularity=self.popularity)
        return search.top_k(k, queries, exclude=themselves, threads=threads)[0]

    def score(
        self, queries: Integers, candidates: Integers, threads: int | None = None
    ) -> NDArray[np.float32]:
        asked, fitted = self.asked.rows, self.fitted.rows
        return score_pairs(asked, fitted, self._score(), queries, candidates, threads)

    def _score(self) -> Score:
        shared = Sum(self.information[self.asked.rows.indices], by_column=True)
        x, y = PerQuery(self.asked.totals), PerCandidate(self.fitted.totals)
        term = Scope({"shared": shared, "x": x, "y": y}).read("2*shared / (x + y)")
        return Score(term=term, overlap=shared, positive=True)


class Strings(Features):
    """Sets of trigrams, unpadded, ignoring case. A shorter string is its own one feature."""

    @staticmethod
    def _keys_of(values: list[Any]) -> tuple[Integers, Keys]:
        texts = [text and text.ljust(3) for text in map(folded, values)]
        lengths = np.array([len(text) for text in texts], np.int64)
        encoded = "".join(texts).encode("utf-32-le", "surrogatepass")
        letters = np.frombuffer(encoded, "<u4").astype(np.uint64)
        trigrams = (letters[:-2] << 2 * _LETTER_BITS) | letters[1:-1] << _LETTER_BITS | letters[2:]
        owners = np.repeat(np.arange(len(texts)), lengths)
        inside = owners[:-2] == owners[2:]
        keys, numbers = np.unique(trigrams[inside], return_inverse=True)
        pairs = np.sort(owners[2:][inside] << 32 | numbers)
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        return np.bincount(pairs >> 32, minlength=len(texts)), keys[pairs & 0xFFFFFFFF]

    @staticmethod
    def _information(rows: CSR, present: int) -> Floats:
        return np.log(present / rows.column_sizes())

    @staticmethod
    def _with_unseen(known: Floats, unseen: Integers, rarest: float) -> Floats:
        return known + unseen * rarest


class Taxonomy(Features):
    """Paths such as `a > b > c`, or lists of names, ignoring case.

    Each node on a path is worth -ln P(node | parent), so that shared nodes add up to the
    information in the lowest common ancestor.
    """

    @staticmethod
    def _keys_of(values: list[Any]) -> tuple[Integers, Keys]:
        paths = [
            tuple(map(folded, value))
            if isinstance(value, Iterable) and not isinstance(value, str)
            else folded(value)
            for value in values
        ]
        nodes_of = {path: _nodes(path) for path in set(paths)}
        nodes = [nodes_of[path] for path in paths]
        sizes = np.array([len(keys) // 8 for keys in nodes], np.int64)
        return sizes, np.frombuffer(b"".join(nodes), "<u8")

    @staticmethod
    def _information(rows: CSR, present: int) -> Floats:
        counts, information = rows.column_sizes()[rows.indices], np.empty(rows.width)
        parents = np.where(rows.position_of_entries() > 0, np.roll(counts, 1), present)
        information[rows.indices] = np.log(parents / counts)
        return information

    @staticmethod
    def _with_unseen(known: Floats, unseen: Integers, rarest: float) -> Floats:
        return np.where(unseen > 0, rarest, known)


def _nodes(path: str | tuple[str, ...]) -> bytes:
    """Eight bytes for each node from the root down: a hash of its name and its parent's."""
    names = path.split(">") if isinstance(path, str) else path
    keys = b""
    for name in filter(None, map(str.strip, names)):
        below = keys[-8:] + name.encode(errors="surrogatepass")
        keys += hashlib.blake2b(below, digest_size=8).digest()
    return keys


def _summed(rows: CSR, information: NDArray[np.float32]) -> tuple[CSR, Floats]:
    """The rows with their features in ascending order, and each one's information."""
    entries = np.sort(rows.row_of_entries().astype(np.int64) << 32 | rows.indices)
    rows = replace(rows, indices=entries.astype(np.int32))  # the low halves
    return rows, row_products(rows, information[rows.indices])
