"""CSV, Parquet and JSON Lines, on disk or in S3."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import polars as pl

from suchlike.core.storage import replacing
from suchlike.core.urls import Url
from suchlike.data import connections
from suchlike.data.sinks.formulas import FORMULA, as_plain_words, formula_error

FORMATS: dict[str, Callable[[pl.DataFrame, BinaryIO], object]] = {
    ".csv": pl.DataFrame.write_csv,
    ".parquet": lambda frame, file: file.write(_parquet(frame)),
    ".jsonl": pl.DataFrame.write_ndjson,
    ".ndjson": pl.DataFrame.write_ndjson,
}


def write_file(
    frame: pl.DataFrame, path: Path, *, private: bool, words: Sequence[str] = ()
) -> None:
    """Replace a file, in the format that its name's ending gives."""
    with replacing(path, private=private) as file:
        _write_format(frame, file, path.suffix, words)


def upload(frame: pl.DataFrame, url: Url, words: Sequence[str]) -> None:
    """Replace an object in S3, which shows the new one only once all of it has arrived."""
    with TemporaryFile() as file:
        _write_format(frame, file, Path(str(url)).suffix, words)
        file.seek(0)
        with connections.s3(url, f"write {url}") as (client, bucket, key):
            client.upload_fileobj(file, bucket, key)


def _write_format(frame: pl.DataFrame, file: BinaryIO, suffix: str, words: Sequence[str]) -> None:
    if (suffix := suffix.lower()) == ".csv":
        frame = frame.with_columns(_without_formulas(cells, words) for cells in frame)
    FORMATS[suffix](frame, file)


def _without_formulas(cells: pl.Series, words: Sequence[str]) -> pl.Series:
    """The column with words escaped. An id cannot be escaped, so it is refused."""
    if cells.dtype != pl.String:
        return cells
    formulas = cells.filter(cells.str.contains(FORMULA)).unique(maintain_order=True)
    if formulas.is_empty():
        return cells
    if cells.name not in words:
        raise formula_error(formulas[0], instead="a .parquet, .jsonl or .db file")
    return cells.replace(formulas, [as_plain_words(text) for text in formulas])


def _parquet(frame: pl.DataFrame) -> memoryview:
    """Built in memory, because polars would report a full disk as a fault of its own."""
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getbuffer()
