from bisect import bisect_left

import polars as pl
import pytest

from suchlike.core.storage import Texts, pack_texts

SORTED = ["", " a", "007", "7", "A", "a", "a\0", "a\nb", "é", "\uffee", "😀"]


def packed(texts):
    return Texts(pack_texts("name", pl.Series(texts, dtype=pl.String)), "name")


@pytest.mark.parametrize("texts", [[], [""], SORTED])
def test_texts_come_back_exactly(texts, monkeypatch):
    monkeypatch.setattr("suchlike.core.storage.texts._RUN", 5)
    assert packed(texts).take(range(len(texts))) == texts
    assert packed(texts).to_series().to_list() == texts


def test_search_finds_each_text_and_the_place_for_a_new_one():
    texts = packed(SORTED)
    assert [texts.search(text, 0, len(texts)) for text in SORTED] == list(range(len(SORTED)))
    assert texts.search("B", 0, len(texts)) == SORTED.index("a")
    assert texts.search("😀", 0, 3) == 3


@pytest.mark.parametrize("before", [0, 1, 31, 32, 33])
@pytest.mark.parametrize("length", [0, 1, 31, 32, 33, 100])
def test_search_keeps_to_its_run(before, length):
    run = [f"{number:03}" for number in range(1, 2 * length, 2)]
    texts = packed(["z"] * before + run + [""] * 40)
    for text in [f"{number:03}" for number in range(2 * length + 1)]:
        assert texts.search(text, before, before + length) == before + bisect_left(run, text)
