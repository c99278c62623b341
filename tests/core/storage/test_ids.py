import numpy as np
import polars as pl
import pytest

from suchlike import InputError
from suchlike.core.storage import Texts, pack_texts
from suchlike.core.storage.ids import Ids

FIRST_RUN = [" sku 9", "0", "007", "50", "7.0", "7.05", "70", "Café"]
SECOND_RUN = ["1", "CAFÉ ", "ab"]


@pytest.fixture
def ids():
    texts = Texts(pack_texts("ids", pl.Series(FIRST_RUN + SECOND_RUN)), "ids")
    return Ids("item", texts, [0, len(FIRST_RUN), len(texts)])


def test_every_id_in_every_run_is_found(ids):
    assert ids.numbers(FIRST_RUN + SECOND_RUN) == list(range(11))
    assert [ids.find(id) for id in ["", "7", "zz", "\udc80"]] == [None] * 4


@pytest.mark.parametrize("id", ["50", 50, 50.0, np.int16(50), np.float32(50)])
def test_a_whole_number_stands_for_its_digits_and_a_lone_id_for_a_list(ids, id):
    assert ids.numbers(id) == [3]


@pytest.mark.parametrize("id", [None, True, 0.5, float("nan"), ["50"]])
def test_anything_else_is_no_id(ids, id):
    with pytest.raises(InputError, match="text or a whole number"):
        ids.number(id)


@pytest.mark.parametrize(
    ("id", "twins"),
    [
        ("7", ["007", "7.0"]),
        ("07.05", ["7.05"]),
        ("50.00", ["50"]),
        ("0.0", ["0"]),
        ("SKU9", [" sku 9"]),
        ("café", ["CAFÉ ", "Café"]),
        ("5", []),
        ("700", []),
        ("a", []),
    ],
)
def test_twins_differ_only_by_zeros_case_or_spaces(ids, id, twins):
    assert ids.twins(id) == twins


def test_an_unknown_id_is_named_with_its_twins(ids):
    with pytest.raises(InputError, match=r"no item '7'. Did you mean '007' or '7.0'\?"):
        ids.number(7)
