"""Drops the rows amid a table that are not data: comments, totals, and the top of a joined file."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.data.formats.header import (
    COMMENT_MARK,
    FOOTER_WORDS,
    MAX_ROWS_AROUND,
    Row,
    TableStart,
    is_rule,
    is_total,
    tidy,
)
from suchlike.data.names import plain
from suchlike.data.table import listed

if TYPE_CHECKING:
    from suchlike.data.spans import Spans

# How comments, rules and totals start. Only a phrase may end in a digit, as codes do.
_PHRASE_INITIALS, _OTHER_INITIALS = "#%/EGP", "-=:+(`STИ合"
_IS_DIGIT = np.isin(np.arange(256), list(b"0123456789"))
_MAX_NAMES = 50


@dataclass(frozen=True)
class Remarks:
    name: str
    top: TableStart
    notes: list[str]
    line_word: str = "row"
    is_spaced: bool = False  # spaces separate the fields, and so the words of a comment

    @cached_property
    def key(self) -> int:
        """The column that is looked at first."""
        return next((at for at, name in enumerate(self.top.header or ()) if name), 0)

    def may_be_among(self, keys: "Spans") -> bool:
        """Whether `without` could drop a row. A few bytes of each rule that out for most ids."""
        ends = keys.text.take(keys.starts).astype(np.uint16) << 8 | keys.text.take(keys.ends - 1)
        rows = np.flatnonzero(self._suspect_ends.take(ends))
        starts, stops = keys.starts[rows], keys.ends[rows]
        if len(rows) and not any(opener[-1].isdigit() for opener in self._openers):
            spaces = np.flatnonzero(keys.text == ord(" "))
            is_word = spaces.searchsorted(starts) == spaces.searchsorted(stops)
            rows = rows[~(is_word & _IS_DIGIT[keys.text[stops - 1]])]  # a code, such as #1001
        some = keys._replace(starts=keys.starts[rows], ends=keys.ends[rows])
        return len(rows) > 0 and some.to_series().str.contains(self._suspect).any()

    def without(self, cells: pl.DataFrame, is_quoted: Callable[[str], bool]) -> pl.DataFrame:
        """`cells` are text with any padding left on, and then LINE."""
        suspects = cells.to_series(self.key).str.contains(self._suspect)
        if self.key:
            suspects |= cells.to_series(0).str.contains(self._suspect)
        if not suspects.any():
            return cells
        others = cells.filter(~suspects.fill_null(False))
        is_padded = others.width > 2 and others.to_series(1).str.starts_with(" ").any()

        is_kept = np.ones(len(cells), np.bool_)
        rows = cells.filter(suspects).iter_rows()
        for at, (*raw, line) in zip(suspects.arg_true(), rows, strict=True):
            row = tidy(raw)
            if self._starts_table(row, line):
                above = [tidy(r[:-1]) for r in cells[max(at - MAX_ROWS_AROUND, 0) : at].rows()]
                is_kept[at - self.top.footer_size(self.name, above, self.notes) : at + 1] = False
            elif (
                is_rule(row)
                or self._is_total(row)
                or self._is_comment(raw, line, is_padded, is_quoted)
            ):
                is_kept[at] = False
        note = f"{self.name}: skipped comments, totals or headers amid the table"
        if not is_kept.all() and not any(told.startswith(note) for told in self.notes):
            line = cells.item(int(is_kept.argmin()), -1)
            self.notes.append(f"{note}, from {self.line_word} {line}.")
        return cells.filter(is_kept)

    def _starts_table(self, row: Row, line: int) -> bool:
        if any(_filled(row) == _filled(title) for title in self.top.above):
            return True
        names, header = ([*map(plain, _filled(r))] for r in (row, self.top.header or ()))
        shared = [name for name in set(names) & set(header) if name and not name.isdigit()]
        if names != header and len(shared) > 1:
            raise InputError(
                f"{self.name}, {self.line_word} {line} is a second header, with other columns: "
                f"{listed(_filled(row))}. Save each table as a file of its own."
            )
        return names == header and bool(shared)  # 0,1,2 may be a header, and a row as well

    def _is_total(self, row: Row) -> bool:
        """A person may be called Sum, and a brand Total, unless the other ids are codes."""
        word = row[0].lower().removesuffix("s")
        is_plain = word == "subtotal" or (word == "total" and self.top.has_codes)
        may_be_id = (word.isalpha() and not is_plain) or row[0][:1].islower()
        return is_total(row) and not (may_be_id or self.top.starts_with_titles)

    def _is_comment(
        self, raw: list[str | None], line: int, is_padded: bool, is_quoted: Callable[[str], bool]
    ) -> bool:
        first, rest = (raw[0] or "").strip(), [cell for cell in raw[1:] if cell and cell.strip()]
        if re.fullmatch(COMMENT_MARK, first):
            return self.is_spaced or not rest
        if not rest:
            words = r"\s" if len(raw) == 1 else r".*\s"  # in a list, "#1 Dad" is an id
            return re.match(COMMENT_MARK + words, first) is not None
        is_prose = re.match(rf"{COMMENT_MARK}(\s+|[^\W\d]+\s+)[^\W\d]", first)
        if not is_prose or is_quoted(first):
            return False
        if not is_padded and all(cell.startswith(" ") for cell in rest):  # a comma of prose
            return True
        if self.top.starts_with_titles:
            return False
        raise InputError(
            f"{self.name}, line {line} starts with {listed([first])}, and could be a comment or "
            "data. Remove the line, or if it is data, put quotes around its first field."
        )

    @cached_property
    def _openers(self) -> list[str]:
        """What a file that was joined on may have as a key."""
        titles = [row[self.key] for row in self.top.above if len(row) > self.key]
        return _filled([*titles, *(self.top.header or ())])[:_MAX_NAMES]

    @cached_property
    def _suspect(self) -> str:
        starts = [rf"{COMMENT_MARK}(\S*\s.*)?", r"[:+]?(--|==).*", FOOTER_WORDS]
        return rf"(?i)^\s*({'|'.join([*starts, *map(pl.escape_regex, self._openers)])})\s*$"

    @cached_property
    def _suspect_ends(self) -> NDArray[np.bool_]:
        """By a key's first byte and its last."""
        table = np.zeros((256, 256), np.bool_)
        table[[initial.encode()[0] for initial in _OTHER_INITIALS]] = ~_IS_DIGIT
        table[list(_PHRASE_INITIALS.encode())] = True
        for opener in self._openers:
            cases = opener.lower().encode(), opener.upper().encode()
            table[np.ix_([case[0] for case in cases], [case[-1] for case in cases])] = True
        return table.ravel()


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]
