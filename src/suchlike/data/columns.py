"""Decides which column plays which role."""

import polars as pl

from suchlike.core.errors import InputError, suggestion
from suchlike.data import names
from suchlike.data.cells import looks_like_number
from suchlike.data.conditions import Condition
from suchlike.data.feedback import are_loans
from suchlike.data.layout import FileLayout, Layout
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
        """Takes the column with the surest name. Of several, it asks, or takes the first."""
        for tier in tiers:
            found = [column for column in self.free() if names.plain(column) in tier]
            if found and self.is_open(role):
                if len(found) > 1 and ask:
                    raise InputError(
                        f"{self.table.name}: any of {listed(found)} could be the {role} column. "
                        f"{self._how_to_name(role)}"
                    )
                self.chosen[role] = found[0]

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
        roles.guess("user", names.USER)
        roles.guess("item", names.ITEM)
        roles.guess("value", names.VALUE)
        roles.guess("time", names.TIME)
        roles.guess("event_type", names.EVENT_TYPE, ask=False)
        roles.guess("title", names.TITLE, ask=False)
    else:
        _guess_by_position(roles)
    if table.has_header:
        _guess_statuses(roles)
    if "basket" not in roles.chosen:
        orders = [column for column in roles.free() if names.plain(column) in names.BASKET]
        advice = [f"Name one with --user, or group by order with --basket {c!r}." for c in orders]
        advice.append("Name one with --user, or if this is a catalogue, give it with --catalog.")
        roles.require("user", advice[0])
        if table.has_header:
            roles.guess("order", names.ORDER, ask=False)
    elif "order" in roles.chosen:
        raise InputError("The baskets are the orders. Leave --order out.")
    roles.require("item")
    if layout.value_kind is not None:
        roles.require("value")
    for number, condition in enumerate(map(Condition.parse, layout.where), 1):
        roles.chosen[f"where {number}"] = roles.find(condition.column, "--where")
    return roles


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
            is_wide = sum(len(column) > 0 for column in cells.values()) > 4
            if is_wide or (role in roles.chosen and _is_no_id(cells[roles.chosen[role]])):
                raise InputError(
                    f"{table.name} has no header, and does not look like user, item, value, "
                    "time. Give positions from 1, such as --user 2 --item 3."
                )
    times = [name for name in roles.free() if looks_like_time(cells[name])]
    numbers = [
        name for name in roles.free() if name not in times and looks_like_number(cells[name])
    ]
    if times and roles.is_open("time"):
        roles.chosen["time"] = times[0]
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
