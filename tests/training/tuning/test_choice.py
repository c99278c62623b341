import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.core.csr import CSR
from suchlike.evaluation import splits
from suchlike.measures import KNNConfig, MeasureConfig
from suchlike.training.tuning import space, tasks
from suchlike.training.tuning.search import HyperparameterSearch
from tests.brute_force import as_lists, presence, random_matrix, ranked


@pytest.fixture(scope="module")
def chosen(store):
    return suchlike.fit(store / "events.csv")


def test_the_winner_is_the_best_on_its_leaderboard_and_beats_both_baselines(chosen):
    for purpose, board in chosen.file.archive.facts["leaderboards"].items():
        best, *others = board["standings"]
        assert best["role"] == "chosen"
        assert chosen.info()[purpose] == best["name"]
        assert best["over_cosine"]["low"] > 0
        assert [row["role"] for row in others].count("baseline") == 2


def test_nothing_public_rests_on_one_person(chosen):
    facts, ones = chosen.file.archive.facts, presence(chosen.file.histories.whole.to_scipy())
    assert facts["baskets"]["by"] == "items"
    for table in chosen.file.shelves.whole, chosen.file.baskets.whole:
        assert (ones.T @ ones)[table.row_of_entries(), table.indices].min() >= 2


def test_the_seed_decides_and_threads_and_row_order_do_not(store, chosen):
    events = pl.read_csv(store / "events.csv", infer_schema=False)
    again = suchlike.fit(events.reverse(), threads=1)
    assert again.file.archive.facts == chosen.file.archive.facts
    assert again.to_frame("recommendations").equals(chosen.to_frame("recommendations"))


def test_settings_that_the_user_gave_hold_in_every_trial(store):
    boards = suchlike.compare(store / "events.csv", shrink=7, mutual=False, min_overlap=3)
    for board in boards.values():
        tried = [row["similarity"] for row in board["standings"] if row["similarity"]]
        assert {(s["shrink"], s["mutual"], s["min_overlap"]) for s in tried} == {(7, False, 3)}


def test_labels_pick_the_measure_that_made_them(store):
    source = suchlike.fit(store / "events.csv", measure="intersection", min_overlap=2, value="none")
    labels = source.to_frame().select("item", "similar_item")
    board = suchlike.compare(store / "events.csv", labels=labels, value="none")["shelves"]
    assert board["method"] == "the labels"
    assert board["standings"][0]["ndcg"]["mean"] == pytest.approx(1)


def test_small_data_gets_the_default_and_is_told(ratings, write_log, command):
    _, _, summary = command("fit", write_log(ratings), "-o", "small.model")
    assert "cosine on presence, overlap of 2 or more" in summary
    assert "too small to tell" in summary


@pytest.mark.parametrize("by", ["items", "users"])
def test_a_trial_of_recommendations_equals_brute_force(by):
    matrix = random_matrix(0, 80, 60, [1, 2, 4], density=0.25)
    task = tasks.Recommendations.at_random(CSR.from_scipy(matrix), None, seed=0, threads=1)
    known = task.users.rows.to_scipy()
    nearest = suchlike.neighbors(known if by == "users" else known.T, 5).toarray().astype(float)
    scores = nearest @ known.toarray() if by == "users" else known.toarray() @ nearest
    scores = np.where((scores > 0) & (presence(known) == 0), scores, np.nan)[task.queries]
    task.lists([KNNConfig(MeasureConfig(), 9, by)], 99)  # whose neighbours the next trial reuses
    (lists,) = task.lists([KNNConfig(MeasureConfig(), 5, by)], 99)
    assert as_lists(lists) == ranked(scores, presence(known).sum(axis=0), 20)


def test_a_large_log_is_sampled_by_person():
    baskets = CSR.from_scipy(random_matrix(1, 2000, 10))
    owners = np.arange(2000) // 4
    known, unseen = splits.by_person(owners, 500 / len(baskets.indices), seed=0)
    assert not set(owners[known]) & set(owners[unseen])
    assert baskets.sizes()[[*known, *unseen]].sum() == pytest.approx(500, rel=0.3)


def test_a_sample_keeps_its_people_whole_and_drops_the_items_that_it_misses(monkeypatch):
    monkeypatch.setattr(tasks, "MAX_ENTRIES", 200)
    matrix, owners = random_matrix(3, 400, 500, [1, 2, 3], density=0.01), np.arange(400) // 2
    rows = CSR.from_scipy(matrix)
    known, unseen = splits.by_person(owners, 200 / len(rows.indices), seed=0)
    seen = np.flatnonzero(presence(matrix)[[*known, *unseen]].any(axis=0))
    task = tasks.Shelves.from_behaviour(rows, owners, False, seed=0, threads=1)
    assert len(task.items) == len(seen) < 250
    assert np.array_equal(task.items.rows.to_scipy().toarray().T, matrix.toarray()[known][:, seen])
    assert np.array_equal(task.items.owners, owners[known])


def test_ease_is_skipped_where_it_would_not_fit(monkeypatch):
    task = tasks.Recommendations.at_random(CSR.from_scipy(random_matrix(2, 50, 40)), None, 0, 1)
    contest = HyperparameterSearch(task, space.SearchSpace(task.items, None, True, False, {}))
    assert "ease" in {recipe.similarity.measure for recipe in contest.space.starts()}
    monkeypatch.setattr(space, "_MAX_BYTES", 100)
    assert "ease" not in {recipe.similarity.measure for recipe in contest.space.starts()}
