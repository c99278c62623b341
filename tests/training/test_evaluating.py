import json

import polars as pl
import pytest

import suchlike


def means(metrics, *names):
    return [round(metrics[name].mean, 4) for name in names]


def test_n_beyond_the_catalogue_keeps_metrics_within_1(model, write_log):
    found = suchlike.evaluate(model, test=write_log(["u1,D,5"], name="test.csv"), n=100)
    assert means(found.metrics, "recall", "map", "ndcg", "precision") == [1, 0.5, 0.6309, 0.01]


def test_users_with_no_history_are_reported_apart_and_unknown_items_are_misses(model, write_log):
    test = write_log(["u1,E,1", "u1,Z,1", "u1,A,1", "new,A,1"], name="test.csv")
    found = suchlike.evaluate(model, test=test, n=1)
    assert (found.queries, found.new_queries) == (1, 1)
    assert means(found.metrics, "precision", "recall") == [1, 0.5]
    assert means(found.new_metrics, "precision") == [1]  # A is the bestseller


def test_shelves_against_labels(model):
    labels = pl.DataFrame({"item": ["A", "A", "Z"], "similar_item": ["C", "F", "A"]})
    found = suchlike.evaluate(model, labels=labels, n=3)
    assert means(found.metrics, "precision", "recall", "ndcg") == [0.3333, 0.5, 0.3869]
    assert (found.queries, found.new_queries, found.coverage) == (1, 1, 0.5)


def test_a_split_by_time_hides_the_future(ratings, write_log, tmp_path, scores):
    timed = [f"{row},2026-01-{day:02}" for day, row in enumerate(ratings, 1)]
    log = write_log(timed, "user,item,rating,time")
    suchlike.evaluate(log, split="time", share=0.25, write_to=tmp_path / "split", measure="cosine")
    past = suchlike.fit(tmp_path / "split" / "train.csv", measure="cosine", binary=True)
    assert past.info()["events"] == 12
    assert past.similar("B") == scores(A=0.6667, C=0.6667, D=0.4082)


@pytest.mark.parametrize("split", ["time", "last", "user"])
def test_a_written_split_gives_the_same_figures(store, tmp_path, split):
    model = suchlike.fit(store / "events.csv", measure="tfidf")
    found = suchlike.evaluate(model, split=split, write_to=tmp_path)
    again = suchlike.evaluate(tmp_path / "train.csv", test=tmp_path / "test.csv", measure="tfidf")
    assert again.per_query.equals(found.per_query)
    assert 0.05 < found.metrics["recall"].mean < 0.9


def test_folds_count_each_user_once(store, tmp_path):
    found = suchlike.evaluate(
        store / "events.csv", split="folds", folds=3, measure="jaccard", write_to=tmp_path
    )
    assert found.queries == found.per_query.filter("history")["id"].n_unique()
    held = sum(len(pl.read_csv(tmp_path / f"test-{fold}.csv")) for fold in (1, 2, 3))
    assert held == len(pl.read_csv(store / "events.csv"))


def test_labels_that_a_model_has_seen_cannot_test_it(store):
    labels = store / "labels.csv"
    model = suchlike.fit(store / "events.csv", labels=labels, measure="cosine")
    with pytest.raises(suchlike.InputError, match="--split labels"):
        suchlike.evaluate(model, labels=labels)
    assert suchlike.evaluate(model, split="labels").metrics["precision"].mean > 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--test events.csv", "was fitted on these events"),
        ("--split time", "needs times"),
        ("--share 20", "between 0 and 1"),
        ("--test events.csv --split user", "one at a time"),
        ("--test events.csv --measure dice", "fitted already"),
        ("--write-split .", "new or empty folder"),
    ],
)
def test_bad_requests(model, command, arguments, message):
    model.save("t.model")
    status, _, error = command("evaluate", "t.model", *arguments.split())
    assert status == 2
    assert message in error


def test_the_command(store, command):
    arguments = "evaluate", store / "events.csv", "--measure", "cosine", "-n", 5
    record = json.loads(command(*arguments, "--format", "json").out)
    recall = record["metrics"]["recall"]
    assert recall["low"] < recall["mean"] < recall["high"]
    assert f"{recall['mean']:.4f} ±" in command(*arguments).out


def test_a_models_settings_carry_over_beside_another_measure(store, tmp_path):
    settings = {"half_life": 30, "rules": {"exclude": ["0001"]}}
    model = suchlike.fit(store / "events.csv", measure="bm25", params={"b": 1}, **settings)
    direct = suchlike.evaluate(store / "events.csv", measure="cosine", **settings)
    assert suchlike.evaluate(model, measure="cosine").per_query.equals(direct.per_query)
