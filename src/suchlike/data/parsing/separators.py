"""Finds the marks between the tags in a cell, and between the levels of a path."""

import re

import polars as pl

from suchlike.data.parsing.values import share

_PATH_MARKS = (">", "»", "›", "::", "/", "\\")  # noqa: RUF001
_TAG_MARKS = ("|", ";", ",", "，", "、", "\n")  # noqa: RUF001
_TAGS_NAME = re.compile(r"(?i)(\b|_)(tags|keywords|labels|genres)$")
_COMPANY = r"(?i), *(inc|llc|ltd|corp|co|gmbh|s\.?a|jr|sr)\b\.?"  # such a comma separates nothing


def path_separator(text: pl.Series, *, sure: bool = False) -> str | None:
    """The mark between levels, if each level has one parent as in a tree.

    With `sure`, the cells are known to be paths, and only the mark is in question.
    """
    text = text.filter(~text.str.contains("<"))
    for mark in _PATH_MARKS:
        deep = text.filter(text.str.contains(mark, literal=True))
        if len(deep) and sure:
            return mark
        if len(deep) > 0.4 * len(text) and _mean_length(deep) <= 150:
            levels = deep.str.strip_chars(mark + " ").str.split(mark)
            tops, seconds = levels.list.first(), levels.list.get(1, null_on_oob=True)
            is_tree = share(seconds.str.strip_chars().is_in(tops.str.strip_chars().implode())) < 0.2
            if is_tree and (mark == ">" or tops.n_unique() <= len(deep) / 2):
                return mark
    return None


def tag_separator(text: pl.Series, *, sure: bool = False) -> str | None:
    """The mark between tags: the parts that it gives are short, and recur in other cells.

    With `sure`, or in a column that is named for them, the cells are known to be tags.
    """
    if sure or _TAGS_NAME.search(text.name):
        return _recurring_mark(text) or _commonest_mark(text)
    return _recurring_mark(text.str.replace_all(_COMPANY, ""))


def _recurring_mark(text: pl.Series) -> str | None:
    for mark in _TAG_MARKS:
        if share(text.str.contains(mark, literal=True)) >= 0.1:
            parts = text.unique().str.split(mark).explode().str.strip_chars()
            is_prose = _mean_length(parts) > 25 or share(text.str.contains(r"[.!?。>]$")) > 0.5
            if not is_prose and (mark == "|" or share(parts.is_duplicated()) >= 0.4):
                return mark
    return None


def _commonest_mark(text: pl.Series) -> str | None:
    """The first of the marks that is at least half as common as any other."""
    shares = {mark: share(text.str.contains(mark, literal=True)) for mark in _TAG_MARKS}
    enough = max(shares.values()) / 2
    return next((mark for mark in _TAG_MARKS if shares[mark] >= enough > 0), None)


def _mean_length(text: pl.Series) -> float:
    return float(text.str.len_bytes().sum()) / max(len(text), 1)
