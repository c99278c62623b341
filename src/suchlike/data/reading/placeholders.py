"""Finds the ids that stand for "no user" or "no order"."""

import string
from collections.abc import Collection
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data.events import GUEST, Events

_WORDS = (
    *("n/a", "#n/a", "<na>", "null", "<null>", "(null)", "none", "(none)", "undefined", "unknown"),
    *("guest", "anonymous", "(not set)", "not set", "no customer", "walk-in", "missing", "(blank)"),
    *map(
        "".join,
        product(
            ("guest", "anonymous", "unknown", "walk-in", "walk in", "deleted"),
            " _-",
            ("user", "customer", "checkout"),
        ),
    ),
)
# Nan, Na and Nil are people's names.
PLACEHOLDERS = [
    *{spelling for word in _WORDS for spelling in (word, word.upper(), word.title())},
    *(word.capitalize() for word in _WORDS),
    *map(string.capwords, _WORDS),
    *("NA", "na", "NaN", "nan", "NAN", "nil", "anon", "AnonymousUser", "\\N", "-", "--", "?", ""),
]
_ZERO = r"^(0[0-]*|-1)(\.0+)?$"


def is_placeholder(ids: pl.Expr, zeros: Collection[str] = ()) -> pl.Expr:
    """Whether each id stands for "none". `zeros` are the numbers that do in this log."""
    return ids.str.strip_chars().is_in([*PLACEHOLDERS, *zeros])


def telling_users(events: Events) -> pl.DataFrame:
    """`user` and `rows` of those whom `placeholder_zeros` looks at. Shards' frames stack."""
    rows = np.zeros(len(events.users) + 1, np.int64)
    np.add.at(rows, events.user, 1)
    user, is_zero = pl.col("user"), pl.col("user").str.contains(_ZERO)
    is_busiest = pl.int_range(pl.len()) == pl.when(~is_zero).then("rows").arg_max()
    frame = pl.DataFrame({"user": events.users, "rows": rows[:-1]})
    return frame.filter(is_zero | is_busiest | user.is_in(["1", "1.0"]))


def placeholder_zeros(telling: pl.DataFrame, events: int, users: int) -> list[str]:
    """Those of 0 and -1 that hold too much of the log to be a customer."""
    is_zero = telling["user"].str.contains(_ZERO)
    zeros, others = telling.filter(is_zero), telling.filter(~is_zero)
    if others.is_empty():
        return []
    # Where ids count from 0, that user must stand out from the busiest, and not only the average.
    usual = (events - zeros["rows"].sum()) / (users - len(zeros))
    counts_from_0 = others["user"].is_in(["1", "1.0"]).any()
    least = max(3 * max(others["rows"]), 7) if counts_from_0 else 3 * usual
    return zeros.filter(pl.col("rows") > max(least, 0.02 * events))["user"].to_list()


def guess_zeros(events: Events) -> list[str]:
    """`placeholder_zeros` of a whole log. Most logs need no count of every user's rows."""
    first = events.users.head(int(events.users.search_sorted("1")))  # "-" and "0" sort before it
    zeros = first.str.contains(_ZERO).arg_true()
    if not any(np.count_nonzero(events.user == zero) > 0.02 * len(events) for zero in zeros):
        return []
    return placeholder_zeros(telling_users(events), len(events), len(events.users))


def without_placeholders(events: Events, zeros: Collection[str]) -> tuple[Events, list[str]]:
    """The events with no user or order where a placeholder stood, and the users' placeholders."""
    users, user, found = _without(events.users, events.user, zeros)
    events = replace(events, users=users, user=user)
    if events.orders is not None and events.order is not None:
        orders, order, _ = _without(events.orders, events.order, ())
        events = replace(events, orders=orders, order=order)
    return events, found


def _without(
    ids: pl.Series, numbers: NDArray[np.int32], zeros: Collection[str]
) -> tuple[pl.Series, NDArray[np.int32], list[str]]:
    is_none = ids.to_frame("id").lazy().select(is_placeholder(pl.col("id"), zeros)).collect()["id"]
    if not is_none.any():
        return ids, numbers, []
    kept = ~is_none.to_numpy()
    renumbered = np.append(np.where(kept, kept.cumsum() - 1, GUEST), GUEST).astype(np.int32)
    return ids.filter(kept), renumbered[numbers], ids.filter(is_none).to_list()
