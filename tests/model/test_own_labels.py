"""An item's own labels bind its shelf, and change little else."""

import numpy as np
import polars as pl
import pytest

import suchlike

SIZE, K = 90, 12
ITEMS = [f"p{number:02}" for number in range(SIZE)]


@pytest.fixture(scope="module")
def data():
    random, group = np.random.default_rng(0), np.arange(SIZE) % 3
    taken = random.random((400, SIZE)) < 0.03 + 0.3 * (group == random.integers(3, size=(400, 1)))
    users, items = np.nonzero(taken[:, :-1])  # the last item has no events
    titles = [f"{['hat', 'mug', 'lamp'][g]} {random.integers(20)}" for g in group]
    return {
        "events": pl.DataFrame({"user": users, "item": np.take(ITEMS, items)}),
        "catalog": pl.DataFrame({"item": ITEMS, "title": titles, "side": ["a", "b"] * (SIZE // 2)}),
    }


@pytest.fixture(scope="module", params=["blend", "named measure", "events", "catalogue"])
def given(request, data):
    return {"k": K} | {
        "blend": data,
        "named measure": data | {"measure": "cosine"},
        "events": {"events": data["events"]},
        "catalogue": {"catalog": data["catalog"]},
    }[request.param]


@pytest.fixture(scope="module")
def plain(given):
    return suchlike.fit(**given)


def marks(*rows):
    return pl.DataFrame(rows, ["item", "similar_item", "label"], orient="row")


def shelf(model, item, n=K, **rules):
    return [match.id for match in model.similar(item, n, **rules)]


def test_marks_bind_every_kind_of_list_and_can_be_withdrawn(given, plain, tmp_path):
    before = shelf(plain, "p00", 20)
    wrong, right = [before[0], before[15]], [before[5], "p01"]
    labels = marks(*[("p00", id, 0) for id in wrong], *[("p00", id, 1) for id in right])
    suchlike.update(plain, labels=labels).save(tmp_path / "m")
    expected = right + [id for id in before if id not in wrong + right]
    for model in suchlike.load(tmp_path / "m"), suchlike.fit(**given, labels=labels):
        for n in 1, K, 18:
            assert shelf(model, "p00", n) == expected[:n]
        assert not {*wrong} & {*shelf(model, "p00", SIZE, exclude=expected[2:14])}
        scores = [match.score for match in model.similar("p00", 18)]
        assert scores == sorted(scores, reverse=True) and scores[0] > scores[1] > scores[2]
        assert model.similar("p00", 1, explain=True)[0].reason.text.startswith(
            "labelled as similar"
        )
        ours, theirs = (each.to_frame(n=18) for each in (model, plain))
        assert ours.filter(item="p00")["similar_item"].to_list() == expected[:18]
        others = pl.col("item") != "p00"
        assert ours.filter(others).equals(theirs.filter(others))

    (tmp_path / "marks.csv").write_text(labels.with_columns(label=None).write_csv())
    withdrawn = suchlike.update(model, labels=tmp_path / "marks.csv")
    assert withdrawn.to_frame().equals(plain.to_frame())


def test_a_wrong_item_is_replaced_in_a_full_shelf(plain):
    before = shelf(plain, "p00", K + 1)
    assert shelf(suchlike.update(plain, labels=marks(("p00", before[0], 0))), "p00") == before[1:]


def test_many_marks_that_teach_nothing_keep_the_blend(data):
    plain = suchlike.fit(**data, k=K)
    cards = {item: shelf(plain, item) for item in ITEMS[:45]}
    labels = marks(*[(i, cards[i][place], place) for i in cards for place in (0, 1)])
    for model in suchlike.update(plain, labels=labels), suchlike.fit(**data, labels=labels, k=K):
        assert all(shelf(model, item, K - 1) == cards[item][1:] for item in cards)
        assert model.recommenders.blend.labels is None


def test_the_order_of_right_items_and_the_last_row_of_a_pair(data):
    ranked = pl.DataFrame({"item": "p00", "similar_item": ITEMS[1:5], "rank": [4, 3, 2, 1]})
    model = suchlike.fit(**data, measure="cosine", labels=ranked)
    assert shelf(model, "p00", 4) == ["p04", "p03", "p02", "p01"]
    rows = [("p00", "p04", 1), ("p00", "p04", 0), ("p00", "p89", 1), ("p89", "p00", 1)]
    model = suchlike.update(model, labels=marks(*rows, ("p00", "p03", None)))
    assert shelf(model, "p00", 3) == ["p89", "p02", "p01"]
    assert shelf(model, "p00", 1, only={"side": "a"}) == ["p02"]
    assert shelf(model, "p89") == ["p00"]


def test_a_triplet_binds_nothing(data):
    plain = suchlike.fit(data["events"], measure="cosine")
    triplet = {"item": ["p00"], "similar_item": "p01", "less_similar_item": shelf(plain, "p00")[0]}
    assert shelf(suchlike.update(plain, labels=pl.DataFrame(triplet)), "p00") == shelf(plain, "p00")


def test_evaluation_scores_predictions_and_not_the_labels_given(data):
    plain = suchlike.fit(data["events"], measure="cosine")
    test = marks(*[("p00", id, 1) for id in shelf(plain, "p00", 2)])
    model = suchlike.update(plain, labels=marks(("p00", "p01", 1), ("p00", "p02", 1)))
    ours, theirs = (suchlike.evaluate(each, labels=test, n=2) for each in (model, plain))
    assert str(ours) == str(theirs)
