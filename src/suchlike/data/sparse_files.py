"""Reads libsvm, libffm and LETOR files: `label [qid:N] [field:]feature:value ... [# comment]`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from suchlike import progress
from suchlike.core import forks
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.data.formats.files import File, count_lines, find_files, text_blocks
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.table import shortened

MAX_FEATURE = 2**31 - 2
MAX_FIELD = 9_999


@dataclass(frozen=True, eq=False)
class SparseFile:
    """Feature n is column n, so that files agree whether they count from 0 or from 1."""

    X: csr_array
    y: NDArray[np.float32]
    # One for each entry of X.data, because a hashed feature may turn up in several fields.
    fields: NDArray[np.int32] | None = None
    queries: NDArray[np.int64] | None = None  # one for each row, as the file numbers them


class _Form(NamedTuple):
    """The first line decides this for all the others."""

    has_fields: bool
    has_queries: bool


def read_sparse(paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> SparseFile:
    """Reads a file, several files, a folder or "-", packed or not."""
    forks.require_polars()
    given = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    form, all_rows, all_entries = None, [], []
    with progress.task("Reading"):
        for file in find_files([Path(path) for path in given]):
            for lines in _lines(file):
                form = form or _form_of(lines)
                rows, entries = _parse(file.name, lines, form)
                all_rows.append(rows)
                all_entries.append(entries)
    if form is None:
        raise InputError(f"There are no rows in {', '.join(map(str, given)) or 'no files'}.")
    rows, entries = pl.concat(all_rows), pl.concat(all_entries)
    features, values = (entries[name].to_numpy(writable=True) for name in ("feature", "value"))
    width = int(features.max(initial=0)) + 1
    return SparseFile(
        CSR.from_sizes(rows["size"].to_numpy(), features, values, width).to_scipy(),
        rows["label"].to_numpy(writable=True),
        entries["field"].to_numpy() if form.has_fields else None,
        rows["query"].to_numpy(writable=True) if form.has_queries else None,
    )


def _lines(file: File) -> Iterator[pl.DataFrame]:
    """Blocks of the lines that are not blank, each with its number and its words."""
    first = 1
    for block in text_blocks(file, FileLayout(), []):
        text = pl.Series("words", [block.decode()]).str.split("\n").explode(empty_as_null=False)
        words = text.str.replace("#.*", "").str.replace_all("[\t\xa0]", " ").str.split(" ")
        lines = words.list.filter(pl.element() != "").to_frame().with_row_index("line", first)
        first += count_lines(block)
        if len(lines := lines.filter(pl.col("words").list.len() > 0)):
            yield lines


def _form_of(lines: pl.DataFrame) -> _Form:
    has_queries = "".join(lines["words"][0][1:2]).startswith("qid:")
    entries = lines["words"].list.get(1 + has_queries, null_on_oob=True).drop_nulls()
    return _Form("".join(entries[:1]).count(":") == 2, has_queries)


def _parse(name: str, lines: pl.DataFrame, form: _Form) -> tuple[pl.DataFrame, pl.DataFrame]:
    def refuse(words: pl.DataFrame, is_good: pl.Series, fault: str) -> None:
        for line, word in words.filter(~is_good.fill_null(False)).head(1).iter_rows():
            shown = "the end of the line" if word is None else repr(shortened(word))
            raise InputError(f"{name}, line {line}: {shown} {fault}")

    def words_at(position: int) -> pl.DataFrame:
        return lines.with_columns(pl.col("words").list.get(position, null_on_oob=True))

    start, labels = 1 + form.has_queries, words_at(0)
    rows = pl.DataFrame({"label": labels["words"].cast(pl.Float32, strict=False)})
    refuse(labels, rows["label"].is_finite(), "is not a label. Start each line with a number.")
    if form.has_queries:
        queries = words_at(1)
        query = queries["words"].str.extract(r"^qid:(\d+)$").cast(pl.Int64, strict=False)
        refuse(queries, query.is_not_null(), "is where qid:NUMBER should be, as on the first line.")
        rows = rows.with_columns(query=query)
    rows = rows.with_columns(size=lines["words"].list.len() - start)

    words = lines.with_columns(pl.col("words").list.slice(start))
    words = words.explode("words", empty_as_null=False)
    limits = {"field": MAX_FIELD} if form.has_fields else {}
    limits["feature"] = MAX_FEATURE
    types = dict.fromkeys(limits, pl.Float64) | {"value": pl.Float32}
    parts = words["words"].str.splitn(":", len(types)).struct.rename_fields(list(types))
    entries = parts.struct.unnest().cast(pl.Schema(types), strict=False)
    is_whole = [(pl.col(part) % 1 == 0) & (pl.col(part) >= 0) for part in limits]
    is_sound = entries.select(pl.all_horizontal(pl.col("value").is_finite(), *is_whole))
    refuse(
        words,
        is_sound.to_series(),
        f"is not {':'.join(types)}, with a whole {' and '.join(limits)} from 0 and a finite value.",
    )
    for part, limit in limits.items():
        refuse(words, entries[part] <= limit, f"has a {part} over the limit of {limit:,}.")
    entries = entries.cast(dict.fromkeys(limits, pl.Int32))
    if not form.has_fields:
        keys = words["line"].cast(pl.Int64) * 2**31 + entries["feature"]
        if not (keys.diff() > 0).all():
            refuse(words, keys.is_first_distinct(), "repeats a feature. Give each one once a line.")
            entries = entries[keys.arg_sort()]
    return rows, entries
