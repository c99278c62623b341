"""Decides which column plays which role, in a log, a catalogue or a file of labels.

A role goes to the first of these that there is:

1. the column that the user names;
2. one that the table's platform declares (platforms/registry.py);
3. one with a usual name (names.py);
4. without a header, one in the usual position.

Where 2 or 3 offer several columns, their cells rule out those that another clearly beats.
"""

import re
from collections.abc import Mapping

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data.conditions import Condition
from suchlike.data.events import Kind
from suchlike.data.matrices.feedback import are_loans, are_statuses, are_types_of_event, no_sales
from suchlike.data.parsing.cells import are_negative, looks_like_number
from suchlike.data.parsing.times import looks_like_time
from suchlike.data.reading import names
from suchlike.data.reading.layout import CatalogLayout, LabelsLayout, Layout
from suchlike.data.reading.roles import Roles
from suchlike.data.reading.table import Table

_FEW_ROWS = 20  # fewer may well be a quiet day's refunds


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
        reads_statuses = roles.is_open("status")
        _guess_statuses(roles)
        _guess_type_by_cells(roles)
        _guess_verdicts(roles)
        if reads_statuses:
            _guess_refunds(roles, layout)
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
    cells = (roles.cells(column) for column in roles.free())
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
    columns = [column for column in roles.free() if names.plain(column) in names.MAYBE_EVENT_TYPE]
    if roles.layout.columns()["value"] is None and "value" in roles.chosen:
        columns.append(roles.chosen["value"])  # a rating may be "like" or "dislike"
    for column in columns:
        if roles.is_open("event_type") and are_types_of_event(roles.cells(column).to_list()):
            roles.chosen["event_type"] = column
            if roles.chosen.get("value") == column:
                del roles.chosen["value"]


def _guess_verdicts(roles: Roles) -> None:
    """A yes or a no on every row is a rating, in a log that tells nothing else of its events."""
    for column in roles.free():
        if names.plain(column) in names.VERDICT and "event_type" not in roles.chosen:
            answers = roles.cells(column).str.count_matches(r"(?i)^(-?1|0|true|false|yes|no)$")
            if roles.is_open("value") and answers.sum() == len(roles.table.sample):
                roles.chosen["value"] = column


def _guess_statuses(roles: Roles) -> None:
    """Takes every column that may mark a line as cancelled: as "status", "status 2" and so on."""
    found = [c for c in roles.free() if roles.is_open("status") and _is_status(roles, c)]
    roles.chosen |= {f"status {n}".removesuffix(" 1"): c for n, c in enumerate(found, 1)}


def _guess_refunds(roles: Roles, layout: Layout) -> None:
    """In a log of sales, the columns that show a refund where no type or status does."""
    value = roles.chosen.get("value", "")
    if kind_of_values(roles.chosen, layout) == "rating" or are_loans(roles.table.columns):
        return
    if not re.search("(?i)refund|return|net", value):  # else they are taken off already
        roles.guess("refunded", (names.REFUNDED_QUANTITY,), ask=False)
    roles.guess("price", names.PRICE, ask=False)
    if "price" in roles.chosen:  # A bank's statement has every purchase as negative.
        cells = roles.cells(roles.chosen["price"])
        if 2 * are_negative(cells).sum() > len(cells) >= _FEW_ROWS:
            del roles.chosen["price"]


def kind_of_values(columns: Mapping[str, str], layout: Layout) -> Kind:
    if "value" not in columns:
        return "presence"
    is_quantity = names.plain(columns["value"]) in names.QUANTITY
    return layout.value_kind or ("quantity" if is_quantity else "rating")


def _is_status(roles: Roles, column: str) -> bool:
    name, table = names.plain(column), roles.table
    if name not in names.STATUS | names.CANCELLED | names.CANCELLED_AT:
        return False
    cells = roles.cells(column)
    if name.startswith("return"):  # A lender gets most things back, and a shop few.
        is_usual = 2 * no_sales(column, cells).sum() > len(table.sample)
        return not (is_usual or are_loans(table.columns))
    return are_statuses(cells.to_list()) if name == "state" else not are_loans(cells.to_list())


def _guess_by_position(roles: Roles) -> None:
    """User, item, and then a value and a time, which their cells tell apart."""
    table = roles.table
    cells = {name: roles.cells(name) for name in table.columns}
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
