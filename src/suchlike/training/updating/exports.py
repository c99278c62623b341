"""Merges an export into a model's events, so that nothing that both hold counts twice."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.data import DAY, Events, Layout, Source
from suchlike.data.buffer import gather
from suchlike.data.dataset import named_by, without_unused
from suchlike.data.events import COLUMNS, GUEST, MARKS
from suchlike.data.formats.baskets import BY_LINE
from suchlike.data.reading.event_log import read_tables
from suchlike.data.reading.names import SESSION, plain
from suchlike.data.reading.sources import open_tables
from suchlike.data.reading.table import counted
from suchlike.training.updating.spelling import spelt_like
from suchlike.training.updating.stacking import OPTIONAL, stacked

_QUARTER_HOUR, _WIDEST_OFFSET = DAY // 96, DAY * 14 // 24  # of time zones
_SHOWN_BY = {"cancelled": {"status", "refunded"}, "refund": {"price"}}
_START_OVER = "Export them as before, or run `suchlike fit` on the whole log."


def read_export(source: Source, old: Events, **overrides: Any) -> Events:
    """Events to merge, read as the old ones were."""
    layout = Layout.of(**overrides)
    if layout.basket is None and old.reading.get("columns", {}).get("basket") == BY_LINE:
        layout = replace(layout, basket=BY_LINE)  # a short export may not look like baskets
    return read_tables(open_tables(source, layout), layout, old if len(old) else None)


def merge_events(old: Events, new: Events) -> Events:
    """The old rows, then the new ones that they lack. The notes are those on the export.

    A row that one export has m times and the other n times counts max(m, n) times. An order
    that comes again replaces its old lines.
    """
    if not len(old):
        return new
    _check_alike(old, new)
    new = spelt_like(old, new)
    both = stacked(old, new).with_owners()
    names = [name for name in COLUMNS if getattr(both, name) is not None and name != "origin"]
    columns = new.reading.get("columns", {})
    for mark, roles in _SHOWN_BY.items():
        if not columns.keys() & roles:  # then the export says nothing of it
            names = [name for name in names if name != mark]
    incoming = _frame(both, names, np.arange(len(old), len(both)))
    known = _frame(both, names, _near(both, len(old)))

    stale, fresh = _unmatched(known, incoming, names)
    if "order" in names:  # which only some exports may name
        others, has_none = [name for name in names if name != "order"], pl.col("order") == GUEST
        stale, fresh = _unmatched(stale, fresh, others, has_none, True)
        stale, fresh = _unmatched(stale, fresh, others, True, has_none)
    are_sessions = plain(columns.get("basket") or columns.get("order", "")) in SESSION
    replaced = _replaced(both, known, incoming, stale, fresh, are_sessions)
    _refuse_rewritten(both, len(old), stale.join(replaced, on="row", how="anti"), fresh, names)

    keep = np.arange(len(both)) < len(old)
    keep[fresh["row"].to_numpy()], keep[replaced["row"].to_numpy()] = True, False
    note = f"{len(fresh):,} of its {counted(len(new), 'row')} are new."
    if len(replaced):
        note += f" It restates orders, and so replaces {counted(len(replaced), 'earlier row')}."
    merged = _compacted(both, keep)
    if len(replaced) or "order" in names or any(getattr(both, mark) is not None for mark in MARKS):
        merged = without_unused(merged)
    return replace(merged, reading=new.reading, notes=(*new.notes, note))


def _check_alike(old: Events, new: Events) -> None:
    for name in COLUMNS:
        had, has = (getattr(events, name) is not None for events in (old, new))
        flag = "--event-type" if name == "type" else f"--{name}"
        if had and not has and name not in OPTIONAL:
            raise InputError(
                f"The model's events have a {name}, and the new ones none. Name it with {flag}."
            )
        if has and not had and name not in OPTIONAL:
            raise InputError(
                f"The new events have a {name}, and the model's none. Pass {flag} none."
            )
    if old.kind != new.kind:
        raise InputError(
            f"The model's values are of another kind. If these are alike, pass "
            f"--value-kind {old.kind}."
        )


def _compacted(events: Events, keep: NDArray[np.bool_]) -> Events:
    """Like `take`, but in place: the many rows before the first that goes are not moved."""
    first, count = len(keep) if keep.all() else int(keep.argmin()), np.count_nonzero(keep)
    columns: dict[str, Any] = {}
    for name in COLUMNS:
        if (column := getattr(events, name)) is not None:
            column[first:count] = column[first:][keep[first:]]
            columns[name] = column[:count]
    return replace(events, **columns)


def _frame(events: Events, names: list[str], rows: NDArray[np.int64]) -> pl.DataFrame:
    return pl.DataFrame({"row": rows} | {name: getattr(events, name)[rows] for name in names})


def _near(both: Events, start: int) -> NDArray[np.int64]:
    """The old rows that the export, from `start` on, may repeat. All would take much memory."""
    near = gather(named_by(both.user[start:], len(both.users)), both.user[:start])
    if (time := both.time) is not None:
        near &= time[:start] > time[start:].min() - DAY
        if not near.any():  # then its users may all have other ids
            near = _is_in(time[:start], time[start:])
    if (order := both.order_of_events()) is not None:
        is_named = named_by(order[start:], int(order.max()) + 1)
        is_named[GUEST] = False
        near |= gather(is_named, order[:start])
    return np.flatnonzero(near)


def _is_in(many: NDArray[Any], few: NDArray[Any]) -> NDArray[np.bool_]:
    """`np.isin`, which would sort them all."""
    return pl.Series(many).is_in(pl.Series(few).implode()).to_numpy(writable=True)


def _paired(first: pl.DataFrame, second: pl.DataFrame, on: list[str]) -> pl.DataFrame:
    """Joins rows one to one. The second's other columns end in `_new`."""
    repeat = pl.int_range(pl.len()).over(on).alias("repeat")
    first = _sharing(first, second, on).with_columns(repeat)
    second = _sharing(second, first, on).with_columns(repeat)
    return first.join(second, on=[*on, "repeat"], suffix="_new")


def _sharing(rows: pl.DataFrame, others: pl.DataFrame, on: list[str]) -> pl.DataFrame:
    return rows.join(others, on=on, how="semi", maintain_order="left")


def _unmatched(
    old: pl.DataFrame,
    new: pl.DataFrame,
    on: list[str],
    of_old: pl.Expr | bool = True,
    of_new: pl.Expr | bool = True,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each frame without the rows that pair up, among those that meet its condition."""
    pairs = _paired(old.filter(of_old), new.filter(of_new), on)
    return (
        old.filter(~pl.col("row").is_in(pairs["row"].implode())),
        new.filter(~pl.col("row").is_in(pairs["row_new"].implode())),
    )


def _replaced(
    both: Events,
    known: pl.DataFrame,
    incoming: pl.DataFrame,
    stale: pl.DataFrame,
    fresh: pl.DataFrame,
    are_sessions: bool,
) -> pl.DataFrame:
    """The `row` of each stale line whose order, or else whose very event, the export restates."""
    is_quantity = both.kind == "quantity"
    # A refund may carry its order's id, and does not restate that order.
    signs = [*[pl.col("value") < 0] * is_quantity, *[pl.col("refund")] * ("refund" in known)]
    is_return = pl.any_horizontal(False, *signs).alias("return")
    known, incoming, stale, fresh = (
        frame.rename({"basket": "order"}, strict=False).with_columns(is_return)
        for frame in (known, incoming, stale, fresh)
    )
    who = ["user", "return", *["type"] * (both.type is not None)]
    found = [stale.clear()]
    if "order" in stale.columns and not are_sessions:
        order = [*who, "order"]
        line, lines = [*order, "item"], stale.filter(pl.col("order") != GUEST)
        # A cart may go on where an export ends, so only the same event shows that it came again.
        if both.time is not None and (both.type is not None or not is_quantity):
            line.append("time")
            lines = lines.filter(pl.col("time").is_between(*_ends(incoming["time"])))
        again = known.join(incoming, on=line, how="semi")
        lines = lines.join(again, on=order, how="semi")
        # An export that begins in the middle of an order does not drop the lines before that.
        opening = again.join(incoming.head(1), on=line, how="semi")["row"].min()
        if opening is not None and incoming["order"].n_unique() > 1:
            is_cut = (pl.col("order") == incoming["order"][0]) & (pl.col("row") < opening)
            lines = lines.filter(~is_cut | (pl.col("row").filter(is_cut).min() == 0))
        found.append(lines)
    if both.time is not None:
        pairs = _paired(stale, fresh, [*who, "item", "time"])
        if "order" in stale.columns:
            orders = pl.col("order"), pl.col("order_new")
            pairs = pairs.filter((orders[0] == orders[1]) | (pl.min_horizontal(orders) == GUEST))
        found.append(pairs)
    return pl.concat(frame.select("row") for frame in found).unique()


def _refuse_rewritten(
    both: Events, start: int, stale: pl.DataFrame, fresh: pl.DataFrame, names: list[str]
) -> None:
    """Raises if the new rows are old ones with other ids or times, and shows both forms."""
    if stale.is_empty() or fresh.is_empty():
        return
    order = "basket" if "basket" in names else "order"
    moment = "time" if "time" in names else order  # which tells rows apart without the other ids
    for noun in ("user", "item", order) if moment in names else ():
        if noun not in names or noun == moment:
            continue
        pairs = _paired(stale, fresh, [name for name in names if name != noun])
        moments = pairs[moment].unique()
        if len(moments) < (2 if noun == order else 3):
            continue
        old = getattr(both, moment)[:start]
        old = old[_is_in(old, fresh[moment].to_numpy())]
        then = np.count_nonzero(np.isin(old, moments.to_numpy()))
        now = np.count_nonzero(np.isin(fresh[moment].to_numpy(), old))
        if len(pairs) >= 0.95 * max(then, now):
            before, after = _ids(both, noun, pairs[noun][0], pairs[f"{noun}_new"][0])
            raise InputError(
                f"{counted(len(pairs), 'row')} of the export repeat the model's under other "
                f"{noun} ids, such as {after!r} in the export and {before!r} in the model, so "
                f"they would count twice. {_START_OVER}"
            )
    if both.time is not None:
        _refuse_moved_times(both.time[:start], stale, fresh, [n for n in names if n != "time"])


def _refuse_moved_times(
    old: NDArray[np.int64], stale: pl.DataFrame, fresh: pl.DataFrame, others: list[str]
) -> None:
    """Another time zone moves times by quarters of an hour, and rounding by less than a day."""
    time, was, end = pl.col("time"), pl.col("was"), int(old.max())
    fresh = fresh.filter(time <= end + _WIDEST_OFFSET)
    stale = _sharing(stale, fresh, others)
    pairs = (
        _sharing(fresh, stale, others)
        .sort("time")
        .join_asof(
            stale.with_columns(was=time).sort("time"),
            on="time",
            by=others,
            strategy="nearest",
            tolerance=DAY - 1,
            check_sortedness=False,
        )
    )
    is_offset = ((time - was) % _QUARTER_HOUR == 0) & ((time - was).abs() <= _WIDEST_OFFSET)
    moved = pairs.filter(was.is_not_null(), (time <= end) | is_offset)
    if (count := moved["row_right"].n_unique()) < min(3, max(len(old), 2)):
        return
    first, last = _ends(moved["was"])
    then = np.count_nonzero((first <= old) & (old <= last))
    now = fresh["time"].le(max(end, _ends(moved["time"])[1])).sum()
    if 2 * count > then and 2 * len(moved) > now:
        before, after = moved.select(pl.col("was", "time").cast(pl.Datetime("us"))).row(0)
        raise InputError(
            f"{counted(len(moved), 'row')} of the export repeat the model's at other times, such "
            f"as {after} in the export and {before} in the model (UTC), so they would count "
            f"twice. Has the time zone or the precision changed? {_START_OVER}"
        )


def _ends(times: pl.Series) -> tuple[int, int]:
    return int(times.to_numpy().min()), int(times.to_numpy().max())


def _ids(events: Events, noun: str, *numbers: int) -> list[str]:
    return ["" if number == GUEST else getattr(events, f"{noun}s")[number] for number in numbers]
