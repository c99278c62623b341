"""Lin's similarity (1998) of strings, places in a taxonomy and ordinal values.

Each is the information that two values share, over the information in both. Probabilities are
shares of the values that are not missing, and a pair with a missing value scores NaN.
"""

import hashlib
import json
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.compiled import pool
from suchlike.engine import PerCandidate, PerQuery, Score, Search, Sum
from suchlike.engine.dense import Dense
from suchlike.engine.pairs import score_pairs
from suchlike.engine.search import tie_order
from suchlike.engine.statistics import row_products
from suchlike.errors import InputError, suggestion
from suchlike.measures.formula import Scope
from suchlike.measures.measure import Measure
from suchlike.rows import Floats, Integers, Rows

Arrays = Mapping[str, NDArray[Any]]
Mask = NDArray[np.bool_]

_LETTER_BITS = 21  # of a Unicode code point
_LEVELS_AT_ONCE = 256


class Lin(ABC):
    """A signal on one value per object. `type(signal)(signal.arrays)` makes it again.

    Given `values`, `top_k` and `score` take their queries from those instead of the fitted ones.
    """

    def __init__(self, arrays: Arrays, popularity: Integers | None = None) -> None:
        """Ties go to the more popular object, then to the lower number."""
        self.arrays = arrays
        self.popularity = np.zeros(len(self), np.int64) if popularity is None else popularity

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: Mask | None = None,
        threads: int | None = None,
        *,
        values: Iterable[Any] | None = None,
    ) -> Rows: ...

    @abstractmethod
    def score(
        self,
        queries: Integers,
        candidates: Integers,
        threads: int | None = None,
        *,
        values: Iterable[Any] | None = None,
    ) -> NDArray[np.float32]: ...


class _Features(Lin):
    """Values as sets of features, each known by a 64-bit key and worth some information."""

    @staticmethod
    @abstractmethod
    def _keys_of(values: Iterable[Any]) -> tuple[Integers, NDArray[np.uint64]]:
        """How many features each value has, and their keys."""

    @staticmethod
    @abstractmethod
    def _information(rows: Rows, present: int) -> Floats:
        """What each feature is worth, given the rows with their features as `_keys_of` gave."""

    @staticmethod
    @abstractmethod
    def _with_unseen(known: Floats, unseen: Integers, rarest: float) -> Floats:
        """Each value's information, given that of its known features and how many are not."""

    @classmethod
    def of(cls, values: Iterable[Any], popularity: Integers | None = None) -> Self:
        sizes, keys = cls._keys_of(_listed(values))
        vocabulary, features = np.unique(keys, return_inverse=True)
        rows = Rows.from_sizes(sizes, features, None, len(vocabulary))
        information = cls._information(rows, int(np.count_nonzero(sizes))).astype(np.float32)
        rows = _ascending(rows)
        stored: Arrays = {"indptr": rows.indptr, "features": rows.indices}
        return cls({"keys": vocabulary, "information": information, **stored}, popularity)

    def __len__(self) -> int:
        return len(self.arrays["indptr"]) - 1

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: Mask | None = None,
        threads: int | None = None,
        *,
        values: Iterable[Any] | None = None,
    ) -> Rows:
        asked, fitted, score = self._job(values)
        own = np.arange(len(self)) if queries is None else queries
        themselves = Rows.from_sizes(np.ones_like(own), own, None, len(self))
        search = Search(asked, fitted, [score], allowed=allowed, popularity=self.popularity)
        exclude = themselves if values is None else None
        return search.top_k(k, queries, exclude=exclude, threads=threads)[0]

    def score(
        self,
        queries: Integers,
        candidates: Integers,
        threads: int | None = None,
        *,
        values: Iterable[Any] | None = None,
    ) -> NDArray[np.float32]:
        return score_pairs(*self._job(values), queries, candidates, threads)

    def _job(self, values: Iterable[Any] | None) -> tuple[Rows, Rows, Score]:
        information = self.arrays["information"]
        fitted = Rows(self.arrays["indptr"], self.arrays["features"], None, len(information))
        totals = np.where(fitted.sizes() > 0, _totals(fitted, information), np.nan)
        asked, asked_totals = (fitted, totals) if values is None else self._encode(values, totals)
        shared = Sum(information[asked.indices], by_column=True)
        term = Scope({"s": shared, "x": PerQuery(asked_totals), "y": PerCandidate(totals)}).read(
            "2*s / (x + y)"
        )
        return asked, fitted, Score(term=term, overlap=shared, positive=True)

    def _encode(self, values: Iterable[Any], fitted_totals: Floats) -> tuple[Rows, NDArray[Any]]:
        sizes, keys = self._keys_of(_listed(values))
        vocabulary = self.arrays["keys"]
        places = vocabulary.searchsorted(keys)
        is_known = vocabulary.searchsorted(keys, "right") > places
        rows = _ascending(Rows.from_sizes(sizes, places, None, len(vocabulary)).where(is_known))
        rarest = float(np.log(np.isfinite(fitted_totals).sum() + 1))
        known = _totals(rows, self.arrays["information"])
        totals = self._with_unseen(known, sizes - rows.sizes(), rarest)
        return rows, np.where(sizes > 0, totals, np.nan)


class Strings(_Features):
    """Sets of trigrams, unpadded, ignoring case. A shorter string is its own one feature."""

    @staticmethod
    def _keys_of(values: Iterable[Any]) -> tuple[Integers, NDArray[np.uint64]]:
        texts = [text and text.ljust(3) for text in map(_folded, values)]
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
    def _information(rows: Rows, present: int) -> Floats:
        return np.log(present / rows.column_sizes())

    @staticmethod
    def _with_unseen(known: Floats, unseen: Integers, rarest: float) -> Floats:
        return known + unseen * rarest


class Taxonomy(_Features):
    """Paths such as `a > b > c`, or lists of names, ignoring case.

    Each node on a path is worth -ln P(node | parent), so that shared nodes add up to the
    information in the lowest common ancestor.
    """

    @staticmethod
    def _keys_of(values: Iterable[Any]) -> tuple[Integers, NDArray[np.uint64]]:
        paths = [
            tuple(map(_folded, value))
            if isinstance(value, Iterable) and not isinstance(value, str)
            else _folded(value)
            for value in values
        ]
        nodes_of = {path: _nodes(path) for path in set(paths)}
        nodes = [nodes_of[path] for path in paths]
        sizes = np.array([len(keys) // 8 for keys in nodes], np.int64)
        return sizes, np.frombuffer(b"".join(nodes), "<u8")

    @staticmethod
    def _information(rows: Rows, present: int) -> Floats:
        counts, information = rows.column_sizes()[rows.indices], np.empty(rows.width)
        parents = np.where(rows.position_of_entries() > 0, np.roll(counts, 1), present)
        information[rows.indices] = np.log(parents / counts)
        return information

    @staticmethod
    def _with_unseen(known: Floats, unseen: Integers, rarest: float) -> Floats:
        return np.where(unseen > 0, rarest, known)


class Ordinal(Lin):
    """Numbers, or labels in a given order. Only the order counts, not the distances."""

    @classmethod
    def of(
        cls, values: Iterable[Any], popularity: Integers | None = None, order: Sequence[Any] = ()
    ) -> Self:
        labels = [str(label) for label in order]
        stored = np.frombuffer(json.dumps(labels).encode(), np.uint8)
        return cls({"levels": _levels(values, labels), "order": stored}, popularity)

    def __len__(self) -> int:
        return len(self.arrays["levels"])

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: Mask | None = None,
        threads: int | None = None,
        *,
        values: Iterable[Any] | None = None,
    ) -> Rows:
        asked = self._asked(values)
        own = np.arange(len(asked)) if queries is None else queries
        levels, level_of = np.unique(asked[own], return_inverse=True)
        lists = self._best_for(levels, k + 1, allowed, pool.thread_count(threads)).take(level_of)
        if values is None:
            lists = lists.where(lists.indices != np.repeat(own, lists.sizes()))
        return lists.head(k)

    def score(
        self,
        queries: Integers,
        candidates: Integers,
        threads: int | None = None,
        *,
        values: Iterable[Any] | None = None,
    ) -> NDArray[np.float32]:
        asked, fitted = self._asked(values)[queries], self.arrays["levels"][candidates]
        return self._formula(self._bounds(asked), self._bounds(fitted))

    def _asked(self, values: Iterable[Any] | None) -> NDArray[np.float64]:
        if values is None:
            return self.arrays["levels"]
        return _levels(values, json.loads(self.arrays["order"].tobytes()))

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.arrays["levels"][~np.isnan(self.arrays["levels"])])

    def _bounds(self, levels: Floats) -> Floats:
        """Two rows: how many fitted values lie below each level, and how many up to it."""
        ends = self._sorted.searchsorted(levels), self._sorted.searchsorted(levels, "right")
        return np.where(np.isnan(levels), np.nan, ends)

    def _formula(self, of_queries: Floats, of_candidates: Floats) -> NDArray[np.float32]:
        (low, high), (other_low, other_high) = of_queries, of_candidates
        new = low == high  # an unseen level counts as one more value
        total = len(self._sorted) + new
        with np.errstate(all="ignore"):
            span = np.maximum(high, other_high) - np.minimum(low, other_low) + new
            both = np.log(total / (high - low + new)) + np.log(total / (other_high - other_low))
            return np.asarray(2 * np.log(total / span) / both, np.float32)

    def _best_for(self, levels: Floats, k: int, allowed: Mask | None, threads: int) -> Rows:
        """The lists of ascending levels, without scoring every object.

        Among levels that are equally common, the score only falls with distance. So it is
        enough to score the nearest few of each such class, on either side.
        """
        asked, fitted = self._bounds(levels), self._bounds(self.arrays["levels"])
        order, stride = tie_order(self.popularity), len(self) + 1
        order = order[~np.isnan(fitted[0, order]) & (True if allowed is None else allowed[order])]
        low, high = fitted[:, order].astype(np.int64)
        by_class = np.argsort(keys := (high - low) * stride + low, kind="stable")
        keys, order = keys[by_class], order[by_class]
        leading = np.arange(len(keys)) - keys.searchsorted(keys) < k  # of each level
        keys, order = keys[leading], order[leading]
        classes = np.unique(keys // stride) * stride

        def lists_of(first: int) -> Rows:
            some = asked[:, first : first + _LEVELS_AT_ONCE, np.newaxis]
            lows = np.nan_to_num(some[0], nan=len(self)).astype(np.int64)
            # Going down, a level's first in tie order come last, so reach one level further.
            starts = (keys.searchsorted(classes + lows[0]) - 2 * k).clip(0)
            stops = keys.searchsorted(classes + lows[-1], "right") + k
            runs = [order[start:stop] for start, stop in zip(starts, stops, strict=True)]
            near = np.unique(np.hstack([order[:0], *runs]))
            bounds = fitted[:, near]
            signal = Dense(
                lambda queries: self._formula(some[:, queries], bounds),
                self.popularity[near],
                positive=True,
                outside=True,
            )
            with progress.reporting_to(progress.Reporter()):
                best = signal.top_k(k, np.arange(len(lows)), threads=1)
            return replace(best, indices=near[best.indices], width=len(self))

        parts = pool.each(lists_of, range(0, len(levels), _LEVELS_AT_ONCE), threads)
        return Rows.stacked([Rows.blank(0, len(self)), *parts])


def _listed(values: Iterable[Any]) -> list[Any]:
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        raise InputError(f"Give a list with one value per object, not {type(values).__name__}.")
    return list(values)


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, Iterable):
        raise InputError(f"Each value must be one text or number, but one is {value!r:.60}.")
    return value is None or str(value) in ("nan", "NaN", "NaT", "<NA>")


def _folded(value: Any) -> str:
    text = "" if _is_missing(value) else str(value)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _nodes(path: str | tuple[str, ...]) -> bytes:
    """Eight bytes for each node from the root down: a hash of its name and its parent's."""
    names = path.split(">") if isinstance(path, str) else path
    keys = b""
    for name in filter(None, map(str.strip, names)):
        below = keys[-8:] + name.encode(errors="surrogatepass")
        keys += hashlib.blake2b(below, digest_size=8).digest()
    return keys


def _levels(values: Iterable[Any], labels: list[str]) -> NDArray[np.float64]:
    place_of = {label: place for place, label in enumerate(labels)}

    def level(value: Any) -> float:
        if _is_missing(value):
            return np.nan
        try:
            return place_of[str(value)] if labels else float(value)
        except KeyError:
            hint = suggestion(str(value), labels)
            raise InputError(f"The order given does not name {value!r:.60}.{hint}") from None
        except (TypeError, ValueError):
            raise InputError(
                f"{value!r:.60} is not a number. For labels, give their order from first to last."
            ) from None

    return np.array([level(value) for value in _listed(values)], np.float64)


def _ascending(rows: Rows) -> Rows:
    entries = np.sort(rows.row_of_entries().astype(np.int64) << 32 | rows.indices)
    return Rows(rows.indptr, entries.astype(np.int32), None, rows.width)


def _totals(rows: Rows, information: Floats) -> NDArray[np.float64]:
    return row_products(rows, information[rows.indices].astype(np.float32))


BY_NAME: dict[str, Callable[..., Lin]] = {
    "lin_ordinal": Ordinal.of,
    "lin_strings": Strings.of,
    "lin_taxonomy": Taxonomy.of,
}

MEASURES = [
    Measure(
        "lin_ordinal",
        "2*ln P(x to y) / (ln P(x) + ln P(y))",
        "Grades, sizes or prices: two values are close if few others lie between them (Lin 1998).",
        positive=True,
    ),
    Measure(
        "lin_strings",
        "2*I(shared trigrams) / (I(x) + I(y)), where I sums -ln P(trigram)",
        "Names and codes, where sharing a rare run of three letters says more. Ignores case and "
        "adds no padding (Lin 1998).",
        positive=True,
    ),
    Measure(
        "lin_taxonomy",
        "2*ln P(lowest common ancestor) / (ln P(x) + ln P(y))",
        "Category paths such as `a > b > c`: sharing a small category says more (Lin 1998).",
        positive=True,
    ),
]
