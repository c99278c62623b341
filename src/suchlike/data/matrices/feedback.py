"""Finds the events that are no evidence of liking, and the earlier ones that they undo."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.data.buffer import gather
from suchlike.data.events import GUEST, Events
from suchlike.data.matrices.merging import Pairs, cancel_returns
from suchlike.data.reading import names


class Effect(IntEnum):
    """What an event says about its item. From IGNORED on, the event itself never counts."""

    LIKE = 0  # a purchase, a like, a good rating, or any type that is not recognised
    BROWSE = 1  # interest, which neither makes up for a dislike nor can be refunded
    IGNORED = 2
    DISLIKE = 3
    LOW_RATING = 4
    REFUND = 5
    CANCELLED = 6


# Patterns over a name's words, in lower case and joined by spaces. The first that fits decides.
_EFFECTS = {
    Effect.IGNORED: r"(remove|delete)d?(from)?(cart|basket|bag|wish ?list)?|uncart|skip(ped)?"
    r"|(cart|basket)remove|fail(ed|ure)?|declined|(refund|return)s? (policy|rejected|denied)",
    Effect.DISLIKE: r"dislike[ds]?|thumbs? ?down|down ?voted?|vote down|not? ?interest(ed)?|hide"
    r"|hidden|hated?|block(ed)?|dismiss(ed)?|un(like|favou?rite)d?|unfollow(ed)?|^down|^negative"
    r"|(not?|do ?n ?o?t|dis) ?liked?",
    Effect.REFUND: r"refund(ed|s)?|return(ed|s)?(?! visit)|cancel(l?ed|l?ation)?|charge ?back"
    r"|void(ed)?|reversal|credit ?(note|memo)|rma|retoure?|storno|devoluci[oó]n|remboursement",
    Effect.BROWSE: r"(page|detail)?view(ed|s)?|pv|click(ed|s)?|impression|detail"
    r"|visit(ed)?|browse|search(ed)?|select(ed)?|(addto)?(cart|basket|bag|wish ?list)"
    r"|(begin|start|initiate)\w* checkout|checkout started|(shipping|payment) info",
}
_NO_SALE = (
    r"cancel(l?ed|l?ation)?|refund(ed)?|return(ed)?|fail(ed|ure)?|void(ed)?|declined|denied"
    r"|rejected|expired|abandoned|charge ?back|charged back|reversed|fraud(ulent)?|trash(ed)?"
    r"|deleted|draft|disliked|unavailable|storniert|annul[ée]e?|cancelad[oa]|rembours[ée]e?|reembolsad[oa]"
    r"|erstattet|retourniert|geannuleerd|annullat[oa]|rimborsat[oa]"
)
_LIKES = r"purchase|buy|bought|sale|order|invoice|liked?|love|(thumbs? ?)?up|upvote|positive"
_LOANS = r"borrow(e[dr])?|loan(ed)?|lend|lent|rent(al|ed)?|overdue|renew|checked out|check ?in"
# What takes such a word back. "Cancelled, not paid" is still no sale.
_TAKEN_BACK = (
    rf"(partial(ly)?|partly|not?|non|never)( yet| been| payment)? ?({_NO_SALE})"
    rf"|({_NO_SALE}) (partial(ly)?|partly|in part)"
    r"|(refund|return|cancel\w*) (denied|rejected|failed)"
)
# Words that are run together with those above. Types are stored without their capitals.
_JOINED = "order|item|product|purchase|payment|wishlist|content|requested|issued|fully|partial(ly)?"
_YES = r"(?i)^\s*(1(\.0)?|t|true|y|yes|x|returned|refunded)\s*$"


def effect_of_type(name: str) -> Effect:
    return next((each for each, words in _EFFECTS.items() if _has(name, words)), Effect.LIKE)


def is_no_sale(status: str) -> bool:
    """Whether a line with this status was cancelled, refunded or never paid for."""
    words = _words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", status))
    return _has(re.sub(rf"\b({_TAKEN_BACK})\b", "", words), _NO_SALE)


def no_sales(column: str, cells: pl.Series) -> pl.Series:
    """Whether each row is no sale, by the text of a column of statuses, of flags or of dates."""
    if (name := names.plain(column)) in names.CANCELLED_AT:
        marked = cells.str.contains("[1-9]")
    elif name in names.CANCELLED:
        marked = cells.str.contains(_YES)
    else:
        marked = cells.is_in([*filter(is_no_sale, cells.unique().drop_nulls())])
    return marked.fill_null(False)


def are_statuses(cells: list[str]) -> bool:
    """Whether these are the states of orders, and not those of addresses."""
    return any(is_no_sale(cell) or _has(cell, "paid|completed?|processing") for cell in set(cells))


def are_types_of_event(cells: list[str]) -> bool:
    """Whether nearly all of these cells are usual types, unlike a product's types."""
    usual = {name for name in set(cells) if effect_of_type(name) or _has(name, _LIKES)}
    return sum(cell in usual for cell in cells) > 0.8 * len(cells)


def are_loans(texts: Iterable[str]) -> bool:
    """Whether these types, statuses or columns are a lender's, who gets back what is liked."""
    return any(_has(text, _LOANS) for text in set(texts))


def _has(name: str, pattern: str) -> bool:
    return re.search(rf"\b({pattern})\b", _words(name)) is not None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(_JOINED, r" \g<0> ", name.casefold())))


def effects_of_types(events: Events, weights: Mapping[str, float] | None) -> dict[str, Effect]:
    """A weight above 0 is the user's word that a type counts, whatever its name."""
    given = {name.strip().casefold(): weight for name, weight in (weights or {}).items()}
    types = [] if events.types is None else events.types.to_list()
    effects, lends = {}, are_loans(types)
    for name in types:
        effect, weight = effect_of_type(name), given.get(name.casefold())
        if lends and _has(name, "return(ed)?"):
            effect = Effect.IGNORED
        if weight and effect >= Effect.IGNORED:
            effect = Effect.LIKE
        effects[name] = Effect.BROWSE if weight == 0 and effect == Effect.LIKE else effect
    return effects


class Judgement(NamedTuple):
    keep: NDArray[np.bool_]  # whether each event counts
    negative: NDArray[np.bool_]  # whether each is a dislike, a low rating, a refund or cancelled
    value: NDArray[np.float32] | None  # quantities are less what was refunded
    tally: Counter[str]  # of the events that do not count, by the name of their effect or "undone"
    pairs: Pairs | None  # of every event's person and item, if they had to be sorted


def judge(
    events: Events,
    weights: Mapping[str, float] | None,
    lowest_liked: float | None,
    zero_is_unrated: bool,
    threads: int,
) -> Judgement | None:
    """None if every event counts.

    A dislike or a low rating undoes all of a person's events of the item, unless a like or a
    purchase follows. A refund undoes the purchase; if none is left, the views go with it.
    """
    effect = _effects(events, weights, lowest_liked, zero_is_unrated)
    if effect is None or (keep := effect < Effect.IGNORED).all():
        return None
    found = np.array([np.count_nonzero(effect == each.value) for each in Effect])
    found[: Effect.IGNORED] = 0
    tally = Counter({Effect(at).name: int(found[at]) for at in np.flatnonzero(found).tolist()})
    value, pairs = events.value, None
    if found[Effect.DISLIKE :].any():
        person = events.people()
        pairs = events.pairs(person, max(int(person.max()) + 1, len(events.users)), threads)
    if pairs is not None and len(rows := _repeats(pairs, effect)):
        some = events.take(rows)
        keep[rows], left = _undo(some, effect[rows])
        if value is not None and events.kind == "quantity":
            value = value.copy()
            value[rows] = left
    tally["undone"] = len(keep) - int(np.count_nonzero(keep)) - tally.total()
    return Judgement(keep, effect >= Effect.DISLIKE, value, tally, pairs)


def _effects(
    events: Events,
    weights: Mapping[str, float] | None,
    lowest_liked: float | None,
    zero_is_unrated: bool,
) -> NDArray[np.int8] | None:
    of_types = np.array([*effects_of_types(events, weights).values()], np.int8)
    quantity = events.value if events.kind == "quantity" else None
    # Without types, merging alone takes returns off purchases.
    has_returns = len(of_types) and quantity is not None and quantity.min(initial=0) < 0
    has_marks = events.cancelled is not None or events.refund is not None
    has_negatives = has_marks or of_types.max(initial=0) >= Effect.IGNORED
    if not (has_returns or has_negatives or lowest_liked is not None):
        return None
    effect = (
        np.zeros(len(events), np.int8) if events.type is None else gather(of_types, events.type)
    )
    if lowest_liked is not None and (rating := events.value) is not None:
        rated = effect == Effect.LIKE
        is_low = rating < lowest_liked
        if zero_is_unrated:  # and so is the -1 that some sites give on a scale from 1
            unrated = rating <= 0 if lowest_liked > 0 else rating == 0
            np.putmask(effect, rated & unrated, Effect.BROWSE)
            is_low &= ~unrated
        np.putmask(effect, rated & is_low, Effect.LOW_RATING)
    if quantity is not None:
        np.putmask(effect, (quantity < 0) & (effect == Effect.LIKE), Effect.REFUND)
    if events.refund is not None:
        np.putmask(effect, events.refund & (effect == Effect.LIKE), Effect.REFUND)
    if events.cancelled is not None:
        np.putmask(effect, events.cancelled & (effect <= Effect.BROWSE), Effect.CANCELLED)
    return effect


def _repeats(pairs: Pairs, effect: NDArray[np.int8]) -> Integers:
    """The rows of each pair of a person and an item that has several events, some negative."""
    _, rows, starts = pairs.repeated()
    if not len(rows):
        return rows
    is_touched = np.maximum.reduceat(effect[rows], starts) >= Effect.DISLIKE
    return rows[is_touched.repeat(np.diff(starts, append=len(rows)))]


def _undo(
    events: Events, effect: NDArray[np.int8]
) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
    """Which of these events count, and the quantity left of each. They lie pair by pair."""
    person, at = events.people(), np.arange(len(events))
    pair = ((np.diff(person, prepend=-1) != 0) | (np.diff(events.item, prepend=-1) != 0)).cumsum()
    rank = at if events.time is None else np.lexsort((events.time, pair)).argsort()

    def last(is_such: NDArray[np.bool_], group: Integers = pair) -> Integers:
        """For each event, the rank of the latest such event in its group, or -1."""
        latest = np.full(group.max() + 1, -1)
        np.maximum.at(latest, group[is_such], rank[is_such])
        return latest[group]

    keep = (effect < Effect.IGNORED) & (
        rank > last((effect == Effect.DISLIKE) | (effect == Effect.LOW_RATING))
    )
    groups = [pair]
    if (order := events.order_of_events()) is not None:
        line = np.unique(
            (pair << 32) + np.where(order == GUEST, -1 - at, order), return_inverse=True
        )[1]
        keep &= rank > last(effect == Effect.CANCELLED, line)  # the same line, exported again
        groups.insert(0, line)

    left = np.ones(len(events), np.float32)
    if events.kind == "quantity" and events.value is not None:
        left = events.value.copy()
    is_sale = keep & (effect == Effect.LIKE)
    if (is_refund := effect == Effect.REFUND).any():
        rows = np.flatnonzero(is_sale | is_refund)
        amounts = np.where(is_refund, -np.abs(np.where(left == 0, 1, left)), left)[rows]
        lines = CSR.from_sizes(np.ones(len(rows), np.int64), np.zeros_like(rows), amounts, 1)
        for group in groups:  # a refund looks in its own order first
            times = None if events.time is None else events.time[rows]
            lines = cancel_returns(lines, group[rows], times)
        left[rows] = lines.values_or_ones()
        keep &= ~is_sale | (left > 0)
    return keep & (last(keep & is_sale) >= 0), left
