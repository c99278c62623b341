"""Recognises removed ids when they come again, without keeping them."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from suchlike.data.reading.table import counted, listed

Removed = Mapping[str, Sequence[str]]  # digests, under "users", "items" and "twins"


class Matches(NamedTuple):
    removed: list[str]
    twins: list[str]  # ids that differ from a removed one in letter case or spaces, and stay

    @classmethod
    def pooled(cls, parts: Sequence["Matches"]) -> "Matches":
        removed, twins = (sorted({*chain(*(part[at] for part in parts))}) for at in (0, 1))
        return cls(removed, twins)

    def notes(self, noun: str, *, newly: int = 0) -> list[str]:
        """`newly` of the removed were asked for just now."""
        notes = [f"Removed {counted(newly, noun)} for good."] * (newly > 0)
        if (earlier := len(self.removed) - newly) > 0:
            notes.append(f"Left out {counted(earlier, noun)} removed earlier.")
        if self.twins:
            notes.append(
                f"Kept {listed(self.twins, 3)}, spelt like a removed {noun} but for letter case or "
                f"spaces. If it is the same {noun}, pass it to `suchlike update --remove-{noun}`."
            )
        return notes


def with_ids(removed: Removed, noun: str, ids: Iterable[str]) -> dict[str, list[str]]:
    own, twins = set(removed.get(f"{noun}s", ())), set(removed.get("twins", ()))
    for id in ids:
        own |= {digest(id), digest(_as_integer(id))}
        twins.add(digest(f"{noun} {_folded(id)}"))
    return union(removed, {f"{noun}s": [*own], "twins": [*twins]})


def union(first: Removed, second: Removed) -> dict[str, list[str]]:
    return {key: sorted({*first.get(key, ()), *second.get(key, ())}) for key in {**first, **second}}


def matching(ids: Iterable[str], noun: str, removed: Removed) -> Matches:
    """17850 and 17850.0 are one id, which a float has passed through. Ann and ann may be two."""
    found = Matches([], [])
    digests, twins = set(removed.get(f"{noun}s", ())), set(removed.get("twins", ()))
    for id in ids if digests else ():
        if digest(id) in digests or ("." in id and digest(_as_integer(id)) in digests):
            found.removed.append(id)
        elif digest(f"{noun} {(folded := _folded(id))}") in twins or (
            folded != id and digest(folded) in digests
        ):
            found.twins.append(id)
    return found


def _as_integer(id: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", id)


def _folded(id: str) -> str:
    return id.strip().casefold()


def digest(id: str) -> str:
    return hashlib.sha256(id.encode()).hexdigest()[:32]
