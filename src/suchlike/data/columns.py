"""Decides which column plays which role, in a log, a catalogue or a file of labels.

A role goes to the first of these that there is:

1. the column that the user names;
2. one that the table's platform declares (platforms/registry.py);
3. one with a usual name (names.py);
4. without a header, one in the usual position.

Where 2 or 3 offer several columns, their cells rule out those that another clearly beats.
"""

from collections.abc import Callable
from itertools import pairwise

import polars as pl

from suchlike.core.errors import InputError, suggestion
from suchlike.data import names
from suchlike.data.cells import looks_like_number
from suchlike.data.conditions import Condition
from suchlike.data.feedback import are_loans, are_types_of_event
from suchlike.data.layout import CatalogLayout, FileLayout, LabelsLayout, Layout
from suchlike.data.table import Table, listed
from suchlike.data.times import looks_like_time


class Roles:
    """The columns chosen so far. It starts with those that the user named."""

    def __init__(self, table: Table, layout: FileLayout) -> None:
        self.table, self.layout = table, layout
        self.chosen: dict[str, str] = {}
        self._settled: set[str] = set()
        for role, given in layout.columns().items():
            if given is not None:
                self._settled.add(role)
                if str(given) in table.columns or str(given).casefold() != "none":
                    self._take_given(role, given)

    def is_open(self, role: str) -> bool:
        return role not in self._settled and role not in self.chosen

    def free(self) -> list[str]:
        return [column for column in self.table.columns if column not in self.chosen.values()]

    def guess(self, role: str, tiers: names.Tiers, *, ask: bool = True) -> None:
        """Takes the best candidate. Of equally good ones, it asks, or takes the first."""
        if not self.is_open(role):
            return
        usable = self.free()
        if role in self.table.roles:  # a platform's title may be its id as well
            ranked = [[c] for c in self.table.roles[role] if c in usable or role == "title"]
        else:
            ranked = [[c for c in usable if names.plain(c) in tier] for tier in tiers]
        cells = {column: _filled(self.table.sample[column]) for tier in ranked for column in tier}
        beats = _BEATS.get(role, lambda *_: False)
        beaten = {c for c in cells if any(beats(cells[o], cells[c]) for o in cells if o != c)}
        best = next(filter(None, ([c for c in tier if c not in beaten] for tier in ranked)), [])
        if len(best) > 1 and ask:
            raise InputError(
                f"{self.table.name}: any of {listed(best)} could be the {role} column. "
                f"{self._how_to_name(role)}"
            )
        if best:
            self.chosen[role] = best[0]

    def take_next(self, role: str) -> None:
        """Takes the first free column, in a table without a header."""
        if self.is_open(role) and self.free():
            self.chosen[role] = self.free()[0]

    def require(self, role: str, advice: str = "") -> None:
        if role in self.chosen:
            return
        table = self.table
        if len(table.columns) == 1 and table.line_word == "line":
            advice = f"If it has more than one, pass {self.layout.flag('separator')}."
        raise InputError(
            f"{table.name} has no {role} column that can be recognised. "
            f"Its columns are {listed(table.columns)}. {advice or self._how_to_name(role)}"
        )

    def note(self) -> str:
        taken = (f"{role} = {self._shown(column)}" for role, column in self.chosen.items())
        return f"Columns: {', '.join(each for each in taken if not each.startswith('where'))}."

    def unused_note(self) -> list[str]:
        unused = [c for c in self.free() if not c.isdigit() or len(_filled(self.table.sample[c]))]
        return [f"Not used: {listed(unused, 6)}."] if unused else []

    def _shown(self, column: str) -> str:
        return column if self.table.has_header else f"column {column}"

    def _how_to_name(self, role: str) -> str:
        if role in self.layout.columns():
            return f"Name the right one with {self.layout.flag(role)}."
        return f"Rename the right one to {role!r}."

    def find(self, given: str | int, flag: str) -> str:
        """The column that a user's name or position means."""
        columns, text = self.table.columns, str(given)
        alike = [column for column in columns if names.plain(column) == names.plain(text) != ""]
        if isinstance(given, str) and given in columns:
            column = given
        elif text in map(str, range(1, len(columns) + 1)):
            column = columns[int(text) - 1]
        elif len(alike) == 1 and not text.lstrip("-").isdigit():
            column = alike[0]
        else:
            choices = f"Its columns are {listed(columns)}."
            if not self.table.has_header:
                choices = f"It has no header, so give a position from 1 to {len(columns)}."
            raise InputError(
                f"{self.table.name} has no column {given!r} for {flag}."
                f"{suggestion(text, columns)} {choices}"
            )
        return column

    def _take_given(self, role: str, given: str | int) -> None:
        flag = self.layout.flag(role)
        column = self.find(given, flag)
        for other, taken in self.chosen.items():
            if taken == column and "title" not in (role, other):
                raise InputError(
                    f"{self.layout.flag(other)} and {flag} both name "
                    f"{self.table.describe(column)}. Give each a column of its own."
                )
        self.chosen[role] = column


def event_roles(table: Table, layout: Layout) -> Roles:
    roles = Roles(table, layout)
    if table.has_header:
        roles.guess("basket", ())  # never by name
        roles.guess("user", names.USER)
        roles.guess("item", names.ITEM)
        roles.guess("value", names.VALUE)
        roles.guess("time", names.TIME)
        roles.guess("event_type", names.EVENT_TYPE, ask=False)
        roles.guess("title", names.TITLE, ask=False)
        _guess_statuses(roles)
        _guess_type_by_cells(roles)
    else:
        _guess_by_position(roles)
    if "basket" not in roles.chosen:
        if table.has_header:
            roles.guess("order", names.ORDER, ask=False)
        roles.require("user", _without_users(roles))
    elif "order" in roles.chosen:
        raise InputError("The baskets are the orders. Leave --order out.")
    roles.require("item", _without_items(roles))
    if layout.value_kind is not None:
        roles.require("value")
    if roles.is_open("title") and names.plain(roles.chosen["item"]) in names.ITEM[-1]:
        roles.chosen["title"] = roles.chosen["item"]  # by which a catalogue may know it
    for number, condition in enumerate(map(Condition.parse, layout.where), 1):
        roles.chosen[f"where {number}"] = roles.find(condition.column, "--where")
    return roles


def catalog_roles(table: Table, layout: CatalogLayout) -> Roles:
    roles = Roles(table, layout)
    if table.has_header:
        roles.guess("item", names.CATALOG_ITEM)
        roles.guess("title", names.CATALOG_TITLE, ask=False)
    else:
        roles.take_next("item")
        text = table.sample.select(roles.free()).select(pl.col(pl.String))
        worded = [cells.name for cells in text if cells.str.contains(r"\pL").any()]
        if worded and roles.is_open("title"):
            roles.chosen["title"] = worded[0]
    roles.require("item")
    return roles


def label_roles(table: Table, layout: LabelsLayout) -> Roles:
    roles = Roles(table, layout)
    if table.has_header:
        for role, tiers in names.LABELS.items():
            roles.guess(role, tiers)
    elif any((cells != "").any() for cells in table.sample[:, 2:].cast(pl.String)):
        raise InputError(
            f"{table.name} has no header, so its third column could be a rank, a label or a less "
            "similar item. Add a first line such as item,similar_item,rank."
        )
    else:
        roles.take_next("item")
        roles.take_next("similar_item")
    roles.require("item")
    roles.require("similar_item")
    return roles


def _without_items(roles: Roles) -> str:
    """Advice for a log in which no column of items is recognised, and so may be a wide sheet."""
    cells = (_filled(roles.table.sample[column]) for column in roles.free())
    if "item" in roles.chosen or sum(map(looks_like_number, cells)) < 3:
        return ""
    return (
        "If each column is an item, unpivot the table into user, item and value. "
        "Otherwise name the column of items with --item."
    )


def _without_users(roles: Roles) -> str:
    """Advice for a log in which no column of users is recognised."""
    orders = [column for column in roles.free() if names.plain(column) in names.BASKET]
    if order := roles.chosen.get("order") or next(iter(orders), None):
        return f"Name one with --user, or group by order with --basket {order!r}."
    return "Name one with --user, or if this is a catalogue, give it with --catalog."


def _guess_type_by_cells(roles: Roles) -> None:
    for column in roles.free():
        if roles.is_open("event_type") and names.plain(column) in names.MAYBE_EVENT_TYPE:
            cells = _filled(roles.table.sample[column]).to_list()
            if are_types_of_event(cells):
                roles.chosen["event_type"] = column


def _guess_statuses(roles: Roles) -> None:
    """Takes every column that may mark a line as cancelled: as "status", "status 2" and so on."""
    usual = names.STATUS | names.CANCELLED | names.CANCELLED_AT
    found = [
        column
        for column in roles.free()
        if roles.is_open("status")
        and names.plain(column) in usual
        and not are_loans(_filled(roles.table.sample[column]).to_list())
    ]
    roles.chosen |= {f"status {n}".removesuffix(" 1"): c for n, c in enumerate(found, 1)}


def _guess_by_position(roles: Roles) -> None:
    """User, item, and then a value and a time, which their cells tell apart."""
    table = roles.table
    cells = {name: _filled(table.sample[name]) for name in table.columns}
    for role in ("user", "item"):
        if roles.is_open(role) and not (role == "user" and "basket" in roles.chosen):
            roles.take_next(role)
            is_wide = sum(len(cells[name]) > 0 for name in cells if name.isdigit()) > 4
            if is_wide or (role in roles.chosen and _is_no_id(cells[roles.chosen[role]])):
                raise InputError(
                    f"{table.name} has no header, and does not look like user, item, value, "
                    "time. Give positions from 1, such as --user 2 --item 3, or if each line "
                    "is one basket, pass --basket line."
                )
    rest = [name for name in roles.free() if name.isdigit()]
    times = [name for name in rest if looks_like_time(cells[name])]
    numbers = [name for name in rest if name not in times and looks_like_number(cells[name])]
    if times and roles.is_open("time"):
        roles.chosen["time"] = times[0]
    for role, tiers in ("time", names.TIME), ("event_type", names.EVENT_TYPE):
        roles.guess(role, tiers, ask=False)  # a partition's folder names its column
    if numbers and roles.is_open("value"):
        if numbers[0] != "3" or cells["3"].str.contains(r"^\d+[.,](\d[1-9]|[1-46-9]0)$").any():
            raise InputError(
                f"{table.name} has no header, and column {numbers[0]} could be a rating, a "
                f"quantity or a price. Pass --value {numbers[0]} or --value none."
            )
        roles.chosen["value"] = "3"
    if roles.is_open("time") and "4" in roles.free() and cells["4"].str.contains(r"^\d").any():
        raise InputError(
            f"{table.name} has no header, and column 4 may or may not be a time. "
            "Pass --time 4 or --time none."
        )


def _is_no_id(cells: pl.Series) -> bool:
    return (
        len(cells) > 0 and cells.str.contains(r"^\d{4}-\d\d-\d\d($|[ T])|^\d\d?/\d\d?/\d\d").all()
    )


def _filled(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(dtype=pl.String)
    text = cells.cast(pl.String)
    return text.filter(text != "")


def _is_better_id(cells: pl.Series, other: pl.Series) -> bool:
    """Whether `other` is mostly empty, or only numbers the rows, where `cells` are true ids."""
    if 2 * len(other) < len(cells) and cells.n_unique() > max(other.n_unique(), 2):
        return True
    numbers = other.cast(pl.Int64, strict=False).drop_nulls()
    is_serial = len(numbers) >= 10 and all(a + 1 == b for a, b in pairwise(numbers))
    return is_serial and 2 < cells.n_unique() < len(cells) >= len(other)


def _is_better_time(cells: pl.Series, other: pl.Series) -> bool:
    """A date with the time of day beats a date, which beats anything else."""

    def detail(text: pl.Series) -> int:
        is_time = len(text) > 0 and looks_like_time(text)
        return is_time + (is_time and text.str.contains(r"\d:\d\d|^\d{9}").any())

    return 2 * len(cells) > len(other) and detail(cells) > detail(other)


def _is_better_value(cells: pl.Series, other: pl.Series) -> bool:
    return len(cells) > 0 and looks_like_number(cells) and not len(other)


# For each role, whether one column's filled cells rule out another's.
_BEATS: dict[str, Callable[[pl.Series, pl.Series], bool]] = {
    "user": _is_better_id,
    "item": _is_better_id,
    "time": _is_better_time,
    "value": _is_better_value,
}
