"""JSON Lines, which has one object on each line, and JSON arrays of objects."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suchlike.data.files import File, count_lines, text_blocks, utf8_blocks
from suchlike.data.layout import FileLayout
from suchlike.data.table import LINE, SAMPLE_ROWS, Table, check_width, unreadable
from suchlike.errors import InputError

MAX_NESTING = 32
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
        name=file.name, sample=sample, read=read, likely_rows=rows, line_word="line", notes=notes
    )


def json_array_table(file: File, layout: FileLayout, notes: list[str]) -> Table:
    """One array of objects, which is held in memory and rewritten as JSON Lines."""
    try:
        records = json.loads(b"".join(utf8_blocks(file, layout, notes)))
        lines = "".join(json.dumps(record) + "\n" for record in records).encode()
    except (json.JSONDecodeError, RecursionError) as error:
        raise unreadable(file.name, error) from error
    if not lines:
        raise InputError(f"{file.name} is empty.")
    file = File.in_memory(file.name, lines)
    table = json_table(file, next(text_blocks(file, FileLayout(), notes)), FileLayout(), notes)
    return replace(table, line_word="record")


def _parse(name: str, block: bytes, line: int, schema: Any = None) -> pl.DataFrame:
    lines = pl.read_lines(block, name="text", row_index_name=LINE, row_index_offset=line)
    lines = lines.filter(pl.col("text").str.contains(r"\S"))
    _check_nesting(name, lines)
    try:
        if lines["text"].str.contains(r"^\s*\{").all():
            if schema is None:
                keys = lines["text"].str.extract_all(r'"(?:[^"\\]|\\.)*"\s*:').explode()
                check_width(name, keys.n_unique())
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
    brackets = pl.col("text").str.replace_all(r'"(?:[^"\\]|\\.)*"', "").cast(pl.Binary)
    for number, text in suspects.select(LINE, brackets).iter_rows():
        if _STEPS[np.frombuffer(text, np.uint8)].cumsum().max(initial=0) > MAX_NESTING:
            raise InputError(f"{name}, line {number} nests deeper than {MAX_NESTING}, the limit.")
