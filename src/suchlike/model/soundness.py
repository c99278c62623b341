"""What the parts of a model file must be like, since the kernels that read them check no bounds.

Checksums catch damage to the file. This catches a file that was written wrong. Types and lengths
are checked on opening, and the entries of an array when they are first read.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.storage import Archive
from suchlike.core.storage.checked import CheckedArray
from suchlike.core.storage.validation import within

_PURPOSE = {
    "similarity": dict,
    "k": int | None,
    "by": str,
    "description": str,
    "by_basket": bool,
    "uses_values": bool,
}
_FACTS = {
    "k": int,
    "values": str,
    "shelves_only": bool,
    "counts": dict.fromkeys(["events", "users", "items", "items_with_events"], int),
    **dict.fromkeys(["request", "layout", "rules", "removed", "leaderboards", "verdicts"], dict),
    **dict.fromkeys(["shelves", "recommendations", "baskets", "similar_users"], _PURPOSE),
}
_WHOLE_NUMBERS = "i1 i2 i4 i8 u1 u2 u4"


def check(archive: Archive) -> None:
    with archive.reading("its manifest"):
        _need(_follows(archive.facts, _FACTS))
        parts = _Parts(archive)
        parts.shelves()
        if "histories.indptr" in archive.arrays:
            parts.histories()
            parts.events()
        parts.learned()


class _Parts:
    def __init__(self, archive: Archive) -> None:
        self.archive, self.facts, self.arrays = archive, archive.facts, archive.arrays
        counts = self.facts["counts"]
        self.size, self.width = counts["items"], counts["items_with_events"]
        self.users = counts["users"]
        by_users = self.facts["recommendations"]["by"] == "users"
        self.neighbours = self.users if by_users else self.width  # who has recommendations' rows
        _need(0 <= self.width <= self.size and self.facts["k"] > 0)

    def shelves(self) -> None:
        self.texts("items", self.size)
        self.array("popularity", _WHOLE_NUMBERS, self.size, (0, 2**40))
        if "titles.starts" in self.arrays:
            self.texts("titles", self.size)
        if "last_sold" in self.arrays:
            self.array("last_sold", "i8", self.size)
        knows_all = "blend" in self.facts["verdicts"] or self.facts["request"]["column"] is not None
        self.rows("shelves", *[self.size if knows_all else self.width] * 2)
        if "baskets.indptr" in self.arrays:
            self.rows("baskets", self.width, self.width)

    def histories(self) -> None:
        self.texts("users", self.users)
        entries = self.rows("histories", self.users, self.width)
        if "weights" in self.arrays:
            self.array("weights", "f4", entries)
        if "recommendations.indptr" in self.arrays or self.neighbours != self.width:
            self.rows("recommendations", self.neighbours, self.neighbours)

    def events(self) -> None:
        count = self.facts["counts"]["events"]
        self.array("events.user", _WHOLE_NUMBERS, count, (-1, self.users))
        self.array("events.item", _WHOLE_NUMBERS, count, (0, self.width))
        for name in "events.basket", "events.type":
            if name in self.arrays:
                self.array(name, _WHOLE_NUMBERS, count, (0, self.texts(f"{name}s", None)))
        for name, dtype in ("events.value", "f4"), ("events.time", "i8"):
            if name in self.arrays:
                self.array(name, f"{dtype} {_WHOLE_NUMBERS}", count)
            if f"{name}.step" in self.arrays:
                self.array(f"{name}.step", dtype, 1)
        if "events.titles.starts" in self.arrays:
            self.texts("events.titles", self.width)

    def learned(self) -> None:
        for number, signal in enumerate(self.facts.get("columns", {"signals": []})["signals"]):
            self.column(f"columns.{number}", signal)
        if blend := self.facts.get("blend"):
            if blend["factors"]:
                self.array("blend.vectors", "f2", self.width * blend["factors"])
            if blend["rule"]:
                self.rows("blend.near", self.size, self.size)
        if "stage" in self.facts:
            rank = len(self.arrays["stage.vectors"]) // self.width
            self.array("stage.vectors", "u2", self.width * max(rank - rank % 64, 64))
            tables = {"first": self.neighbours, "walk": self.width, "mutual": self.width}
            tables |= {"catalog": self.width} if "stage.catalog.indptr" in self.arrays else {}
            for name, count in tables.items():
                self.rows(f"stage.{name}", count, count, _WHOLE_NUMBERS, "u2")

    def column(self, name: str, signal: dict[str, Any]) -> None:
        count, parts = self.facts["counts"]["items_in_catalog"], signal["parts"]
        _need(signal["size"] == count)
        if "terms" in parts:
            terms = len(self.array(f"{name}.terms", "u8", None))
            self.array(f"{name}.holders", "i4", terms, (0, count + 1))
            entries = self.rows(name, count, terms, _WHOLE_NUMBERS)
            self.array(f"{name}.counts", "u1", entries)
        if "places" in parts:
            self.array(f"{name}.places", "f4", count)
        if "codes" in parts:
            self.array(f"{name}.codes", "i4", count, (0, len(signal["facts"]["values"])))
        if "vectors" in parts:
            width = len(self.array(f"{name}.centre", "f4", None))
            self.array(f"{name}.vectors", "f2", count * (width + -width % 8))

    def rows(self, name: str, height: int, width: int, index: str = "i4", value: str = "f4") -> int:
        """Returns the number of entries."""
        entries = len(self.array(f"{name}.indices", index, None, (0, width)))
        self.array(f"{name}.indptr", "i8", height + 1).whole_rule = lambda at: _marks(at, entries)
        if f"{name}.values" in self.arrays:
            self.array(f"{name}.values", value, entries)
        return entries

    def texts(self, name: str, count: int | None) -> int:
        """Returns the number of texts."""
        content = self.array(f"{name}.bytes", "u1", None)
        starts = self.array(f"{name}.starts", "i8", None if count is None else count + 1)
        starts.whole_rule = lambda at: _marks(at, len(content)) and _are_texts(content[:], at)
        return len(starts) - 1

    def array(
        self, name: str, dtypes: str, length: int | None, bounds: tuple[int, int] | None = None
    ) -> CheckedArray:
        with self.archive.reading(name):
            array = self.arrays[name]
            assert isinstance(array, CheckedArray)
            _need(array.dtype.str[1:] in dtypes.split() and length in (None, len(array)))
        if bounds:
            array.block_rule = lambda entries: within(entries, *bounds)
        return array


def _need(holds: bool) -> None:
    if not holds:
        raise ValueError


def _follows(fact: Any, form: Any) -> bool:
    if isinstance(form, dict):
        return all(_follows(fact[name], part) for name, part in form.items())
    return isinstance(fact, form)


def _marks(starts: NDArray[np.int64], total: int) -> bool:
    """Whether these cut `total` entries into runs."""
    return (starts[0], starts[-1]) == (0, total) and bool((starts[:-1] <= starts[1:]).all())


def _are_texts(content: NDArray[np.uint8], starts: NDArray[np.int64]) -> bool:
    if content.max(initial=0) < 0x80:
        return True
    try:
        str(content.data, "utf-8")
    except UnicodeError:
        return False
    return not (content[starts[starts < len(content)]] >> 6 == 2).any()  # no character is split
