"""Splits delimited text that has no surprises, several times faster than a general parser.

Whatever is not plain is left to polars, which is also the reference in the tests.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inner, kernel
from suchlike.core.compiled.simd import at, bit_count, load, lowest_bit, mask_bits
from suchlike.data.parsing.spans import PADDING, Spans, padded, word_at

_NEWLINE, _SPACE, _MINUS, _POINT, _ZERO = b"\n -.0"
_LANES = 64
_EACH_BYTE = 0x0101010101010101
_TENS = 10.0 ** np.arange(19)
_NOT_NUMBERS, _WHOLE, _FRACTIONS = range(3)


@dataclass(frozen=True, eq=False)
class PlainRows:
    """Successive lines, each of which is one row."""

    columns: dict[str, Spans]
    lines: range


def split(text: bytes, lines: int, width: int, mark: str) -> list[Spans] | None:
    """Each column of whole lines; or None for a quote, padding or an uneven row."""
    if b'"' in text or lines * width > len(text) or mark == "\0":  # which the padding is made of
        return None
    codes = padded(text)
    starts, ends = np.empty((2, width, lines), np.int64)
    if not _split(codes, ord(mark), starts, ends):
        return None
    return [Spans(codes, *bounds) for bounds in zip(starts, ends, strict=True)]


def numbers_or_text(cells: Spans, *, with_points: bool) -> pl.Series:
    """Numbers if every cell is like -12 or, `with_points`, like 3.5; otherwise the text."""
    wholes, fractions = np.empty(len(cells.starts), np.int64), np.empty(len(cells.starts))
    kind = _parse(cells, _TENS, wholes, fractions)
    if kind == _WHOLE:
        return pl.Series(wholes)
    return pl.Series(fractions) if kind == _FRACTIONS and with_points else cells.to_series()


@kernel
def _split(codes: NDArray[Any], mark: int, starts: NDArray[Any], ends: NDArray[Any]) -> bool:
    text, start_of, end_of = at(codes, 0), at(starts, 0), at(ends, 0)
    width, lines = starts.shape
    length, cells = len(codes) - PADDING, width * lines
    start = cell = count = after_blank = 0
    after_end = 1
    for base in range(0, length, _LANES):
        chunk = load(text, base, _LANES)
        found = mask_bits((chunk == mark) | (chunk == _NEWLINE))
        blanks = mask_bits(chunk < _SPACE + 1) & ~found
        if length - base < _LANES:
            blanks &= (1 << (length - base)) - 1
        count += bit_count(found)
        if (
            blanks & (found << 1 | after_end)
            or found & (blanks << 1 | after_blank)
            or count > cells
        ):
            return False
        after_end, after_blank = found >> 63 & 1, blanks >> 63 & 1
        while found:
            end = base + lowest_bit(found)
            found &= found - 1
            start_of[cell], end_of[cell] = start, end
            start, cell = end + 1, cell + lines
            cell -= cells - 1 if cell >= cells else 0
    if count < cells:
        return False
    for cell in range(cells - lines, cells):  # noqa: SIM110  Numba has no generators here.
        if text[end_of[cell]] != _NEWLINE:
            return False
    return True


@kernel
def _parse(cells: Spans, tens: NDArray[Any], wholes: NDArray[Any], fractions: NDArray[Any]) -> int:
    text, starts, ends = at(cells.text, 0), at(cells.starts, 0), at(cells.ends, 0)
    whole_of, fraction_of, ten_to = at(wholes, 0), at(fractions, 0), at(tens, 0)
    kind, longest = _WHOLE, 0
    for row in range(len(wholes)):
        is_negative = text[starts[row]] == _MINUS
        start, end = starts[row] + is_negative, ends[row]
        if not 0 < end - start <= 18:
            return _NOT_NUMBERS
        digits = decimals = skipped = 0
        word = word_at(text, start, end) ^ _ZERO * _EACH_BYTE
        if not (word | word + 6 * _EACH_BYTE) & ~(15 * _EACH_BYTE):
            digits, skipped = _eight_digits(word), 8
        for place in range(start + skipped, end):
            digit = text[place] - _ZERO
            if 0 <= digit <= 9:
                digits = digits * 10 + digit
            elif text[place] == _POINT and start < place < end - 1 and not decimals:
                kind, decimals = _FRACTIONS, end - 1 - place
            else:
                return _NOT_NUMBERS
        longest = max(longest, digits)
        whole_of[row] = -digits if is_negative else digits
        fraction_of[row] = whole_of[row] / ten_to[decimals] if decimals else whole_of[row]
    # The division rounds correctly only if its operands are exact.
    return _NOT_NUMBERS if kind == _FRACTIONS and longest > 2**53 else kind


@inner
def _eight_digits(word: int) -> int:
    """The number whose digits are the word's bytes. Neighbours join in twos, fours and eights."""
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
    return (word * 10_000 + (word >> 32)) & 0xFFFFFFFF
