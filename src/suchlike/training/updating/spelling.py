"""Keeps an export whose ids are spelt differently from doubling a model's users or items."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data import Events
from suchlike.data.dataset import UNKNOWN, sorted_positions
from suchlike.data.reading.table import counted

_WHOLE, _FLOAT = r"^-?\d+$", r"^-?\d+\.0$"
# What exports change: how to undo it, and a pattern for the ids that it would have changed.
_CHANGES: dict[str, tuple[Callable[[pl.Series], pl.Series], str]] = {
    "letter case": (lambda ids: ids.str.to_lowercase(), r"\pL"),
    "leading zeros": (lambda ids: ids.str.strip_chars_start("0"), r"^0."),
    "spaces": (lambda ids: ids.str.strip_chars(), ""),
    "'.0'": (lambda ids: ids.str.replace(r"\.0+$", ""), r"\.0+$"),
}
_CHANGEABLE = r"\p{Changes_When_Lowercased}|^0|\s|\.0"


def spelt_like(old: Events, new: Events) -> Events:
    """The new events with whole numbers spelt as the old. Any other respelling is refused.

    Their tables of ids may no longer be sorted.
    """
    changed: dict[str, Any] = {}
    notes = []
    for noun in "user", "item", "basket", "order":
        known, ids = getattr(old, f"{noun}s"), getattr(new, f"{noun}s")
        if known is None or ids is None:
            continue
        changed[f"{noun}s"] = respelt = _numbers_like(known, ids)
        for at in (respelt != ids).arg_true().head(1):
            notes.append(f"Read {noun}s such as {ids[at]!r} as {respelt[at]!r}, like the model's.")
        notes += _check_twins(noun, known, respelt)
    return replace(new, notes=(*new.notes, *notes), **changed)


def _numbers_like(known: pl.Series, ids: pl.Series) -> pl.Series:
    """A blank cell makes pandas write a whole column's 17850 as 17850.0."""
    for theirs, ours, ending in (_WHOLE, _FLOAT, ".0"), (_FLOAT, _WHOLE, ""):
        is_theirs = ids.str.contains(theirs)
        if not is_theirs.any() or ids.str.contains(ours).any():
            continue
        if not _has(known, theirs) and _has(known, ours):
            return (ids.str.strip_suffix(".0") + ending).zip_with(is_theirs, ids)
    return ids


def _has(ids: pl.Series, pattern: str) -> bool:
    return any(some.str.contains(pattern).any() for some in (ids.head(100), ids))


def _check_twins(noun: str, known: pl.Series, ids: pl.Series) -> list[str]:
    """A few near misses may be new ids. If they outnumber the hits, the spelling has changed."""
    is_known = sorted_positions(ids, known) != UNKNOWN
    if is_known.all():
        return []
    unknown, notes = ids.filter(~is_known), []
    # A twin is an id that undoing changes, or else the very result of undoing a new one.
    undone = pl.concat(undo(unknown) for undo, _ in _CHANGES.values())
    may_be_twin = pl.lit(known).str.contains(_CHANGEABLE) | pl.lit(known).is_in(undone.implode())
    absent = known.filter(pl.select(may_be_twin).to_series())
    absent = absent.filter(~absent.is_in(ids.implode()))
    for change, (undo, pattern) in _CHANGES.items():
        plain = undo(absent)
        near = plain.is_in(undo(unknown).implode())
        if not near.any():
            continue
        first = near.arg_true()[0]
        twin = unknown.filter(undo(unknown) == plain[first])[0]
        forms = (
            f"only in {change}, such as {twin!r} in the export and {absent[first]!r} in the model"
        )
        if near.sum() > ids.filter(is_known).str.contains(pattern).sum():
            raise InputError(
                f"The export's {noun}s differ from the model's {forms}, so they would count "
                "twice. Spell them alike, or run `suchlike fit` on the whole log."
            )
        notes.append(f"Took as new {counted(int(near.sum()), noun)} that differ {forms}.")
    return notes
