import html
import re

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.training.report import of_model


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


def words(page):
    return " ".join(
        html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.S)).split()
    )


def test_it_opens_with_each_shelf_beside_the_best_simple_rule(store_model):
    text, validation = words(of_model(store_model)), store_model.file.metadata.validation
    test = validation["blend"].comparison
    best, popular = (test.baselines[name]["ndcg"] for name in (test.best_baseline, "bestsellers"))
    assert f"{test.best_baseline} alone, by {test.ranker['ndcg'] / best - 1:.0%}" in text
    assert re.search(f"Similar items It uses a blend.*? bestsellers {popular:.3f} For you It", text)
    assert all(f" {title} It uses " in text for title in ["Buy again", "Bought together"])
    assert "best of these" in text  # and not "chosen", since the blend ranks the shelves
    assert "after an update" not in text

    name, shown = re.search(r"Similar to “ (.*?) ” The shelf (.*?) Events alone", text).groups()
    ids = [id for id in store_model.file.items.texts.to_series() if store_model.title(id) == name]
    assert shown in [
        " ".join(store_model.title(m.id) for m in store_model.similar(id)) for id in ids
    ]


def test_it_warns_when_bestsellers_win_and_when_scores_are_older_than_the_counts():
    rng = np.random.default_rng(0)
    events = pl.DataFrame({"user": np.arange(900).repeat(4), "item": rng.zipf(1.3, 3600) % 150})
    model = suchlike.fit(events)
    assert "Bestsellers do as well or better" in of_model(model)
    assert "from after an update" in of_model(suchlike.update(model, events.head(5) + 1000))


def test_a_catalogue_alone_claims_no_score(store):
    text = words(of_model(suchlike.fit(catalog=store / "catalog.csv")))
    assert "not tested on held-out data" in text
    assert not re.search("held out|NDCG|For you", text)
