"""JSON Lines, which has one object on each line, and JSON documents with an array of them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suchlike.core.errors import InputError
from suchlike.data.formats.files import File, count_lines, text_blocks, utf8_blocks
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.names import CATALOG_ITEM, plain
from suchlike.data.reading.table import (
    LINE,
    MAX_NESTING,
    SAMPLE_ROWS,
    Table,
    check_cells,
    check_width,
    unreadable,
)

_TEXT = r'"(?:[^"\\]|\\.)*"'
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def json_table(file: File, first_block: bytes, layout: FileLayout, notes: list[str]) -> Table:
    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        line = 1
        for block in text_blocks(file, layout, notes):
            # As text, a number keeps all its digits, even in a column that also holds fractions.
            exact = dict.fromkeys(columns, pl.String)
            frame = _parse(file.name, block, line, schema=exact)
            if rest and len(frame):
                frame = _parse(file.name, block, line).with_columns(frame)
            yield frame
            line += count_lines(block)

    sample = _parse(file.name, first_block, 1).head(SAMPLE_ROWS).drop(LINE)
    rows = file.likely_lines(first_block)
    return Table(
        name=file.name,
        sample=sample,
        read=read,
        likely_rows=rows,
        line_word="line",
        has_optional_keys=True,
        notes=notes,
    )


def json_document_table(file: File, layout: FileLayout, notes: list[str]) -> Table:
    """One array of objects, which is held in memory and rewritten as JSON Lines."""
    text = b"".join(utf8_blocks(file, layout, notes))
    try:
        lines = "".join(json.dumps(record) + "\n" for record in _records(json.loads(text))).encode()
    except RecursionError as error:
        raise InputError(f"{file.name} nests deeper than {MAX_NESTING}, the limit.") from error
    except ValueError as error:
        raise InputError(f"{file.name} cannot be read as JSON: {error}.") from error
    if lines[:1] not in b"{":
        raise InputError(f'{file.name} must hold JSON objects, such as {{"user": 1, "item": 2}}.')
    if not lines:
        raise InputError(f"{file.name} is empty.")
    file = File.in_memory(file.name, lines)
    table = json_table(file, next(text_blocks(file, FileLayout(), notes)), FileLayout(), notes)
    return replace(table, line_word="record")


def _records(document: Any) -> list[Any]:
    """An array's elements, also from the wrapping that an API gives it: {"products": [...]}."""
    if not isinstance(document, dict):
        return list(document)
    arrays = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    is_record = any(plain(key) in tier for key in document for tier in CATALOG_ITEM)
    return arrays[0] if len(arrays) == 1 and not is_record else [document]


def _parse(name: str, block: bytes, line: int, schema: Any = None) -> pl.DataFrame:
    if b"NaN" in block:  # not JSON, but it is how Python writes what pandas lacks
        block = re.sub(rb'("(?:[^"\\\n]++|\\.)*+"?)|NaN', lambda found: found[1] or b"null", block)
    lines = pl.read_lines(block, name="text", row_index_name=LINE, row_index_offset=line)
    lines = lines.filter(pl.col("text").str.contains(r"\S"))
    _check_nesting(name, lines)
    try:
        if lines["text"].str.contains(r"^\s*\{").all():
            if schema is None:
                keys = lines["text"].str.extract_all(rf"{_TEXT}\s*:").explode().n_unique()
                check_width(name, keys)
                check_cells(name, len(lines), keys)
            frame = pl.read_ndjson(block, schema=schema, infer_schema_length=None)
            return frame.with_columns(lines[LINE])
    except pl.exceptions.PolarsError as error:
        _find_fault(name, lines)
        raise unreadable(name, error) from error
    _find_fault(name, lines)
    raise InputError(f"{name} is not JSON Lines.")


def _find_fault(name: str, lines: pl.DataFrame) -> None:
    def refuse_constant(word: str) -> None:
        raise ValueError(f"{word} is not JSON, so write null")

    for number, text in lines.select(LINE, "text").iter_rows():
        try:
            if not isinstance(json.loads(text, parse_constant=refuse_constant), dict):
                raise ValueError("it is another kind of value")
        except ValueError as error:
            raise InputError(
                f"{name}, line {number} is not a JSON object: {getattr(error, 'msg', error)}. "
                "JSON Lines has one whole object on each line."
            ) from error


def _check_nesting(name: str, lines: pl.DataFrame) -> None:
    """polars parses by recursion, and overflows its stack on deep nesting."""
    suspects = lines.filter(pl.col("text").str.count_matches(r"[\[{]") > MAX_NESTING)
    brackets = pl.col("text").str.replace_all(_TEXT, "").cast(pl.Binary)
    for number, text in suspects.select(LINE, brackets).iter_rows():
        if _STEPS[np.frombuffer(text, np.uint8)].cumsum().max(initial=0) > MAX_NESTING:
            raise InputError(f"{name}, line {number} nests deeper than {MAX_NESTING}, the limit.")
