"""Reads what the other columns of a stock or recall file say about each row's item."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.data.parsing import values
from suchlike.data.reading import names

# These match a column's name with no case, spaces or punctuation.
_WITHDRAWN = re.compile(
    "outofstock|soldout|unavailable|discontinued|recall|exclude|blocked|banned|hidden|archived"
)
_FLAG = re.compile("^(is)?(instock|active|enabled|published|visible|forsale)$|status$|availability")
_COUNT = re.compile(
    "stock|qty|quantit|inventory|onhand|avail|^(count|units|left|remaining)$"
    "|bestand|lager|menge|voorraad|existencia|cantidad|giacenza|disponib|estoque"
)
_NOT_ON_HAND = re.compile(
    "min(?!g)|max|low|safety|order|reserved|committed|incoming|sold|unavail|manage|track|policy"
    "|(code|id|no|date|from|value)$"
)
_NO_STOCK = re.compile(r"price|cost|rank|position|index|score|rating|discount|weight|unnamed|^\d*$")
_YES = r"^(true|yes|y|x|ja|oui|s[ií]|instock|available|active)$"
_NO = (
    r"^(false|no|n|nein|non|inactive|disabled|draft|archived|hidden|deleted|recalled)$"
    r"|outofstock|notinstock|nostock|soldout|discontinued|unavailable|notavailable"
)


def on_sale(table: pl.DataFrame, file: str, *, has_header: bool) -> NDArray[np.bool_]:
    """Which rows of a list of allowed items can be sold. A blank cell says nothing.

    `table` has the columns beside the ids.
    """
    counts = [cells for cells in _named(table, _COUNT) if not _says(cells, _FLAG, _NOT_ON_HAND)]
    # What is available is what is on hand, less what is promised already.
    counts = [cells for cells in counts if "avail" in cells.name.lower()] or counts
    flags, withdrawn = _named(table, _FLAG), _named(table, _WITHDRAWN)
    if not has_header:
        counts = _unnamed_count(table, file)
    elif table.width == 1 and not (counts or flags or withdrawn):
        _refuse_unknown_count(table.to_series(), file)
    none_left = _best(counts, table.height) <= 0
    switched_off = [_amounts(cells) <= 0 for cells in flags]
    reasons = [none_left, *switched_off, _best(withdrawn, table.height) > 0]
    return np.asarray(~np.any(reasons, axis=0))


def withdrawn(table: pl.DataFrame) -> NDArray[np.bool_]:
    """Which rows of a list of excluded items count: all but those such as "recalled: no"."""
    return ~(_best(_named(table, _WITHDRAWN), table.height) <= 0)


def _named(table: pl.DataFrame, pattern: re.Pattern[str]) -> list[pl.Series]:
    found = [cells for cells in table if _says(cells, pattern)]
    if pattern is _WITHDRAWN:  # where a count is no flag, as in a warehouse's "Unavailable: 2"
        return [cells for cells in found if not (_amounts(cells) > 1).any()]
    return [cells for cells in found if not _says(cells, _WITHDRAWN)]


def _says(cells: pl.Series, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.search(names.plain(cells.name)) for pattern in patterns)


def _amounts(cells: pl.Series) -> NDArray[np.float64]:
    """Each cell's number, with 1 for a word such as yes, 0 for one such as no, and else NaN."""
    text = values.as_text(cells)
    words = text.str.to_lowercase().str.replace_all(r"[\W_]", "").fill_null("")
    numbers = values.as_numbers(text, values.decimal_mark(text))
    return np.select([words.str.contains(_NO), words.str.contains(_YES)], [0.0, 1.0], numbers)


def _best(columns: list[pl.Series], height: int) -> NDArray[np.float64]:
    """The largest amount in each row, as of several warehouses."""
    return np.asarray(np.fmax.reduce([np.full(height, np.nan), *map(_amounts, columns)]))


def _unnamed_count(table: pl.DataFrame, file: str) -> list[pl.Series]:
    counts = [cells for cells in table if np.isfinite(_amounts(cells)).mean() > 0.5]
    if len(counts) > 1 and any((_amounts(cells) <= 0).any() for cells in counts):
        raise InputError(f"{file} has several columns that may be the stock. Give it a header.")
    return counts


def _refuse_unknown_count(cells: pl.Series, file: str) -> None:
    if not _says(cells, _NO_STOCK) and (_amounts(cells) <= 0).any():
        raise InputError(
            f"In {file}, column {cells.name!r} may say that some items are out of stock. "
            "If it does, name it 'stock'. If not, leave it out."
        )
