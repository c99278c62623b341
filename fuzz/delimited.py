"""The compiled splitter agrees with `bytes.split`, and the whole CSV reader with `csv`."""

import csv
import io
import os
import re
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
from running import fuzz

from suchlike import InputError
from suchlike.data import read_catalog, read_events
from suchlike.data.formats import delimited, fast_csv, files, header, quotes

PIECES = [*'0179-.,;\t\n\n" aé\0', "", "12345678", "9" * 17, "user", "x" * 63, "Total", "--"]

PATH = Path(tempfile.gettempdir(), f"suchlike-fuzz-{os.getpid()}")


def check_kernels(text: bytes, mark: str) -> None:
    rows = [line.split(mark.encode()) for line in text.split(b"\n")[:-1]]
    columns = fast_csv.split(text, len(rows), len(rows[0]), mark)
    is_plain = (
        mark != "\0"
        and b'"' not in text
        and all(
            len(row) == len(rows[0]) and all(min(cell[0], cell[-1]) > 32 for cell in row if cell)
            for row in rows
        )
    )
    assert (columns is not None) == is_plain, text
    for spans, cells in zip(columns or [], zip(*rows, strict=False), strict=False):
        words = [cell.decode() or None for cell in cells]
        assert spans.to_series().to_list() == words, text
        read = fast_csv.numbers_or_text(spans, with_points=True)
        if read.dtype.is_numeric():
            assert all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", word) for word in words), text
            words = list(map(int if read.dtype.is_integer() else float, words))
        assert read.to_list() == words, text


def check_round_trip(rows: list[list[str]], mark: str) -> None:
    expected = [(f"{at:02}", *row) for at, row in enumerate(rows)]
    writer = csv.writer(text := io.StringIO(), delimiter=mark, quoting=csv.QUOTE_ALL)
    writer.writerows([("id", *(f"c{at}" for at in range(len(rows[0])))), *expected])
    PATH.write_bytes(text.getvalue().encode())
    try:
        read = read_catalog(PATH, encoding="utf-8", separator=mark, header=True).table.fill_null("")
    except InputError as error:  # only if lines inside a cell may be rows
        assert any("\n" in cell and mark in cell for row in rows for cell in row), (rows, error)
    else:
        assert read.rows() == expected, rows


def attempt(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    files.BLOCK_BYTES = source.PickValueInList([4096, 4096, 48])
    check, mark = source.ConsumeIntInRange(0, 7), source.PickValueInList([*",;\t\0"])
    width, height = source.ConsumeIntInRange(1, 4), source.ConsumeIntInRange(1, 9)

    def cell() -> str:
        count = source.ConsumeIntInRange(0, 3)
        return "".join(source.PickValueInList(PIECES) for _ in range(count))

    rows = [[cell() for _ in range(width)] for _ in range(height)]
    text = "".join(mark.join(row) + "\n" for row in rows).encode()
    if check == 0:
        check_round_trip(rows, mark)
    elif check == 1:  # whatever the text, nothing but an InputError
        top = mark.join(["user", "item", "qty", "time"][: width * source.ConsumeBool()])
        PATH.write_bytes(f"{top}\n".encode() + text)
        with suppress(InputError):
            source.PickValueInList([read_events, read_catalog])(PATH)
    else:
        check_kernels(text, mark)


if __name__ == "__main__":
    warnings.simplefilter("error")
    fuzz(attempt, delimited, header, quotes)
