"""Makes the quotes in delimited text regular, so that polars cannot misread them.

Left to itself, polars pairs a stray quote (5" nail) with the next one and joins the rows between.
"""

import re

import numpy as np
import polars as pl

HIDDEN_SPACE = "\x1e"
_QUOTED = r'"(?:[^"]|"")*"'


def whole_rows(text: bytes, separator: str) -> tuple[bytes, bytes]:
    """Splits lines of text into complete rows with regular quotes, and an unfinished rest."""
    if b'"' not in text:
        return text, b""
    if irregular := _irregular_bytes(text, separator):
        text = text[:-irregular] + _mended(text[-irregular:].decode(), separator).encode()
        irregular = _irregular_bytes(text, separator)
    return text[: len(text) - irregular], text[len(text) - irregular :]


def hide_quoted_spaces(text: bytes) -> bytes:
    """Writes HIDDEN_SPACE for each space just inside a quote, so that trimming spares it."""
    if b'"' not in text:
        return text
    codes = np.frombuffer(text, np.uint8).copy()
    marks = np.flatnonzero(codes == ord('"'))
    inside = np.concatenate([marks[0::2] + 1, marks[1::2] - 1])
    codes[inside[codes[inside] == ord(" ")]] = ord(HIDDEN_SPACE)
    return codes.tobytes()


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
