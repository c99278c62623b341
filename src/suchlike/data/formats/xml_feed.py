"""Product feeds in RSS or Atom, as Google Merchant Center takes them."""

from collections import defaultdict
from pyexpat import ExpatError, ParserCreate

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data.formats.files import MAX_ROW_BYTES, File, utf8_blocks
from suchlike.data.formats.frames import lazy_table
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.table import MAX_NESTING, Table, check_cells, check_width


def feed_table(file: File, layout: FileLayout) -> Table:
    """A row for each <item> or <entry>, and a column for each of their children."""
    feed, parser = _Feed(file.name), ParserCreate(layout.encoding and "utf-8")
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = feed.refuse_doctype
    parser.StartElementHandler, parser.EndElementHandler = feed.start, feed.end
    parser.CharacterDataHandler = feed.add_text
    try:
        blocks = utf8_blocks(file, layout, []) if layout.encoding else file.blocks()
        for at, block in enumerate(blocks):  # XML declares its own encoding
            parser.Parse(block if at else block.lstrip())
        parser.Parse(b"", True)
    except (ExpatError, LookupError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{file.name} cannot be read as XML: {error}.") from error
    if not feed.rows:
        raise InputError(f"{file.name} is XML, but no product feed: it has no <item> or <entry>.")
    check_cells(file.name, len(feed.rows), len(feed.columns))
    return lazy_table(file.name, pl.LazyFrame(feed.rows, dict.fromkeys(feed.columns, pl.String)))


class _Feed:
    """Expat's handlers. As in a text feed, "," joins repeats and ":" an attribute's parts."""

    def __init__(self, name: str) -> None:
        self.rows: list[dict[str, str]] = []
        self.columns: dict[str, None] = {}
        self._name, self._depth, self._size = name, 0, 0
        self._row_depth = 0  # of the open <item>, or 0 outside one
        self._cells: dict[str, list[str]] = defaultdict(list)  # by tag, with its prefix
        self._text: list[str] = []

    def refuse_doctype(self, *_: object) -> None:
        raise InputError(f"{self._name} has a <!DOCTYPE>, which could define entities. Remove it.")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InputError(f"{self._name} nests deeper than {MAX_NESTING}, the limit.")
        if not self._row_depth and tag in ("item", "entry"):
            self._row_depth, self._size = self._depth, 0
        elif self._depth == self._row_depth + 1:
            self._text = [attributes.get("href", "")]  # Atom's <link>

    def add_text(self, text: str) -> None:
        if self._row_depth and self._depth > self._row_depth:
            self._text.append(text)
            self._size += len(text)
        if self._size > MAX_ROW_BYTES:
            raise InputError(
                f"{self._name} has an item over the limit of {MAX_ROW_BYTES >> 20} MB."
            )

    def end(self, tag: str) -> None:
        level, self._depth = self._depth - self._row_depth, self._depth - 1
        if self._row_depth and level > 1:
            self._text.append("\0")  # which XML cannot hold
        elif self._row_depth and level == 1:
            parts = filter(None, map(str.strip, "".join(self._text).split("\0")))
            self._cells[tag].append(":".join(parts))
        elif self._row_depth:
            tags = sorted(self._cells, key=lambda tag: ":" in tag)  # so <g:id> replaces Atom's <id>
            self.rows.append(
                {t.rpartition(":")[2]: ",".join(filter(None, self._cells[t])) for t in tags}
            )
            self.columns |= dict.fromkeys(tag.rpartition(":")[2] for tag in self._cells)
            check_width(self._name, len(self.columns))
            self._row_depth = 0
            self._cells.clear()
