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
    def read(content):
        (path := tmp_path / "ids").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return ITEMS.filter(listed_in(path, ITEMS, allows=False)).to_list()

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
