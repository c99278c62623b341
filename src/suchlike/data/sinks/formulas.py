"""Keeps a spreadsheet from running the text of a CSV file as formulas."""

import re

from suchlike.core.errors import InputError

# What a spreadsheet would run. A signed number, such as -1001, is only a number. Where the list
# separator is a semicolon or a tab, a comma's quotes hold nothing together, so a cell can also
# begin inside ours. Both `re` and polars read this pattern, and page/marks.js has a copy.
_CELL_START = r'(?:^[\s\x00]*|[;\t\r\n][ "\x00]*)'
_SIGNS = r"(?:[=@\uff1d\uff20]|[+\-\uff0b\uff0d].*[^0-9.])"  # also in their wide forms
FORMULA = rf"(?s)^[\t\r]|{_CELL_START}{_SIGNS}"


def as_plain_words(words: str) -> str:
    """With an apostrophe wherever a formula would begin. Unlike an id, words may change."""
    return re.sub(rf"(?s)({_CELL_START})(?={_SIGNS})", r"\1'", words.lstrip())


def formula_error(id: str, *, instead: str) -> InputError:
    """Escaping an id would change it, so CSV is refused."""
    return InputError(
        f"The id {id!r} would run as a formula if a spreadsheet opened this CSV. "
        f"Use {instead}, which keeps it exact."
    )
