"""Infers what kind of value a column holds."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from suchlike.content.registry import Kind as Kind
from suchlike.content.tokens import without_markup
from suchlike.core.errors import InputError, suggestion
from suchlike.data import values


@dataclass(frozen=True)
class ColumnSpec:
    kind: Kind
    reason: str = ""  # for ignoring the column
    levels: tuple[str, ...] = ()  # of an ordinal in words, from the lowest up


_SAMPLE = 2000
_MOST = 0.9  # of the cells must fit a kind
_LONG = 80  # bytes, so that a Chinese character counts as about half a word
_MAX_LEVELS = 12
_PATH_SEPARATORS = (">", "»", "›", "::", "/", "\\")  # noqa: RUF001
_TAG_SEPARATORS = ("|", ";", ",", "，", "、", "\n")  # noqa: RUF001
_IMAGE = r"(?i)\.(jpe?g|png|webp|gif|bmp|tiff?|avif)([?#]\S*)?$"
_IMAGE_NAME = re.compile("image|img|photo|picture|poster|thumb|cover|screenshot|icon")
_ADDRESS = r"(?i)^((https?|ftp|s3|gs)://|www\.)|^/\S+$|^\S+@\S+\.\w+$"
_CODE_NAME = re.compile(
    r"\b(\w{0,12}(?<![aeiou])id|id|ids|uuid|guid|sku|ean|upc|gtin|isbn|asin|mpn|barcode|code|zip|"
    r"postcode|phone|slug|handle|key|index|unnamed)\d*\b"
)
_SCALES = (
    "xxs xs s m l xl xxl 2xl xxxl 3xl 4xl",
    "g pg pg-13 r nc-17",
    "tv-y tv-y7 tv-g tv-pg tv-14 tv-ma",
    "tiny small low medium large high huge",
    "awful bad poor fair average good great excellent",
    "beginner easy intermediate medium advanced hard expert",
)


def parse_choice(column: str, text: str) -> ColumnSpec:
    """A kind as the user names it; `ordinal:S,M,L` also gives the order."""
    name, _, levels = text.partition(":")
    name = re.sub(r"[ _]", "-", name.strip().lower())
    if name not in list(Kind) or (levels and name != Kind.ORDINAL):
        raise InputError(
            f"Column {column!r} cannot be of kind {text!r}.{suggestion(name, map(str, Kind))} "
            f"Use one of: {', '.join(Kind)}."
        )
    order = tuple(level.strip().casefold() for level in levels.split(",") if level.strip())
    return ColumnSpec(Kind(name), "as asked", order)


def sample_of(cells: pl.Series) -> pl.Series:
    """Filled cells, from all over the column."""
    cells = cells.drop_nulls()
    if isinstance(cells.dtype, pl.List):
        cells = cells.filter(cells.list.len() > 0)
    return cells.gather_every(len(cells) // _SAMPLE + 1)


def infer(cells: pl.Series, *, is_id: bool = False, is_title: bool = False) -> ColumnSpec:
    sample = sample_of(cells)
    text = values.as_text(sample).drop_nulls()
    if text.is_empty():
        return ColumnSpec(Kind.IGNORE, "empty")
    if is_id and _share(text.str.contains(r"\pL \pL")) < 0.5:
        return ColumnSpec(Kind.IGNORE, "the id")
    if text.n_unique() == 1 and len(cells) > 1 and _is_constant(cells):
        return ColumnSpec(Kind.IGNORE, "constant")
    if is_id or is_title:
        return _text(text)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", cells.name).lower()
    if _share(text.str.contains(_IMAGE)) >= 0.7:
        return ColumnSpec(Kind.IMAGE)
    if _share(text.str.contains(_ADDRESS)) >= _MOST and "categor" not in words:
        return (
            ColumnSpec(Kind.IMAGE)
            if _IMAGE_NAME.search(words)
            else ColumnSpec(Kind.IGNORE, "links")
        )
    lists = values.as_lists(sample)
    if any(len(cell) > 1 for cell in lists) and (
        cells.dtype.is_nested() or _share(sample.cast(pl.String).str.contains(r"^[\[{]")) > 0.5
    ):
        return _listed(pl.Series([value for cell in lists for value in cell]))
    return _single(text, words, _repeats(cells))


def _is_constant(cells: pl.Series) -> bool:
    """One value among many blanks is a flag, such as "on sale", and no constant."""
    filled = cells.drop_nulls()
    return len(filled) >= _MOST * len(cells) and values.as_text(filled).drop_nulls().n_unique() == 1


def _repeats(cells: pl.Series) -> float:
    """The share of filled cells whose value is in another cell too."""
    cells = values.as_text(cells) if cells.dtype == pl.Object or cells.dtype.is_nested() else cells
    return _share(cells.drop_nulls().is_duplicated())


def _listed(parts: pl.Series) -> ColumnSpec:
    if _is_long(parts, 60):
        return ColumnSpec(Kind.LONG_TEXT)
    return ColumnSpec(Kind.PATH if _share(parts.str.contains(">")) > 0.5 else Kind.TAGS)


def _single(text: pl.Series, words: str, repeats: float) -> ColumnSpec:
    distinct = text.n_unique()
    is_code = _share(text.str.contains(r"^(\d{12,14}|0\d{4,}|\d[.,]\d+E\+\d\d)$")) >= 0.5
    is_code |= bool(_CODE_NAME.search(words)) and _share(text.str.contains(r"\s|[|;,]")) < 0.1
    if is_code:
        return (
            ColumnSpec(Kind.CATEGORY) if repeats >= 0.3 else ColumnSpec(Kind.IGNORE, "ids or codes")
        )
    is_compact = _share(text.str.contains(r"^\d+$")) > 0.5 and not re.search("date|_at", words)
    if not is_compact and _share(text.str.len_bytes() < 40) >= _MOST:
        days = values.as_days(text.head(200), values.date_formats(text.head(200)))
        if np.isfinite(days).mean() >= _MOST:
            return ColumnSpec(Kind.DATE)
    if distinct <= 2 < len(text):
        return ColumnSpec(Kind.CATEGORY)
    if levels := known_scale(text):
        return ColumnSpec(Kind.ORDINAL, levels=levels)
    numbers = values.as_numbers(text, values.decimal_mark(text))
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) >= 0.8 * len(text) and values.amounts_and_units(text)[1].n_unique() <= 6:
        is_few = distinct <= min(_MAX_LEVELS, len(text) / 3)
        return ColumnSpec(Kind.ORDINAL if is_few and (numbers % 0.5 == 0).all() else Kind.NUMBER)
    if repeats < 0.3 and _share(text.str.contains(r"^[!-~]*\d[!-~]*$")) >= _MOST:
        return ColumnSpec(Kind.IGNORE, "ids or codes")
    if path_separator(text):
        return ColumnSpec(Kind.PATH)
    if tag_separator(text):
        return ColumnSpec(Kind.TAGS)
    is_named = re.search("name|title", words) and repeats < 0.7
    return _text(text) if _is_long(text) or repeats < 0.3 or is_named else ColumnSpec(Kind.CATEGORY)


def _text(text: pl.Series) -> ColumnSpec:
    return ColumnSpec(Kind.LONG_TEXT if _is_long(text) else Kind.SHORT_TEXT)


def _is_long(text: pl.Series, least: int = _LONG) -> bool:
    return bool(np.mean([len(without_markup(cell).encode()) for cell in text]) > least)


def known_scale(text: pl.Series) -> tuple[str, ...]:
    folded = text.str.to_lowercase()
    scales = (tuple(scale.split()) for scale in _SCALES)
    return next((scale for scale in scales if _share(folded.is_in(scale)) >= _MOST), ())


def path_separator(text: pl.Series, *, sure: bool = False) -> str | None:
    """The mark between levels, if each level has one parent as in a tree."""
    text = text.filter(~text.str.contains("<"))
    for mark in _PATH_SEPARATORS:
        deep = text.filter(text.str.contains(mark, literal=True))
        if len(deep) and sure:
            return mark
        if len(deep) > 0.4 * len(text) and not _is_long(deep, 150):
            levels = deep.str.strip_chars(mark + " ").str.split(mark)
            tops, seconds = levels.list.first(), levels.list.get(1, null_on_oob=True)
            is_tree = (
                _share(seconds.str.strip_chars().is_in(tops.str.strip_chars().implode())) < 0.2
            )
            if is_tree and (mark == ">" or tops.n_unique() <= len(deep) / 2):
                return mark
    return None


def tag_separator(text: pl.Series, *, sure: bool = False) -> str | None:
    """The mark between tags: the parts that it gives are short, and recur in other company."""
    shares = {mark: _share(text.str.contains(mark, literal=True)) for mark in _TAG_SEPARATORS}
    for mark in _TAG_SEPARATORS:
        if shares[mark] and shares[mark] >= (max(shares.values()) / 2 if sure else 0.1):
            parts = text.unique().str.split(mark).explode().str.strip_chars()
            is_prose = _is_long(parts, 25) or _share(text.str.contains(r"[.!?。>]$")) > 0.5
            recur = _share(parts.is_duplicated()) >= 0.4 or mark == "|"
            if sure or (recur and not is_prose):
                return mark
    return None


def _share(holds: pl.Series) -> float:
    return float(holds.sum()) / max(len(holds), 1)
