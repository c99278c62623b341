import polars as pl
import pytest

from suchlike.core.errors import InputError
from suchlike.data import read_labels


def test_ranked_lists(write):
    labels = read_labels(write("Rank;Similar Item;Item\n1;7.0;007\n2;;007\n3;NA;007\n"))
    assert labels.item.to_list() == ["007", "007"]
    assert labels.similar_item.to_list() == ["7.0", "NA"]
    assert (labels.rank.to_list(), labels.label, labels.less_similar_item) == ([1, 3], None, None)
    assert "Skipped 1 row with an empty id." in labels.notes


def test_triplets_and_grades():
    columns = {"item": 1, "similar_item": 2, "less_similar_item": [3.0, None], "label": True}
    labels = read_labels(pl.DataFrame(columns))
    assert (labels.less_similar_item.to_list(), labels.label.to_list()) == (["3", None], [1, 1])


@pytest.mark.parametrize("text", ["1,2\n3,4\n", "1,2,\n3,4,\n", "similar_sku,sku\n2,1\n4,3\n"])
def test_pairs_need_no_particular_header(write, text):
    assert read_labels(write(text)).similar_item.to_list() == ["2", "4"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n", "Add a first line"),
        ("item,other\n1,2\n", "Rename the right one to 'similar_item'"),
        ("item,similar_item\n", "holds no pairs"),
        ("item,similar_item,rank\n1,2,first\n", "line 2, column 'rank': 'first'"),
    ],
)
def test_bad_labels_are_explained(write, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(write(text))
