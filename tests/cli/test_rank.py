from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from suchlike.evaluation.splits import query_folds, rotation
from suchlike.ranking import LEARNERS, SimListMKL
from tests.ranking.support import planted


def write(name, seed=0, lists=12):
    X, y, _ = planted(lists, seed=seed)
    lines = [
        f"{grade} qid:{at // 20} " + " ".join(f"{n}:{x}" for n, x in enumerate(row, 1)) + " # a"
        for at, (grade, row) in enumerate(zip(y, X, strict=True))
    ]
    Path(name).write_text("\n".join(lines))
    return lines


@pytest.fixture
def rank(command):
    write("train.txt")
    return lambda *arguments: command("rank", *arguments)


def test_train_then_predict_in_the_order_of_the_lines(rank):
    lines = write("test.txt", seed=1)
    options = "--validation", "test.txt", "--param", "trees=7", "--threads", 1
    status, out, err = rank("train", "train.txt", "-o", "learner", *options)
    assert (status, out) == (0, "")
    assert "Validation: MAP" in err
    assert "Largest shares: feature 1 " in err
    learner = SimListMKL.load("learner")
    assert learner.trees == 7

    order = np.random.default_rng(0).permutation(len(lines))
    Path("mixed.txt").write_text("\n".join(lines[at] for at in order))
    X, y, sizes = planted(12, seed=1)
    X = np.insert(X, 0, 0, axis=1)
    status, out, err = rank("predict", "learner", "mixed.txt")
    assert_allclose(np.float32(out.split()), learner.predict(X)[order])
    assert f"MAP {learner.score(X, y, sizes):.4f}" in err


def test_a_file_may_have_fewer_or_more_features_than_training_had(rank):
    rank("train", "train.txt", "-o", "learner", "--learner", "okwl")
    Path("few.txt").write_text("0 qid:1 1:3\n")
    Path("more.txt").write_text("0 qid:1 1:3 9:5\n")
    few, more = rank("predict", "learner", "few.txt"), rank("predict", "learner", "more.txt")
    assert float(few.out) == float(more.out)
    assert "Ignoring the features after 4" in more.err


def test_compare_takes_files_as_folds_or_deals_its_own(rank):
    write("b.txt", seed=1), write("c.txt", seed=2)
    status, out, err = rank("compare", "train.txt", "b.txt", "c.txt", "--threads", 1)
    rows = [line.split() for line in out.splitlines()[1:]]
    assert (status, sorted(row[0] for row in rows)) == (0, sorted(LEARNERS))
    assert float(rows[0][1]) >= float(rows[-1][1]) > 0.7
    assert "36 queries in 3 folds" in err
    assert "12 queries in 5 folds" in rank("compare", "train.txt", "--learner", "OASIS").err


def test_each_query_is_tested_once_and_never_in_training():
    masks = np.array(list(rotation(query_folds(23, 5, seed=0))))
    assert (masks.sum(axis=1) == 1).all()
    assert (masks[:, 2].sum(axis=0) == 1).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train train.txt -o train.txt", "so it stays"),
        ("train train.txt -o out --learner SimListMLK", "Did you mean 'SimListMKL'"),
        ("train train.txt -o out --param tree=3", "Did you mean 'trees'"),
        ("train train.txt -o out --param trees", "NAME=VALUE"),
        ("train train.txt -o out --param trees=0", "trees must be"),
        ("train plain.txt -o out", "not in LETOR form"),
        ("train wide.txt -o out", "limit is 10,000"),
        ("predict train.txt train.txt", "not an estimator"),
        ("compare train.txt --folds 2", "3 or more"),
        ("compare train.txt --folds 50", "there are 12"),
    ],
)
def test_bad_input_gets_a_message(rank, arguments, message):
    Path("plain.txt").write_text("1 1:0.5\n")
    Path("wide.txt").write_text("1 qid:1 99999999:0.5\n")
    status, _, err = rank(*arguments.split())
    assert status == 2
    assert message in err
    assert not Path("out").exists()
