"""Rules as plain values, from keywords, flags, a query string or a TOML table alike.

To add one, declare it in `StoredRuleKeywords`, give `Rules` its default, and compile it.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias, TypedDict

from suchlike.core.errors import InputError, finite, suggestion, whole_number
from suchlike.core.options import Option, Parser, declared, integer, invalid, switch
from suchlike.core.storage.ids import SomeIds, as_text, as_texts
from suchlike.model.rules.schedule import Period

Texts: TypeAlias = str | Iterable[str]
Files: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Conditions: TypeAlias = Texts | Mapping[str, Any]
Factors: TypeAlias = Texts | Mapping[Any, float]
Limits: TypeAlias = Texts | Mapping[str, int]


def _each(value: Any, read: Callable[[Any], Any]) -> tuple[Any, ...]:
    # A lone value stands for a list of one; text is never taken apart into characters.
    many = isinstance(value, Iterable) and not isinstance(value, (str, bytes))
    return tuple(map(read, value if many else [value]))


def _texts(_: str, value: Any) -> tuple[str, ...]:
    return as_texts(value)


def _files(_: str, value: Any) -> tuple[str, ...]:
    return _each(value, _file_name)


def _file_name(value: Any) -> str:
    name = os.fspath(value) if isinstance(value, os.PathLike) else as_text(value)
    with suppress(UnicodeError):
        if name and b"\0" not in os.fsencode(name):
            return str(name)
    raise InputError(f"No file can be named {name!r}. Give the path of a list of ids.")


def _conditions(_: str, value: Any) -> tuple[str, ...]:
    if not isinstance(value, Mapping):
        return as_texts(value)
    return tuple(f"{name}={'|'.join(_each(wanted, str))}" for name, wanted in value.items())


def _pairs(expected: str, read: Callable[[Any], Any]) -> Parser:
    """A parser of a mapping, of pairs, or of KEY=VALUE entries."""

    def pair(name: str, entry: Any) -> tuple[str, Any]:
        try:
            key, value = entry.rpartition("=")[::2] if isinstance(entry, str) else entry
            return as_text(key or None if isinstance(key, str) else key), read(value)
        except (TypeError, ValueError):
            raise InputError(f"{name} takes {expected}, not {entry!r}.") from None

    return lambda name, value: _each(
        value.items() if isinstance(value, Mapping) else value, lambda entry: pair(name, entry)
    )


def _days(name: str, value: Any) -> float:
    if not finite(value) > 0:
        raise invalid(name, "a number of days above 0", value)
    return float(value)


def _share(name: str, value: Any) -> float:
    if not 0 <= finite(value) <= 1:
        raise invalid(name, "a number from 0 to 1", value)
    return float(value)


def _factor(value: Any) -> float:
    if not (factor := finite(float(value) if isinstance(value, str) else value)) > 0:
        raise ValueError(value)
    return factor


_factors = _pairs("ID=FACTOR or COL=VALUE=FACTOR, with a factor above 0", _factor)
_limits = _pairs(
    "COL=N, like brand=2",
    lambda value: whole_number(int(value) if isinstance(value, str) else value, name=""),
)
_pins = _pairs("a table of items, each with the ids to pin on its shelf", as_texts)


class StoredRuleKeywords(TypedDict, total=False):
    """The rules that a model or a settings file can hold. See docs/rules.md."""

    exclude: Annotated[SomeIds | None, Option("ID", "Leave these out.", _texts)]
    allow: Annotated[SomeIds | None, Option("ID", "List only these.", _texts)]
    exclude_file: Annotated[
        Files | None, Option("FILE", "Leave out the ids in it.", _files, over_http=False)
    ]
    allow_file: Annotated[
        Files | None,
        Option("FILE", "List only the ids in it, such as the stock.", _files, over_http=False),
    ]
    sold_within: Annotated[
        float | None, Option("DAYS", "Only what sold in the log's last days.", _days)
    ]
    only: Annotated[
        Conditions | None,
        Option("CONDITION", "Only what meets it, such as brand=Acme or 'price<20'.", _conditions),
    ]
    same: Annotated[Texts | None, Option("COL", "Only what shares a value with the query.", _texts)]
    different: Annotated[
        Texts | None, Option("COL", "Only what shares no value with the query.", _texts)
    ]
    boost: Annotated[
        Factors | None,
        Option(
            "WHAT=X",
            "Multiply the score of an id or a condition.",
            _factors,
            example="brand=Acme=1.5",
        ),
    ]
    pin: Annotated[SomeIds | None, Option("ID", "Put these first.", _texts)]
    pins: Annotated[
        Mapping[Any, SomeIds] | None,
        Option("", "The pins for each given item's shelf.", _pins, flag=None, over_http=False),
    ]
    at_most: Annotated[
        Limits | None,
        Option("COL=N", "At most N results with one value.", _limits, example="brand=2"),
    ]
    collapse: Annotated[
        Texts | None, Option("COL", "One variant of each product that this column names.", _texts)
    ]
    diversity: Annotated[
        float | None, Option("X", "From 0 to 1: how far to avoid results with like titles.", _share)
    ]
    look_alikes: Annotated[
        int | None, Option("N", "At most N results with a title like the query's.", integer(0))
    ]
    non_products: Annotated[
        bool | None, Option("", "Also list postage, fees and the like.", switch)
    ]
    bought_again: Annotated[bool | None, Option("", "Also recommend what the user has.", switch)]
    scheduled: Annotated[
        Iterable[Mapping[str, Any]] | None,
        Option(
            "",
            "Tables of more rules, each with the dates `from` and `until`.",
            flag=None,
            over_http=False,
        ),
    ]


class RuleKeywords(StoredRuleKeywords, total=False):
    """The rules that a query takes. None stands for a rule that is not given."""

    config: Annotated[
        str | os.PathLike[str] | None, Option("FILE", "TOML with more rules.", over_http=False)
    ]


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The values of `StoredRuleKeywords`, checked and hashable."""

    exclude: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None
    exclude_file: tuple[str, ...] = ()
    allow_file: tuple[str, ...] = ()
    sold_within: float | None = None
    only: tuple[str, ...] = ()
    same: tuple[str, ...] = ()
    different: tuple[str, ...] = ()
    boost: tuple[tuple[str, float], ...] = ()
    pin: tuple[str, ...] = ()
    pins: tuple[tuple[str, tuple[str, ...]], ...] = ()
    at_most: tuple[tuple[str, int], ...] = ()
    collapse: tuple[str, ...] = ()
    diversity: float | None = None
    look_alikes: int | None = None
    non_products: bool = False
    bought_again: bool = False
    scheduled: tuple[tuple[Period, "Rules"], ...] = ()

    @classmethod
    def of(cls, given: Mapping[str, Any], folder: Path | None = None) -> Self:
        """Checks the names and types. A file's path is taken from `folder`."""
        if not isinstance(given, Mapping):
            raise invalid("rules", "a table of names and values", given)
        known, values = declared(StoredRuleKeywords), dict[str, Any]()
        for name, value in given.items():
            if name not in known:
                raise InputError(
                    f"There is no rule named {name!r}.{suggestion(str(name), known)} "
                    f"The rules are: {', '.join(known)}."
                )
            if value is not None:
                value = known[name].parse(name, value)
                if known[name].is_path:
                    value = tuple(str(Path(folder or "", file).absolute()) for file in value)
                values[name] = value
        if "scheduled" in values:
            tables = values["scheduled"]
            tables = [tables] if isinstance(tables, Mapping) else tables
            values["scheduled"] = _each(tables, lambda table: cls._scheduled(table, folder))
        return cls(**values)

    @classmethod
    def _scheduled(cls, table: Any, folder: Path | None) -> tuple[Period, Self]:
        if not isinstance(table, Mapping) or "scheduled" in table:
            raise invalid("scheduled", "tables of other rules, each with `from` or `until`", table)
        rules = dict(table)
        return Period.of(rules.pop("from", None), rules.pop("until", None)), cls.of(rules, folder)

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
            scheduled=tuple((period, rules.without(ids)) for period, rules in self.scheduled),
        )

    def as_table(self) -> dict[str, Any]:
        """What `of` reads back as the same rules."""
        changed = {
            name: value for name, value in vars(self).items() if value != getattr(Rules, name)
        }
        if self.pins:
            changed["pins"] = dict(self.pins)
        if self.scheduled:
            changed["scheduled"] = [when.as_table() | it.as_table() for when, it in self.scheduled]
        return changed
