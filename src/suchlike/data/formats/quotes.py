"""Makes the quotes in delimited text regular, so that polars cannot misread them.

Left to itself, polars pairs a stray quote (5" nail) with the next one and joins the rows between.
"""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from suchlike.data.reading.table import SAMPLE_ROWS

PADDING = " \t"
HIDDEN = "\x1e\x1d"  # what stands for each of those, where it must not be trimmed
_TRAITS = {"padded": r"^ ", "letter": r"[^\W\d]", "no digit": r"^\D+$|\n"}
_QUOTED = r'"(?:[^"]|"")*"'


def whole_rows(text: bytes, separator: str) -> tuple[bytes, bytes]:
    """Splits lines of text into complete rows with regular quotes, and an unfinished rest."""
    if b'"' not in text:
        return text, b""
    if irregular := _irregular_bytes(text, separator):
        text = text[:-irregular] + _mended(text[-irregular:].decode(), separator).encode()
        irregular = _irregular_bytes(text, separator)
    return text[: len(text) - irregular], text[len(text) - irregular :]


def hide_quoted_padding(text: bytes) -> bytes:
    """Writes HIDDEN for the PADDING just inside each quote, so that trimming spares it."""
    if b'"' not in text:
        return text
    codes = np.frombuffer(text, np.uint8).copy()
    marks = np.flatnonzero(codes == ord('"'))
    inside = np.concatenate([marks[0::2] + 1, marks[1::2] - 1])
    for padding, hidden in zip(PADDING, HIDDEN, strict=True):
        codes[inside[codes[inside] == ord(padding)]] = ord(hidden)
    return codes.tobytes()


def swallows_rows(cells: pl.DataFrame, separator: str) -> Iterator[int]:
    """The rows in which two stray quotes pass for one field, with other rows between them.

    Unlike those of prose, the lines of such a row are full rows, whose cells suit their columns.
    """
    rows = cells.select(pl.concat_str(pl.all().fill_null(""), separator=separator)).to_series()
    marks = rows.str.extract(r"\A(.*)\n").str.count_matches(separator, literal=True)
    suspects = (marks == cells.width - 1).arg_true()
    sample = cells.head(SAMPLE_ROWS if len(suspects) else 0)
    usual = [set().union(*map(_traits, column.drop_nulls())) for column in sample]

    def is_row(line: str) -> bool:
        parts = line.split(separator)
        is_full = len(parts) >= len(usual) and not any(parts[len(usual) :])
        return is_full and all(map(set.issubset, map(_traits, parts), usual))

    for at in suspects:
        first, _, rest = rows[at].partition("\n")
        others = [is_row(line) for line in rest.split("\n") if line.strip()]
        if is_row(first) and 2 * sum(others) >= len(others) > 0:
            yield at


def _traits(cell: str) -> set[str]:
    """What would be odd in a column of numbers or codes, and the space after a comma of prose."""
    return {trait for trait, pattern in _TRAITS.items() if re.search(pattern, cell)}


def _irregular_bytes(text: bytes, separator: str) -> int:
    """The length of what follows the regular rows."""
    mark = _escaped(separator)
    field = rf'(?:{_QUOTED}|[^"{mark}\n]*)'
    rows = rf"\A(?:{field}(?:{mark}{field})*\n)*"
    return int(_series(text).str.replace(rows, "").str.len_bytes().item())


def _mended(text: str, separator: str) -> str:
    ends = rf"{_escaped(separator)}\n"
    field_with_quote = rf"""
        (?<![^{ends}]) [ ]*+ (?:
            " (?P<doubled> (?:[^"]++|"")*+ ) " [ ]*+ (?=[{ends}])
          | " (?:[^"]++|"")*+ \Z  # still open where this block ends
          | " (?P<backslashed> (?:[^"\\\n]++|\\.)*+ ) " [ ]*+ (?=[{ends}])
          | (?P<bare> "? [^"{ends}]++ " [^{ends}]*+ )
        )"""
    return re.sub(field_with_quote, _requoted, text, flags=re.VERBOSE)


def _requoted(field: re.Match[str]) -> str:
    if field["doubled"] is not None:
        return f'"{field["doubled"]}"'
    if field["backslashed"] is not None:
        content = re.sub(r'\\(["\\])', r"\1", field["backslashed"])
    elif field["bare"] is not None:
        content = field["bare"].rstrip(" ")
    else:
        return field[0].lstrip(" ")
    return '"' + content.replace('"', '""') + '"'


def _series(text: bytes) -> pl.Series:
    return pl.Series([text]).cast(pl.String)


def _escaped(separator: str) -> str:
    return rf"\x{ord(separator):02x}"
