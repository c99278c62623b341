import bz2
import gzip
import io
import itertools
import json
import lzma
import random
import struct
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy import sparse

from suchlike.core.errors import InputError
from suchlike.data import read_catalog, read_events, read_labels
from suchlike.data.formats import files
from tests.data.support import rows_of

IDS = ["007", "7", "7.0", "NA", "9007199254740992", "9007199254740993", "-1001", "null"]
FRAME = pl.DataFrame({"user": "u1", "item": IDS, "rating": range(len(IDS))})
CSV = FRAME.write_csv().encode()


def written(method):
    buffer = io.BytesIO()
    method(buffer)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return buffer.getvalue()


def xlsb(cells):
    """`cells` has text by row and column."""

    def record(kind, body=b""):
        return (
            bytes([kind & 127 | 128, kind >> 7] if kind > 127 else [kind])
            + bytes([len(body)])
            + body
        )

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    sheet = record(148, bytes(16)) + record(145)
    for (row, column), cell in cells.items():
        sheet += record(0, struct.pack("<I13x", row))
        sheet += record(6, struct.pack("<I4x", column) + text(cell))
    sheet += record(146)
    link = '<Relationships><Relationship Id="r1" Target="worksheets/1.bin"/></Relationships>'
    book = record(156, bytes(8) + text("r1") + text("log")) + record(144) + record(132)
    return zipped(
        {
            "[Content_Types].xml": "",
            "xl/workbook.bin": book,
            "xl/_rels/workbook.bin.rels": link,
            "xl/worksheets/1.bin": sheet,
        }
    )


def ods(cells, merges=()):
    spans = {(first, column): last - first + 1 for first, last, column, _ in merges}
    xml, next_row = "", 0
    for row, places in itertools.groupby(cells, lambda place: place[0]):
        if row > next_row:
            xml += f'<table:table-row table:number-rows-repeated="{row - next_row}">'
            xml += "<table:table-cell/></table:table-row>"
        xml, next_row, next_column = xml + "<table:table-row>", row + 1, 0
        for _, column in places:
            if column > next_column:
                xml += f'<table:table-cell table:number-columns-repeated="{column - next_column}"/>'
            xml += f'<table:table-cell table:number-rows-spanned="{spans.get((row, column), 1)}" '
            xml += f'office:value-type="string" office:string-value="{cells[row, column]}"/>'
            next_column = column + 1
        xml += "</table:table-row>"
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table")
    )
    content = f'<a {" ".join(spaces)}><table:table table:name="log">{xml}</table:table></a>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "", "content.xml": content})


FILES = {
    "csv": CSV,
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped({"a/log.csv": CSV, "README.txt": "Hello", "__MACOSX/a/._log.csv": "\0"}),
    "parquet": written(FRAME.write_parquet),
    "arrow": written(FRAME.write_ipc),
    "arrow stream": written(FRAME.write_ipc_stream),
    "binary workbook": xlsb(
        {
            (r, c): str(cell)
            for r, row in enumerate([FRAME.columns, *FRAME.rows()])
            for c, cell in enumerate(row)
        }
    ),
    "json lines": written(FRAME.write_ndjson),
    "json array": json.dumps(FRAME.to_dicts(), indent=2).encode(),
    "json wrapped": json.dumps({"count": 8, "data": FRAME.to_dicts()}).encode(),
    "json wrapped, indented": json.dumps({"data": FRAME.to_dicts()}, indent=2).encode(),
    "excel": written(FRAME.write_excel),
}
FRAMES = {
    "polars": FRAME,
    "lazy": FRAME.lazy(),
    "categorical": FRAME.cast({"item": pl.Categorical}),
    "pandas": FRAME.to_pandas(),
    "pandas index": FRAME.to_pandas().set_index(["user", "item"]),
    "pandas unnamed": pd.DataFrame(FRAME.rows()),
    "arrow": FRAME.to_arrow(),
}


@pytest.mark.parametrize("kind", FILES)
def test_ids_are_exact_in_every_file_format_whatever_its_name(write, kind):
    path = write(FILES[kind], "log [1]")
    events = read_events(path)
    assert rows_of(events) == FRAME.rows()
    assert events.items.to_list() == read_catalog(path).items.to_list() == sorted(IDS)


@pytest.mark.parametrize("kind", FRAMES)
def test_ids_are_exact_in_every_frame(kind):
    assert rows_of(read_events(FRAMES[kind])) == FRAME.rows()


@pytest.mark.parametrize("kind", ["gzip", "parquet", "json lines"])
def test_standard_input(monkeypatch, kind):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FILES[kind])))
    assert rows_of(read_events("-")) == FRAME.rows()


def test_columns_that_mix_numbers_and_text_keep_each_id(write):
    rows = [("u1", cell) for cell in [*range(1, 1500), 7.0, 7.5, "7.0", "007", 123456789012345]]
    lines = "".join(json.dumps({"user": user, "item": item}) + "\n" for user, item in rows)
    frame = pd.DataFrame(rows, columns=["user", "item"])
    for source in write(lines), write(workbook(log=[("user", "item"), *rows]), "x"), frame:
        last = [item for _, item in rows_of(read_events(source))[-5:]]
        assert last == ["7", "7.5", "7.0", "007", "123456789012345"]


def test_a_large_integer_beside_a_fraction_is_not_rounded(write):
    ids = [9007199254740993, 0.5]
    lines = "".join(json.dumps({"item": item}) + "\n" for item in ids)
    for source in write(lines), pd.DataFrame({"item": pd.Series(ids, dtype=object)}):
        assert read_catalog(source).items.to_list() == ["0.5", "9007199254740993"]


def test_whole_floats_become_digits_but_text_stays(write):
    frame = pd.DataFrame({"user": [17850.0, np.nan, -3.0], "item": [1e15, 2, 2.5]})
    assert rows_of(read_events(frame)) == [("17850", "1000000000000000"), ("-3", "2.5")]
    assert rows_of(read_events(write("user,item\n17850.0,1\n"))) == [("17850.0", "1")]


def test_floats_too_large_to_be_exact_are_refused():
    with pytest.raises(InputError, match=r"row 2, column 'user'.*too large"):
        read_events(pl.DataFrame({"user": [1.0, 2.0**60], "item": [1, 2]}))


def test_a_matrix_has_row_and_column_numbers_for_ids():
    matrix = sparse.coo_array(([1, 2, 0, 4], ([0, 0, 2, 10], [3, 3, 1, 1])))
    assert rows_of(read_events(matrix)) == [("0", "3", 3), ("2", "1", 0), ("10", "1", 4)]
    assert rows_of(read_events(matrix.astype(bool))) == [("0", "3"), ("10", "1")]


def test_a_folder_may_mix_formats_and_column_orders(write):
    write("user,item\nu1,A\n", "logs/1.csv")
    write("Item;User\nB;u2\n", "logs/2.csv")
    write(written(pl.DataFrame({"item": 3, "user": 4}).write_parquet), "logs/3/part")
    write("", "logs/part-00007")
    write("\0\1", "logs/Thumbs.db")
    folder = write("", "logs/_SUCCESS").parent
    assert rows_of(read_events(folder)) == [("u1", "A"), ("u2", "B"), ("4", "3")]


def test_files_with_other_columns_are_refused(write):
    with pytest.raises(InputError, match=r"same columns.*b\.csv has 'user', 'item'\.$"):
        read_events([write(CSV), write("user,item\nu1,A\n", "b.csv")])


def test_a_file_given_twice_is_refused(write):
    with pytest.raises(InputError, match="given twice"):
        read_events([write(CSV), write(CSV).parent])


def test_a_missing_file_suggests_its_neighbour(write):
    with pytest.raises(InputError, match=r"Did you mean 'log\.csv'"):
        read_events(write(CSV).with_name("logs.csv"))


def test_sheets(write):
    log = [["Sales"], [], ["user", "item", "qty"], ["u1", "A", 1]]
    path = write(workbook(cover=[["Hello"]], May=log, June=[*log, ["u2", "B", "two"]]))
    assert rows_of(read_events(path)) == [("u1", "A", 1)]
    with pytest.raises(InputError, match="row 5, column 'qty': 'two'"):
        read_events(path, sheet=3)
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read_events(path, sheet="Jun")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("user,item\n", "holds no events"),
        ("user,item\n,A\n", "holds no events. Skipped 1 row with no user id"),
        ("user-item\nu1-A\n", "--separator"),
        ('{"user": 1, "item": 2}\n\n{"user": 1,\n', "line 3 is not a JSON object"),
        ('{"user": 1, "item": [2]}\n', "line 1, column 'item'.* is not text or a number"),
        ('{"user": ' + "[" * 50_000 + "]" * 50_000 + "}", "line 1 nests deeper"),
        ('[{"user": ' + "[" * 50_000 + "]" * 50_000 + "}]", "nests deeper"),
        ('[{"user": ' + "9" * 5000 + "}]", "cannot be read as JSON"),
        ('// May\n[\n {"user": "Lee, A", "item": 2}\n]', "cannot be read as JSON"),
        ("{'user': 1, 'item': 2}\n{'user': 3, 'item': 4}\n", "line 1 is not a JSON object"),
        ("[[1, 2],\n[3, 4]]", "must hold JSON objects"),
        ("".join(f"c{n}," for n in range(9000)) + "user,item" + "\n1" * 30_000, "000,000 cells"),
        ("".join(f'{{"key{n}": 1}}\n' for n in range(15_000)), "000,000 cells"),
        ("a," * 30_000, "limit is 20,000"),
        ("<!DOCTYPE html>\n<p>Please sign in", "is HTML"),
        (FILES["gzip"][:-9], "cannot be read"),
        (FILES["parquet"][:-9], "cannot be read"),
        (zipped({"README": "Hello"}), "holds no data files"),
    ],
    # Packed bytes hold the time, and each of pytest's workers must see the same names.
    ids=lambda value: repr(value)[:30] if isinstance(value, str) else "bytes",
)
def test_bad_files_are_explained(write, content, message):
    with pytest.raises(InputError, match=message):
        read_events(write(content))


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"log.csv": content})])
def test_a_file_that_swells_absurdly_is_refused(write, monkeypatch, pack):
    monkeypatch.setattr(files, "ALWAYS_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over 250 times"):
        read_events(write(pack(b"1,2\n" * 500_000)))


def test_an_endless_line_is_refused(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROW_BYTES", 1000)
    with pytest.raises(InputError, match="line over the limit"):
        read_events(write("x" * 2000))


@pytest.mark.parametrize("source", [None, 5, {"user": [1]}, np.ones((2, 2)), [], "", [("u", "A")]])
def test_other_values_are_no_source(source):
    with pytest.raises(InputError):
        read_events(source)


@pytest.mark.parametrize("kind", ["csv", "gzip", "zip", "json lines", "json array", "excel"])
def test_damage_raises_nothing_but_input_errors(write, kind):
    draw, refusals = random.Random(0), 0
    for _ in range(25):
        content = bytearray(FILES[kind])
        at = draw.randrange(len(content))
        content[at : at + draw.choice([0, 1, 9999])] = draw.choices(b'",\n\0\xff{[ ', k=2)
        for read in read_events, read_catalog, read_labels:
            try:
                read(write(bytes(content)))
            except InputError:
                refusals += 1
    assert refusals > 25


def with_sheet(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    return zipped({n: change(part) if "sheet1" in n else part for n, part in parts.items()})


@pytest.mark.parametrize("declared", [b"A1:XFD1048576", b"A1"])
def test_a_stray_cell_at_the_edge_of_a_sheet_is_refused(write, declared):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "user")
        sheet.write("XFD1048576", "x")
    content = with_sheet(buffer.getvalue(), lambda xml: xml.replace(b"A1:XFD1048576", declared))
    with pytest.raises(InputError, match="reaches XFD1048576"):
        read_events(write(content))


def test_opendocument_has_merges_and_stray_cells_too(write):
    cells = {(1, 1): "user", (1, 2): "item", (2, 1): "u1", (2, 2): "A", (3, 2): "B"}
    assert rows_of(read_events(write(ods(cells, [(2, 3, 1, 1)])))) == [("u1", "A"), ("u1", "B")]
    with pytest.raises(InputError, match="'log' reaches XFD1048576"):
        read_events(write(ods(cells | {(1_048_575, 16_383): "x"})))


def test_a_sheet_as_people_keep_it(write):
    rows = [
        ("user", "item"),
        ("", "A "),
        ("", " B"),
        ("user", "item"),
        ("# by Ann",),
        ("u2", "A"),
        ("Total",),
    ]
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet("cover")
        sheet = book.add_worksheet("log")
        for at, row in enumerate(rows):
            sheet.write_row(at + 2, 1, row)
        sheet.merge_range("B4:B5", "u1")
        sheet.write_blank("AMJ1048576", None, book.add_format({"bold": True}))
    assert rows_of(read_events(write(buffer.getvalue()))) == [("u1", "A"), ("u1", "B"), ("u2", "A")]


def test_a_json_array_on_one_line_may_be_longer_than_a_row(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROW_BYTES", 200)
    assert rows_of(read_events(write(json.dumps(FRAME.to_dicts())))) == FRAME.rows()


def test_json_takes_nan_for_null_and_a_lone_record_for_a_row(write):
    record = {"id": 1, "title": 'a "NaN', "price": float("nan"), "offers": [{"id": 2}]}
    assert read_catalog(write(json.dumps(record))).table.rows() == [
        ("1", 'a "NaN', None, [{"id": 2}])
    ]
