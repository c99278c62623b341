import io

import polars as pl
import pytest

from suchlike.core.errors import InputError
from suchlike.model.rules.id_lists import listed_in

ITEMS = pl.Series(["007", "3", "B7", "Café", "No #1", "red"])
WORKBOOK = io.BytesIO()
pl.DataFrame({"Café": ["007", "new"]}).write_excel(WORKBOOK)


@pytest.fixture
def read(tmp_path):
    def read(content, allows=False):
        (path := tmp_path / "ids").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return ITEMS.filter(listed_in(path, ITEMS, allows=allows)).to_list()

    return read


@pytest.mark.parametrize(
    "content",
    [
        "007\nCafé\nred wine\n",
        "007\r\nCafé\r\n".encode("cp1252"),
        "007\nCafé\n".encode("utf-16"),
        "007,\nnew,\nCafé\n",
        '007\n"Café"\n',
        "# Gone, for good\n007  # since May\nCafé\n",
        "007, new, Café",
        "007 Café\n",
        '["007", "Caf\\u00e9"]',
        '[\n "007",\n "Café"\n]',
        "sku,qty\n007,3\nCafé\n",
        "Stock, May\n\nqty;SKU\n3;007\n3;Café\n",
        "id,sku\n3,007\n4,Café\n",
        "007\t3\nCafé\t3\n",
        '{"sku": "007", "tags": []}\n{"sku": "Café"}\n',
        WORKBOOK.getvalue(),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_list_reads_the_same_however_it_was_written(read, content):
    assert read(content) == ["007", "Café"]


@pytest.mark.parametrize("content", ["", "\n", "sku\n", "sku,qty\n", "# none\n", "[]", "x\ny\n"])
def test_a_list_may_name_nothing(read, content):
    assert read(content) == []


def test_a_known_id_is_never_taken_apart(read):
    assert read("No #1\n") == ["No #1"]


def test_ids_in_a_later_column_need_a_known_name(read):
    with pytest.raises(InputError, match=r"column 'Artikel'.*named 'item'"):
        read("Bezeichnung;Artikel\nMug;007\nTea;B7\n")


@pytest.mark.parametrize(
    "content",
    [
        "sku,stock\n007,5\nB7,0\nCafé,2\n",
        "007,5\nB7,0\nCafé,2\n",
        "B7\t0\n007\t5\nCafé\t2\n",
        "Artikel;Bestand\n007;1,5\nB7;-1\nCafé;\n",
        "sku,In stock?\n007,TRUE\nB7,FALSE\nCafé,yes\n",
        "id,availability\n007,in_stock\nB7,out_of_stock\nCafé,preorder\n",
        "sku,qty,status\n007,1,active\nB7,9,Discontinued\nCafé,2,active\n",
        "sku,qty,recalled\n007,1,no\nB7,9,yes\nCafé,2,\n",
        "sku,site,qty\n007,a,0\n007,b,4\nB7,a,0\nB7,b,0\nCafé,a,1\n",
        "sku,stock_north,stock_south\n007,0,4\nB7,0,0\nCafé,1,0\n",
        "SKU,Unavailable,Committed,Available,On hand\n007,2,0,4,6\nB7,0,3,0,3\nCafé,1,0,1,2\n",
        "StockCode,Min stock,Stock\n007,0,4\nB7,5,0\nCafé,0,1\n",
        "sku,price\n007,0\nCafé,3\n",
        "index,sku\n0,007\n1,Café\n",
        '[{"sku": "007", "qty": 1}, {"sku": "B7", "qty": 0}, {"sku": "Café", "qty": null}]',
        '{"007": 5, "B7": 0, "Café": 2}',
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_what_is_out_of_stock_is_not_allowed(read, content):
    assert read(content, allows=True) == ["007", "Café"]


def test_a_shop_may_be_sold_out(read):
    assert read("sku,stock\n007,0\n", allows=True) == []


@pytest.mark.parametrize("content", ["sku,Varasto\n007,5\nB7,0\n", "007,5,0\nB7,0,2\n"])
def test_a_column_that_may_be_the_stock_needs_a_known_name(read, content):
    with pytest.raises(InputError, match=r"may .*stock"):
        read(content, allows=True)


def test_a_recall_file_may_say_no(read):
    assert read("sku,recalled\n007,yes\nB7,no\nCafé,\n") == ["007", "Café"]
    assert read("sku,stock\n007,0\nCafé,3\n") == ["007", "Café"]


@pytest.mark.parametrize("allows", [False, True])
@pytest.mark.parametrize(
    ("content", "spellings"),
    [("7\n", "'7'.*'007'"), ("sku,qty\nred,1\n3.0,1\n", "'3.0'.*'3'"), ("red\nb7\n", "'b7'.*'B7'")],
)
def test_a_misspelt_id_is_an_error_that_shows_both_spellings(read, content, spellings, allows):
    with pytest.raises(InputError, match=spellings):
        read(content, allows=allows)


def test_a_new_id_may_resemble_another_in_the_file(read):
    assert read("B7\nb7\n") == ["B7"]
