import re

import polars as pl
import pytest

import suchlike


def test_the_page_is_self_contained_and_titles_stay_text(store, tmp_path):
    catalog = pl.read_csv(store / "catalog.csv", infer_schema=False)
    catalog = pl.DataFrame({"item": catalog[:, 0], "title": "<script>alert(1)</script>"})
    report = tmp_path / "report.html"
    suchlike.compare(store / "events.csv", catalog=catalog, measures=["jaccard"], report=report)
    page = report.read_text(encoding="utf-8")
    assert page.count("&lt;script&gt;") == 21  # the example, and two shelves of ten
    assert not re.search(r"<script|src=|href=|url\(", page)
    assert page.count('<svg class="plot"') == 4


def test_it_never_overwrites_anything_but_a_page(store):
    with pytest.raises(suchlike.InputError, match=r"end its name with \.html"):
        suchlike.fit(store / "events.csv", report=store / "events.csv")


def test_a_fit_with_nothing_to_compare_says_so(ratings, write_log, tmp_path):
    suchlike.fit(write_log(ratings), report=tmp_path / "report.html")
    assert "too small" in (tmp_path / "report.html").read_text(encoding="utf-8")
