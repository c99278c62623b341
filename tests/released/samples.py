"""Small seeded fits of every kind, and the questions whose answers are kept beside them.

`python -m tests.released.samples FOLDER` writes a release's files. Run it once, at the release:
users have files like them, so they are never replaced.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

import suchlike

ITEMS, USERS = 90, 420
DAY = 86_400
RULES = {
    "none": {},
    "exclude": {"exclude": [1, 2, 11]},
    "narrow": {"allow": [5, 27, 44, 63, 71, 88]},
    "boost": {"boost": {"14": 3.0}, "pin": [33]},
    "again": {"bought_again": True},
}
COLUMN_RULES = {"same": {"same": "tags"}, "caps": {"only": "price<30", "at_most": {"brand": 1}}}


def catalog():
    """Nine themes of ten items, and three items that nobody has taken."""
    numbers = np.arange(ITEMS + 3)
    return pl.DataFrame(
        {
            "item": numbers,
            "title": [f"Thing {n} of theme{n // 10 % 9}" for n in numbers],
            "tags": [[f"theme{n // 10 % 9}", f"kind{n % 4}"] for n in numbers],
            "brand": [f"brand{n % 7}" for n in numbers],
            "price": np.random.default_rng(0).integers(1, 50, len(numbers)),
        }
    )


def events():
    """Each user takes three items at random, then five that follow one another."""
    rng, user = np.random.default_rng(0), np.arange(USERS).repeat(8)
    step = np.arange(len(user)) % 8
    item = np.where(step < 3, rng.integers(ITEMS, size=len(user)), (user + step * 2) % ITEMS)
    time = 1_700_000_000 + step * 9 * DAY + user
    return pl.DataFrame(
        {"user": user, "item": item, "rating": rng.integers(1, 6, len(user)), "time": time}
    )


def drifting():
    """Each user moves along a ring of items, so their newest say what is next."""
    rng, user = np.random.default_rng(0), np.arange(USERS).repeat(12)
    item = (user + rng.integers(1, 4, (USERS, 12)).cumsum(1).ravel()) % ITEMS
    time = 1_700_000_000 + np.arange(len(user)) % 12 * 9 * DAY + user
    return pl.DataFrame(
        {"user": user, "item": item, "rating": rng.integers(1, 6, len(user)), "time": time}
    )


def crowds():
    """Many small crowds that each share one random set of items, which suits user neighbours."""
    rng = np.random.default_rng(0)
    tastes = np.array([rng.permutation(ITEMS)[:14] for _ in range(USERS // 4)]).repeat(4, axis=0)
    item = rng.permuted(tastes, axis=1)[:, :10].ravel()
    return pl.DataFrame({"user": np.arange(USERS).repeat(10), "item": item})


def orders():
    """Two orders a customer, with some guests and some returns."""
    row, rng = pl.int_range(pl.len()), np.random.default_rng(1)
    return events().select(
        "item",
        "time",
        order=row // 4,
        user=pl.when(pl.col("user") % 10 > 0).then("user"),
        quantity=pl.Series(rng.choice([1, 1, 2, 3, 5, -1], 8 * USERS)),
    )


def labels():
    numbers = np.arange(ITEMS)
    return pl.DataFrame({"item": numbers, "similar_item": numbers // 10 * 10 + (numbers + 4) % 10})


def models():
    plain, described = events().drop("rating", "time"), {"catalog": catalog(), "k": 6}
    yield "plain", suchlike.fit(events(), k=6)
    yield "by-users", suchlike.fit(crowds(), k=6)
    yield "named", suchlike.fit(events(), measure="bm25", normalize="log", k=6)
    yield "baskets", suchlike.fit(orders(), basket="order", k=6, rules={"exclude": [59]})
    yield "column", suchlike.fit(plain, measure="lin_ordinal", column="price", **described)
    yield "catalog", suchlike.fit(**described)
    yield "blend", suchlike.fit(plain, **described)
    yield "labels", suchlike.fit(plain, labels=labels(), **described)
    yield "thorough", suchlike.fit(drifting(), thorough=True, **described)
    yield "shelves-only", suchlike.fit(plain, shelves_only=True, **described)


def answers(model):
    """Each question's list, or "refused"."""
    asked = {
        "similar": lambda **rules: model.similar(4, 4, **rules),
        "similar, past k": lambda **rules: model.similar(40, 9, **rules),
        "similar, no events": lambda **rules: model.similar(ITEMS + 1, 4, **rules),
        "record": lambda **rules: model.similar({"tags": ["theme2", "kind1"]}, 4, **rules),
        "user": lambda **rules: model.recommend(7, 4, **rules),
        "new user": lambda **rules: model.recommend("nobody", 4, **rules),
        "basket": lambda **rules: model.recommend(items=[20, 8], n=4, **rules),
        "basket, no events": lambda **rules: model.recommend(items=[20, ITEMS], n=4, **rules),
        "user and basket": lambda **rules: model.recommend(7, 4, items=[50], **rules),
        "shelves table": lambda **rules: model.to_frame(n=3, **rules)[::23, 2:].rows(),
        "users' table": lambda **rules: model.to_frame("recommendations", 3, **rules)[
            ::199, 2:
        ].rows(),
    }
    # Ids that a model lacks are no part of what is kept here.
    wanted = {name: ask for name, ask in asked.items() if model.catalog() or "no ev" not in name}
    every = RULES | (COLUMN_RULES if model.catalog() else {})
    found = {
        f"{question}; {name}": _answer(ask, rules)
        for question, ask in wanted.items()
        for name, rules in every.items()
    }
    return found | {"similar users": _answer(lambda: model.similar_users(7, 4, exclude=97), {})}


def _answer(ask, rules):
    try:
        return [[id, float(f"{score:.6g}")] for id, score in ask(**rules)]
    except suchlike.InputError:
        return "refused"


def examples():
    """Features, grades and group sizes for a ranker, and a frame with clicks for a machine."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)).astype(np.float32)
    clicks = events().head(600).select(pl.col("user", "item").cast(pl.String), "rating")
    return X, (X[:, 0] + X[:, 1] > 0.5) * 1, np.full(40, 10), clicks


def estimators():
    X, y, sizes, clicks = examples()
    for name in "SimListMKL", "SimTripletBoost", "SimTripletSVM", "OnlineSimListMKL", "OASIS":
        few_trees = {"trees": 5} if name == "SimListMKL" else {}
        yield name, getattr(suchlike, name)(**few_trees).fit(X, y, sizes)
    for name in "FM", "FFM", "DeepFM":
        machine = getattr(suchlike, name)(factors=4, epochs=2)
        yield name, machine.fit(clicks.drop("rating"), clicks["rating"] > 3)


def predictions(estimator):
    X, _, _, clicks = examples()
    if hasattr(estimator, "vocabulary_"):
        return estimator.predict_proba(clicks.drop("rating").head(5))[:, 1].tolist()
    return estimator.predict(X[:5]).tolist()


def write(folder):
    folder.mkdir(exist_ok=True)
    for suffix, fitted, ask in (
        ("model", models(), answers),
        ("estimator", estimators(), predictions),
    ):
        for name, each in fitted:
            each.save(folder / f"{name}.{suffix}")
            (folder / f"{name}.json").write_text(json.dumps(ask(each)) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
