"""Learning from clicks, on an audience whose tastes and habits are planted."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

import suchlike
from suchlike.core.storage.sections import Arrays
from suchlike.data.journal import Entry, open_journal
from suchlike.recommenders.clicks import ABSENT, ClickModel, features
from suchlike.training.live import clicks
from suchlike.training.live.impressions import position_bias, read_impressions

ITEMS = [f"i{number:02}" for number in range(12)]
LOVED = "i07"


@pytest.fixture(scope="module")
def plain():
    """The higher an item's number, the lower it is on every shelf."""
    rows = [(f"u{user}", item) for user in range(14) for item in ITEMS[: user + 1]]
    return suchlike.fit(pl.DataFrame(rows, ["user", "item"], orient="row"), measure="jaccard")


def ids(matches):
    return [match.id for match in matches]


def visit(journal, model, chance, count=1500, clicker=None):
    """Position p is looked at 1/p of the time, and a fifth of the lists are shuffled."""
    rng, lines, events, shelf = np.random.default_rng(0), "", [], ids(model.similar("i00"))
    for number in map(str, range(count)):
        ranks = rng.permutation(10).tolist() if (shuffled := rng.random() < 0.2) else range(10)
        items = [shelf[rank] for rank in ranks]
        answer = {"request": number, "time": int(number), "shelf": "similar", "items": items}
        answer |= {"visitor": number, "about": "i00", "ranks": [*ranks], "shuffled": shuffled}
        lines += json.dumps(answer) + "\n"
        events += [
            Entry(None, (clicker or {}).get(item, number), item, None, 0, number)
            for position, item in enumerate(items, 1)
            if rng.random() < chance(item) / position
        ]
    with open_journal(journal, create=True) as opened:
        opened.append([events], lines)
    return journal


@pytest.fixture(scope="module")
def taught(plain, tmp_path_factory):
    # The first item gets the most clicks, but only since it is first.
    journal = tmp_path_factory.mktemp("clicks") / "live.db"
    visit(journal, plain, lambda item: 0.9 if item == LOVED else 0.2)
    with open_journal(journal) as opened:
        assert position_bias(read_impressions(opened, {})) == pytest.approx(1, abs=0.15)
    clicks.with_clicks(plain, plain, journal).save(journal.with_name("m"))
    return suchlike.load(journal.with_name("m"))


def test_an_item_that_is_clicked_whenever_it_is_seen_moves_up(plain, taught):
    assert ids(plain.similar("i00")).index(LOVED) == 6
    (first,) = shelf = taught.similar("i00", 1, explain=True)
    assert (first.id, first.score, shelf.ranks) == (LOVED, plain.similar("i00")[0].score, [6])
    assert [*taught.info()["click_models"]] == ["similar"]
    assert taught.recommend("u3") == plain.recommend("u3")


@pytest.mark.parametrize("rules", [{}, {"pin": ["i09"], "exclude": ["i02"]}])
def test_an_export_has_the_same_lists_under_the_same_rules(taught, rules):
    shelves = taught.to_frame(n=3, **rules).group_by("item").agg("similar_item")
    assert dict(shelves.rows()) == {item: ids(taught.similar(item, 3, **rules)) for item in ITEMS}
    assert ids(taught.similar("i00", 2, **rules))[: 1 + bool(rules)] == [
        *rules.get("pin", ()),
        LOVED,
    ]


def test_an_update_without_a_journal_keeps_it_but_yields_to_labels(taught):
    renumbered = suchlike.update(taught, remove_items=["i01"])
    assert ids(renumbered.similar("i00", 1)) == [LOVED]
    labels = pl.DataFrame({"item": ["i00"], "similar_item": ["i03"]})
    assert ids(suchlike.update(taught, labels=labels).similar("i00", 1)) != [LOVED]


def test_nothing_is_kept_where_the_order_is_right_or_one_visitor_clicks(plain, tmp_path):
    chances = {item: 0.8 / (1 + ITEMS.index(item)) for item in ITEMS} | {LOVED: 10}
    journal = visit(tmp_path / "live.db", plain, chances.get, clicker={LOVED: "keen"})
    assert clicks.with_clicks(plain, plain, journal) is plain


@pytest.mark.parametrize(
    ("name", "users"), [*zip(clicks.MACHINES, [9, 9, 0, 0], strict=True), ("FFM", 9)]
)
def test_scores_are_those_of_the_machine(name, users, monkeypatch):
    if name == "DeepFM":
        pytest.importorskip("optax")
    rng, machine = np.random.default_rng(0), clicks.MACHINES[name](epochs=3, l2=0)
    monkeypatch.setattr(clicks, "MACHINES", {name: lambda **_: machine})
    item, about, user, rank = rng.integers(0, 9, (4, 400)) + np.array(
        [[0], [ABSENT], [ABSENT], [0]]
    )
    columns, values = features(9, item, about, user.clip(max=users - 1), rank)
    examples = clicks._Examples(columns, values, (item + about) % 2 == 0, np.ones(400))
    meta, arrays = clicks._train(np.empty(0, int), 0, name, examples).pack()
    scores = ClickModel.unpack(meta, Arrays(arrays)).scores(columns, values)
    dense = np.zeros((400, columns.max() + 1), np.float32)
    np.put_along_axis(dense, columns, values, axis=1)
    expected = machine.decision_function(csr_array(dense[:, np.unique(columns)]))
    assert scores - scores[0] == pytest.approx(expected - expected[0], abs=1e-4)
