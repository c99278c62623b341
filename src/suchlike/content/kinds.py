"""Infers what kind of value a column holds."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from suchlike.content.registry import Kind
from suchlike.content.tokens import without_markup
from suchlike.core.errors import InputError, suggestion
from suchlike.data.parsing import values
from suchlike.data.parsing.separators import path_separator, tag_separator
from suchlike.data.parsing.values import share


@dataclass(frozen=True)
class ColumnSpec:
    kind: Kind
    reason: str = ""  # for ignoring the column
    levels: tuple[str, ...] = ()  # of an ordinal in words, from the lowest up


_MOST = 0.9  # of the cells must fit a kind
_LONG = 80  # bytes, so that a Chinese character counts as about half a word
_MAX_LEVELS = 12
_IMAGE = r"(?i)\.(jpe?g|png|webp|gif|bmp|tiff?|avif)([?#]\S*)?$"
_IMAGE_NAME = re.compile("image|img|photo|picture|poster|thumb|cover|screenshot|icon")
_ADDRESS = r"(?i)^((https?|ftp|s3|gs)://|www\.)|^/\S+$|^\S+@\S+\.\w+$"
# A spreadsheet rounds a barcode to 4.00638E+12. A smaller exponent, as in 4.035E+02, is a number's.
_CODE = r"^(\d{12,14}|0\d{4,}|\d[.,]\d+E\+1[1-9])$"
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


def infer(cells: pl.Series, *, is_id: bool = False, is_title: bool = False) -> ColumnSpec:
    sample = values.sample_of(cells)
    text = values.as_text(sample).drop_nulls()
    if text.is_empty():
        return ColumnSpec(Kind.IGNORE, "empty")
    if is_id and share(text.str.contains(r"\pL \pL")) < 0.5:
        return ColumnSpec(Kind.IGNORE, "the id")
    if text.n_unique() == 1 and len(cells) > 1 and _is_constant(cells):
        return ColumnSpec(Kind.IGNORE, "constant")
    if is_id or is_title:
        return _text(text)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", cells.name).lower()
    if share(text.str.contains(_IMAGE)) >= 0.7:
        return ColumnSpec(Kind.IMAGE)
    if share(text.str.contains(_ADDRESS)) >= _MOST and "categor" not in words:
        return (
            ColumnSpec(Kind.IMAGE)
            if _IMAGE_NAME.search(words)
            else ColumnSpec(Kind.IGNORE, "links")
        )
    holds_objects = cells.dtype.is_nested() or cells.dtype == pl.Object
    if holds_objects or share(sample.cast(pl.String).str.contains(r"^[\[{]")) > 0.5:
        lists = values.as_lists(sample)
        if any(len(cell) > 1 for cell in lists):
            return _listed(pl.Series([value for cell in lists for value in cell]))
    return _single(text, words, _repeats(cells))


def _is_constant(cells: pl.Series) -> bool:
    """One value among many blanks is a flag, such as "on sale", and no constant."""
    filled = cells.drop_nulls()
    return len(filled) >= _MOST * len(cells) and values.as_text(filled).drop_nulls().n_unique() == 1


def _repeats(cells: pl.Series) -> float:
    """The share of filled cells whose value is in another cell too."""
    cells = values.as_text(cells) if cells.dtype == pl.Object or cells.dtype.is_nested() else cells
    return share(cells.drop_nulls().is_duplicated())


def _listed(parts: pl.Series) -> ColumnSpec:
    if _is_long(parts, 60):
        return ColumnSpec(Kind.LONG_TEXT)
    return ColumnSpec(Kind.PATH if share(parts.str.contains(">")) > 0.5 else Kind.TAGS)


def _single(text: pl.Series, words: str, repeats: float) -> ColumnSpec:
    distinct = text.n_unique()
    is_code = share(text.str.contains(_CODE)) >= 0.5
    is_code |= bool(_CODE_NAME.search(words)) and share(text.str.contains(r"\s|[|;,]")) < 0.1
    if is_code:
        return (
            ColumnSpec(Kind.CATEGORY) if repeats >= 0.3 else ColumnSpec(Kind.IGNORE, "ids or codes")
        )
    is_compact = share(text.str.contains(r"^\d+$")) > 0.5 and not re.search("date|_at", words)
    if not is_compact and values.are_dates(text):
        return ColumnSpec(Kind.DATE)
    if distinct <= 2 < len(text):
        return ColumnSpec(Kind.CATEGORY)
    if levels := known_scale(text):
        return ColumnSpec(Kind.ORDINAL, levels=levels)
    if values.are_numbers(text):
        numbers = values.as_numbers(text, values.decimal_mark(text))
        numbers = numbers[np.isfinite(numbers)]
        is_few = distinct <= min(_MAX_LEVELS, len(text) / 3)
        return ColumnSpec(Kind.ORDINAL if is_few and (numbers % 0.5 == 0).all() else Kind.NUMBER)
    if repeats < 0.3 and share(text.str.contains(r"^[!-~]*\d[!-~]*$")) >= _MOST:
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
    return next((scale for scale in scales if share(folded.is_in(scale)) >= _MOST), ())
