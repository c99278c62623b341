"""Rules as plain values, from keywords, flags, a query string or a TOML table alike."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from suchlike.core.errors import InputError, finite, suggestion, whole_number
from suchlike.core.storage.ids import as_text, as_texts


@dataclass(frozen=True, kw_only=True)
class Rules:
    """See docs/rules.md."""

    allow: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    allow_file: tuple[str, ...] = ()
    exclude_file: tuple[str, ...] = ()
    sold_within: float | None = None  # days
    only: tuple[str, ...] = ()  # conditions on catalogue columns
    same: tuple[str, ...] = ()  # columns in which a result must match the query
    different: tuple[str, ...] = ()
    boost: tuple[tuple[str, float], ...] = ()  # an id or a condition, and its factor
    pin: tuple[str, ...] = ()
    pins: tuple[tuple[str, tuple[str, ...]], ...] = ()  # for the shelves of given items
    at_most: tuple[tuple[str, int], ...] = ()  # results with one value of a column
    collapse: tuple[str, ...] = ()  # columns whose value names a product with variants
    bought_again: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any], folder: Path | None = None) -> Self:
        """Checks the names and types. A file's path is taken from `folder`."""
        known = [field.name for field in fields(cls)]
        settings: dict[str, Any] = {}
        for written, value in given.items():
            if (name := written.replace("-", "_")) not in known:
                raise InputError(
                    f"There is no rule named {written!r}.{suggestion(name, known)} "
                    f"The rules are: {', '.join(known)}."
                )
            if value is not None and name.endswith("_file"):
                files = _each(value, _file_name)
                settings[name] = tuple(str(Path(folder or "", file).absolute()) for file in files)
            elif value is not None:
                settings[name] = _READERS.get(name, as_texts)(value)
        return cls(**settings)

    def without(self, ids: set[str]) -> Self:
        """With no mention of these items."""

        def others(named: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(id for id in named if id not in ids)

        return replace(
            self,
            allow=self.allow and others(self.allow),
            exclude=others(self.exclude),
            pin=others(self.pin),
            pins=tuple((item, others(pins)) for item, pins in self.pins if item not in ids),
            boost=tuple(boost for boost in self.boost if boost[0] not in ids),
        )

    def as_table(self) -> dict[str, Any]:
        """What `of` reads back as the same rules."""
        changed = {
            name: value for name, value in vars(self).items() if value != getattr(Rules, name)
        }
        return changed | {name: dict(changed[name]) for name in ("pins",) if name in changed}


def _each(value: Any, read: Callable[[Any], Any]) -> tuple[Any, ...]:
    # A lone value stands for a list of one; text is never taken apart into characters.
    many = isinstance(value, Iterable) and not isinstance(value, (str, bytes))
    return tuple(map(read, value if many else [value]))


def _file_name(value: Any) -> str:
    name = str(value) if isinstance(value, Path) else as_text(value)
    with suppress(UnicodeError):
        if name and b"\0" not in os.fsencode(name):
            return name
    raise InputError(f"No file can be named {name!r}. Give the path of a list of ids.")


def _conditions(value: Any) -> tuple[str, ...]:
    if not isinstance(value, Mapping):
        return as_texts(value)
    return tuple(f"{name}={'|'.join(_each(wanted, str))}" for name, wanted in value.items())


def _pairs(name: str, example: str, read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def pair(entry: Any) -> tuple[str, Any]:
        key, value = entry.rpartition("=")[::2] if isinstance(entry, str) else _two(entry)
        try:
            return as_text(key or None if isinstance(key, str) else key), read(value)
        except (TypeError, ValueError):
            raise InputError(f"{name} takes {example}, not {entry!r}.") from None

    return lambda value: _each(value.items() if isinstance(value, Mapping) else value, pair)


def _two(entry: Any) -> tuple[Any, Any]:
    return tuple(entry) if isinstance(entry, (list, tuple)) and len(entry) == 2 else (None, None)


def _positive(value: Any) -> float:
    if (number := finite(float(value) if isinstance(value, str) else value)) > 0:
        return number
    raise ValueError(value)


def _days(value: Any) -> float:
    try:
        return _positive(value)
    except ValueError:
        raise InputError(f"sold_within takes a number of days above 0, not {value!r}.") from None


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"bought_again is true or false, not {value!r}.")
    return value


_READERS: dict[str, Any] = {
    "sold_within": _days,
    "only": _conditions,
    "boost": _pairs("boost", "ID=FACTOR or COL=VALUE=FACTOR, with a factor above 0", _positive),
    "pins": _pairs("pins", "a table of items, each with the ids to pin on its shelf", as_texts),
    "at_most": _pairs(
        "at_most",
        "COL=N, like brand=2",
        lambda value: whole_number(int(value) if isinstance(value, str) else value, name="N"),
    ),
    "bought_again": _switch,
}
