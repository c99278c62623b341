"""Between the caller's ids and the row numbers that everything inside uses."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from numbers import Real
from typing import TYPE_CHECKING

from suchlike.core.errors import InputError, UnknownId

if TYPE_CHECKING:
    from suchlike.core.storage.texts import Texts

Id = str | int
SomeIds = Id | Iterable[Id]


class Ids:
    """Ids that lie in one or more sorted runs, found by bisection."""

    def __init__(self, noun: str, texts: "Texts", run_bounds: Sequence[int]) -> None:
        self._noun = noun
        self.texts = texts
        self._runs = list(pairwise(run_bounds))
        self._found: dict[str, int] = {}

    def find(self, id: Id) -> int | None:
        text = as_text(id)
        for low, high in self._runs:
            at = self.texts.search(text, low, high)
            if at < high and self.texts[at] == text:
                return at
        return None

    def find_all(self, ids: Collection[str]) -> list[int | None]:
        """For the many ids of a page. It remembers those that it finds, as pages recur."""
        found = self._found
        found |= {id: at for id in ids if id not in found and (at := self.find(id)) is not None}
        return list(map(found.get, ids))

    def number(self, id: Id) -> int:
        number = self.find(id)
        if number is None:
            twins = " or ".join(map(repr, self.twins(id)[:3]))
            hint = f" Did you mean {twins}?" if twins else ""
            raise UnknownId(f"The model has no {self._noun} {as_text(id)!r}.{hint}")
        return number

    def number_unless_new(self, id: Id) -> int | None:
        """None for an id that is new. One that only misspells a known id is still an error."""
        number = self.find(id)
        return self.number(id) if number is None and self.twins(id) else number

    def numbers(self, ids: SomeIds) -> list[int]:
        return list(map(self.number, as_texts(ids)))

    def twins(self, id: Id) -> list[str]:
        """The known ids that differ from this one only by `.0`, leading zeros, case or spaces.

        Spellings grow a character at a time and are dropped once no id starts with them, so
        this takes a few dozen bisections however many ids there are.
        """
        core = _core(as_text(id))
        twins, spellings = [], [""]
        while spellings:
            spelling = spellings.pop()
            if _core(spelling) == core and self.find(spelling) is not None:
                twins.append(spelling)
            letter = core[len(_unpadded(spelling)) :][:1]
            for character in {*" \t\xa00.", *letter, *letter.upper()}:
                longer = spelling + character
                if core.startswith(_core(longer)) and self._any_starts_with(longer):
                    spellings.append(longer)
        return sorted(twins)

    def _any_starts_with(self, prefix: str) -> bool:
        places = ((self.texts.search(prefix, low, high), high) for low, high in self._runs)
        return any(at < high and self.texts[at].startswith(prefix) for at, high in places)


def as_text(id: object) -> str:
    """Text as it is, and a whole number as its digits, as when the events were read."""
    if isinstance(id, str):
        return id
    if isinstance(id, Real) and not isinstance(id, bool) and id % 1 == 0:
        return str(math.floor(id))
    raise InputError(f"An id is text or a whole number, not {id!r}.")


def as_texts(ids: SomeIds) -> tuple[str, ...]:
    """A lone id stands for a list of one; it is never taken apart into characters."""
    if isinstance(ids, (str, bytes)) or not hasattr(ids, "__iter__"):
        return (as_text(ids),)
    return tuple(map(as_text, ids))


def twins_among(ids: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """For each id that has one, another that differs only as in `Ids.twins`."""
    by_core = {_core(other): other for other in others}
    return {id: by_core[core] for id in ids if (core := _core(id)) in by_core}


def _unpadded(text: str) -> str:
    return "".join(text.lower().split()).lstrip("0")


def _core(text: str) -> str:
    return re.sub(r"\.0*$", "", _unpadded(text))
