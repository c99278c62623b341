import sys
from pathlib import Path

import pytest

CODE = """
import multiprocessing, sys
import numpy as np
import suchlike

X = np.random.default_rng(0).random((200, 3))
y = X[:, 0] > 0.5
learn = lambda: suchlike.SimListMKL(trees=2, threads=2).fit(X, y, [200]).predict(X).tolist()
fit = lambda: suchlike.fit("events.csv", measure="cosine").similar("A")
model = suchlike.load("m")
JOBS = [learn, lambda: model.similar("A"), lambda: model.similar_users("u1"), model.to_frame, fit]
JOBS += [lambda: suchlike.evaluate(model), lambda: suchlike.FM().fit(X, y)]
JOBS += [lambda: shop.similar(0, 1, only="price>0"), lambda: shop.similar(0, 1, same="tags")]

def outcome(job):
    try:
        return JOBS[job]()
    except suchlike.InputError as error:
        return "refused" if "spawn" in str(error) else error

def in_a_fork(job):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(outcome, [job]).get(100)

import polars
users = in_a_fork(2)  # An import alone does no harm.
assert users == outcome(2) != "refused"
expected = [learn(), fit(), users, *["refused"] * 6]
shop = suchlike.load(sys.argv[1])
shop.compile_rules({"same": "price"}), suchlike.evaluate, suchlike.FM
assert list(map(in_a_fork, range(len(JOBS)))) == expected
model = suchlike.load("m")
assert in_a_fork(2) == "refused"
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks by default.")
def test_a_fork_answers_or_refuses_and_never_hangs(model, tmp_path, python):
    model.save(tmp_path / "m")
    status, _, err = python(CODE, Path(__file__).parents[1] / "model/format-1-learned.model")
    assert status == 0, err
