import pytest

from suchlike.core.errors import InputError
from suchlike.data import read_catalog


def test_rows_are_sorted_by_id_and_the_last_repeat_wins(write):
    text = "Name,SKU,price\nOld,9,1\nMug,10,02\n,,\nLost,,3\nNew,9,4\n"
    catalog = read_catalog(write(text))
    assert catalog.items.to_list() == ["10", "9"]
    assert catalog.titles.to_list() == ["Mug", "New"]
    assert catalog.table.rows() == [("Mug", "10", "02"), ("New", "9", "4")]
    assert "Kept the last row of 1 repeated id: '9'." in catalog.notes
    assert "Skipped 1 row with no item id." in catalog.notes


@pytest.mark.parametrize("text", ["1::Heat, Again::A|B\n2::Up::C|D\n", "1|7|Heat, Again\n2|8|Up\n"])
def test_without_a_header_the_title_is_the_first_column_of_words(write, text):
    assert read_catalog(write(text)).titles.to_list() == ["Heat, Again", "Up"]


def test_a_row_of_familiar_words_is_not_the_header(write):
    assert read_catalog(write("sku,kind,shelf\nab,Book,Game\n")).items.to_list() == ["ab"]


def test_json_keeps_its_types_and_late_keys(write, tiny_blocks):
    first = "".join(f'{{"id": {n}, "tags": [], "size": 1}}\n' for n in range(1, 9))
    catalog = read_catalog(write(first + '{"id": "x", "tags": ["a"], "size": 1.5, "new": true}\n'))
    assert catalog.table.row(0) == ("1", [], 1.0, None)
    assert catalog.table.row(-1) == ("x", ["a"], 1.5, True)
    assert catalog.titles is None


def test_files_join_by_column_name(write):
    paths = [write("id,title\n2,Tea\n"), write("Title\tID\nMug\t1\n", "b.tsv")]
    assert read_catalog(paths).table.rows() == [("1", "Mug"), ("2", "Tea")]


def test_doubts_name_the_catalogue_s_own_flags(write):
    path = write("id,sku,label\n1,A,Mug\n")
    with pytest.raises(InputError, match="--catalog-item"):
        read_catalog(path)
    assert read_catalog(path, item="sku", title=3).titles.to_list() == ["Mug"]


def test_an_empty_catalogue_is_an_error(write):
    with pytest.raises(InputError, match="holds no items"):
        read_catalog(write("id,title\n"))
