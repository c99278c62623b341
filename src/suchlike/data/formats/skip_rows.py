"""Drops comments, totals and repeated headers from a table, and refuses any that could be data."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.data.formats.header import Row, TableStart, is_rule, tidy
from suchlike.data.reading.names import TOTAL, plain
from suchlike.data.reading.table import listed

if TYPE_CHECKING:
    from suchlike.data.parsing.spans import Spans

_MARK = r"(#+|%+|//+)"
_COMMENT = rf"{_MARK}(\S*\s.*)?"  # so "#1001" and "#tag" are ids
_DATE = r"\d+[-/.]\d+[-/.]\d"
_FOOTER = (
    r"\(\d+ rows?( affected)?\)|page \d+ of \d+|```|\x1a"
    rf"|(exported|generated|printed):? ((by|on|at|from)\b|{_DATE}).*"
)
_SUSPECT = rf"(?i:{_COMMENT}|[:+]?(--|==).*|{_FOOTER}|{TOTAL})"
_INITIALS = "#%/-=:+(`EGPSTgstИ合"  # of those patterns
_MAX_CODE_BYTES = 16
_MAX_NAMES = 50


class RowFilter:
    """Filters the batches of one pass over a table. Call `finish` after the last."""

    def __init__(self, name: str, start: TableStart, notes: list[str], line_word: str) -> None:
        self._name, self._start, self._notes, self._line_word = name, start, notes, line_word
        self.last_total: InputError | None = None  # to be raised unless more data follows
        # The columns that show whether a row may be skipped: the first, and the first with a name.
        self.keys = {0, next((at for at, name in enumerate(start.header or ()) if name), 0)}
        tops = [row[at] for row in start.above for at in self.keys if at < len(row)]
        tops = _filled([*tops, *(start.header or ())])[:_MAX_NAMES]
        self._suspect = rf"(?i)^\s*({'|'.join([_SUSPECT, *map(pl.escape_regex, tops)])})\s*$"

        # By a cell's first and last byte, the length above which it is worth a closer look.
        self._lengths = np.full((256, 256), 255, np.uint8)
        initials = [initial.encode()[0] for initial in _INITIALS]
        self._lengths[initials] = 0
        self._lengths[np.ix_(initials, list(b"0123456789"))] = _MAX_CODE_BYTES
        for cases in ((top.lower().encode(), top.upper().encode()) for top in tops):
            self._lengths[np.ix_([c[0] for c in cases], [c[-1] for c in cases])] = 0

        data = [row for row in start.sample if not re.fullmatch(_SUSPECT, row[0])]
        self._has_codes = bool(data) and all(re.search(r"\d", row[0]) for row in data)
        # The columns that data fills. Among ids that are words, "Sum" may be one, so ask for more.
        least = len(data) / 2 if self._has_codes else len(data)
        counts = [len(_filled(cells)) for cells in zip(*data, strict=True)]
        self._needed = [at for at, count in enumerate(counts) if at and count >= least]

    def may_skip(self, keys: "Spans") -> bool:
        """Whether `apply` is needed for full rows. Two bytes rule that out for most ids."""
        some = keys.longer_than(self._lengths)
        return len(some.starts) > 0 and some.to_series().str.contains(self._suspect).any()

    def apply(self, cells: pl.DataFrame, is_quoted: Callable[[str], bool]) -> pl.DataFrame:
        """Returns the rows of data. `cells` are text with any padding left on, and then LINE."""
        suspects = cells.select(pl.any_horizontal(pl.nth(*self.keys).str.contains(self._suspect)))
        is_kept = np.ones(len(cells), np.bool_)
        for at in reversed(suspects.to_series().arg_true().to_list()):
            *raw, line = cells.row(at)
            row = tidy(raw)
            if self._is_header(row, line) or is_rule(row) or self._cannot_be_data(row):
                is_kept[at] = False
            elif _may_be_remark(row) and not is_quoted(row[0]):
                raise self._unsure(row, line, "comment", "put quotes around its first field")
            elif _is_total(row):
                self._check_total(row, line, cells, at, is_kept)
        note = f"{self._name}: skipped comments, totals or repeated headers"
        if not is_kept.all() and not any(told.startswith(note) for told in self._notes):
            line = cells.item(int(is_kept.argmin()), -1)
            self._notes.append(f"{note}, from {self._line_word} {line}.")
        return cells if is_kept.all() else cells.filter(is_kept)

    def finish(self) -> None:
        if self.last_total:
            raise self.last_total

    def _is_header(self, row: Row, line: int) -> bool:
        """Whether a row repeats the header or a title, as when files are joined end to end."""
        if any(_filled(row) == _filled(title) for title in self._start.above):
            return True
        names, header = ([*map(plain, _filled(r))] for r in (row, self._start.header or ()))
        shared = [name for name in set(names) & set(header) if name and not name.isdigit()]
        if names != header and len(shared) > 1:
            raise InputError(
                f"{self._name}, {self._line_word} {line} is a second header, with other columns: "
                f"{listed(_filled(row))}. Save each table as a file of its own."
            )
        return names == header and bool(shared)  # 0,1,2 may be a header, and a row as well

    def _cannot_be_data(self, row: Row) -> bool:
        """Whether a row starts as a comment, a footer or a total does, and lacks what data has."""
        gaps = [not row[at] for at in self._needed]
        if re.fullmatch(_COMMENT, row[0]):  # in a list of ids, "#1 Dad" is one
            return not any(row[1:]) and (len(row) > 1 or re.match(r"\W+(\s|$)", row[0]) is not None)
        if re.fullmatch(_FOOTER, row[0], re.IGNORECASE):
            return not any(row[1:]) or (any(gaps) and _has_no_word(row[1:]))
        return _is_total(row) and any(gaps[:1])

    def _check_total(
        self, row: Row, line: int, cells: pl.DataFrame, at: int, is_kept: NDArray[np.bool_]
    ) -> None:
        """Refuses a full row like "Total,509,15.5", unless it reads as one id among others."""
        if re.match(r"(?i)sub|grand", row[0]) or (
            self._has_codes and row[0][:5].lower() == "total"
        ):
            raise self._unsure(row, line, "total", "pass JSON Lines or Parquet")
        below = (r for r in range(at + 1, len(cells)) if any(tidy(cells.row(r)[:-1])))
        following = next(below, None)
        ends_table = following is None or not is_kept[following]
        if ends_table and (cells.to_series(0) == cells.item(at, 0)).sum() == 1:
            self.last_total = self._unsure(row, line, "total", "move it up")
            if following is not None:
                self.finish()

    def _unsure(self, row: Row, line: int, kind: str, fix: str) -> InputError:
        return InputError(
            f"{self._name}, {self._line_word} {line} starts with {listed(row[:1])}, and could be "
            f"a {kind} or data. Delete it or, if it is data, {fix}."
        )


def _may_be_remark(row: Row) -> bool:
    """Whether a row reads as a comment or a dated footer with a separator among its words."""
    if re.fullmatch(_FOOTER, row[0], re.IGNORECASE):  # or a product, "Printed on demand"
        return len(_filled(row)) == 2 and re.search(_DATE, " ".join(row)) is not None
    return re.match(rf"{_MARK}[^\W\d]*\s+[^\W\d]", row[0]) is not None


def _is_total(row: Row) -> bool:
    return re.fullmatch(TOTAL, row[0], re.IGNORECASE) is not None and _has_no_word(row[1:])


def _has_no_word(row: Row) -> bool:
    return not any(cell[:1].isalpha() for cell in row)


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]
