"""Small seeded fits, and the questions whose answers are kept beside them.

`python -m tests.released.samples FOLDER [NAME...]` writes a release's files: all, or those named.
Run it once, at the release: users have files like them, so they are never replaced.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import suchlike
from suchlike.data.journal import Entry, open_journal
from suchlike.training.live.clicks import with_clicks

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


def shop():
    """Four orders a customer, who moves along the ring and buys one staple again and again.

    Item 60 stops selling, item 61 takes off, and item 89 is postage.
    """
    rng, user = np.random.default_rng(0), np.arange(USERS).repeat(12)
    line = np.arange(len(user)) % 12
    item = (user + rng.integers(1, 4, (USERS, 12)).cumsum(1).ravel()) % ITEMS
    day = line // 3 * 40 + user * 7 % 40
    item = np.where((line % 3 == 2) & (rng.random(len(user)) < 0.5), user % 9 * 10, item)
    item = np.where((item == 60) & (day > 60), 61, item)
    time = 1_700_000_000 + day * DAY + user
    return pl.DataFrame({"user": user, "item": item, "time": time, "order": user * 4 + line // 3})


def next_export():
    """The shop's last week again, and then a day with a new customer and a new item."""
    week = shop().filter(pl.col("time") > pl.col("time").max() - 7 * DAY)
    user = np.array([7, 7, 8, 8, USERS, USERS, USERS])
    day = {"user": user, "item": [4, 999, 4, 999, 4, 20, 999], "time": week["time"].max() + DAY}
    return pl.concat([week, pl.DataFrame(day | {"order": 9000 + user})], how="vertical_relaxed")


def stocked():
    title = pl.when(item=89).then(pl.lit("Postage")).otherwise("title")
    return catalog().with_columns(title=title)


def after_clicks(model):
    """The model after visitors preferred the sixth item of one shelf."""
    rng, lines, events = np.random.default_rng(0), "", []
    shelf = [match.id for match in model.similar(4, 8)]
    for number in map(str, range(900)):
        ranks = rng.permutation(8).tolist()
        answer = {"request": number, "time": int(number), "shelf": "similar", "about": "4"}
        answer |= {"visitor": number, "items": [shelf[rank] for rank in ranks], "ranks": ranks}
        lines += json.dumps(answer | {"shuffled": True}) + "\n"
        events += [
            Entry(None, number, shelf[rank], None, 0, number)
            for position, rank in enumerate(ranks, 1)
            if rng.random() < (0.9 if rank == 5 else 0.2) / position
        ]
    with tempfile.TemporaryDirectory() as folder:
        with open_journal(journal := Path(folder, "live.db"), create=True) as opened:
            opened.append([events], lines)
        return with_clicks(model, model, journal)


def models():
    """Each name, with the call that fits it."""
    plain, described = events().drop("rating", "time"), {"catalog": catalog(), "k": 6}
    fit = partial(partial, suchlike.fit)
    return {
        "plain": fit(events(), k=6),
        "by-users": fit(crowds(), k=6),
        "named": fit(events(), measure="bm25", normalize="log", k=6),
        "baskets": fit(orders(), basket="order", k=6, rules={"exclude": [59]}),
        "column": fit(plain, measure="lin_ordinal", column="price", **described),
        "catalog": fit(**described),
        "blend": fit(plain, **described),
        "labels": fit(plain, labels=labels(), **described),
        "thorough": fit(drifting(), thorough=True, **described),
        "shelves-only": fit(plain, shelves_only=True, **described),
        "shop": fit(shop(), catalog=stocked(), basket="order", k=6),
        "cosine": fit(shop(), measure="cosine", basket="order", k=6),
        "clicks": lambda: after_clicks(suchlike.fit(crowds(), measure="cosine", k=8)),
    }


def questions(model):
    """Each question's name, with the call that asks it."""
    asked = {
        "similar": partial(model.similar, 4, 4),
        "similar, past k": partial(model.similar, 40, 9),
        "similar, no events": partial(model.similar, ITEMS + 1, 4),
        "record": partial(model.similar, {"tags": ["theme2", "kind1"]}, 4),
        "user": partial(model.recommend, 7, 4),
        "new user": partial(model.recommend, "nobody", 4),
        "basket": partial(model.recommend, items=[20, 8], n=4),
        "basket, no events": partial(model.recommend, items=[20, ITEMS], n=4),
        "user and basket": partial(model.recommend, 7, 4, items=[50]),
        "together": partial(model.together, 58, 4),
        "cart": partial(model.together, [86, 8], 4),
        "again": partial(model.again, 7, 4),
        "trending": partial(model.trending, 4),
        "rising": partial(model.trending, 4, rising=True),
        "rerank": partial(model.rerank, [1, 27, 60, 14, 33, 70], user=7),
        "rerank a visit": partial(model.rerank, [1, 27, 60, 14, 33, 70], after=[24, 25]),
        "shelves table": lambda **rules: model.to_frame(n=3, **rules)[::23, 2:].rows(),
        "users' table": lambda **rules: model.to_frame("recommendations", 3, **rules)[
            ::199, 2:
        ].rows(),
    }
    # Ids that a model lacks are no part of what is kept here.
    wanted = {name: ask for name, ask in asked.items() if model.catalog() or "no ev" not in name}
    every = RULES | (COLUMN_RULES if model.catalog() else {})
    ruled = {
        f"{question}; {name}": partial(ask, **rules)
        for question, ask in wanted.items()
        for name, rules in every.items()
    }
    return ruled | {
        "similar users": partial(model.similar_users, 7, 4, exclude=97),
        "audience": partial(model.audience, 4, 4),
        "audience of a record": partial(model.audience, {"tags": ["theme2", "kind1"]}, 4),
    }


def answers(model, names=None):
    """Each question's list, or "refused"."""
    asked = questions(model)
    return {name: _answer(asked[name]) for name in names or asked}


def _answer(ask):
    try:
        return [[id, float(f"{score:.6g}")] for id, score in ask()]
    except suchlike.InputError:
        return "refused"


def examples():
    """Features, grades and group sizes for a ranker, and a frame with clicks for a machine."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)).astype(np.float32)
    clicks = events().head(600).select(pl.col("user", "item").cast(pl.String), "rating")
    return X, (X[:, 0] + X[:, 1] > 0.5) * 1, np.full(40, 10), clicks


def estimators():
    """Each name, with the call that fits it."""
    X, y, sizes, clicks = examples()
    fits = {"SimListMKL": partial(suchlike.SimListMKL(trees=5).fit, X, y, sizes)}
    for name in "SimTripletBoost", "SimTripletSVM", "OnlineSimListMKL", "OASIS":
        fits[name] = partial(getattr(suchlike, name)().fit, X, y, sizes)
    for name in "FM", "FFM", "DeepFM":
        machine = getattr(suchlike, name)(factors=4, epochs=2)
        fits[name] = partial(machine.fit, clicks.drop("rating"), clicks["rating"] > 3)
    return fits


def predictions(estimator):
    X, _, _, clicks = examples()
    if hasattr(estimator, "vocabulary_"):
        return estimator.predict_proba(clicks.drop("rating").head(5))[:, 1].tolist()
    return estimator.predict(X[:5]).tolist()


def write(folder, *names):
    folder.mkdir(exist_ok=True)
    for suffix, fits, ask in (
        ("model", models(), answers),
        ("estimator", estimators(), predictions),
    ):
        for name in fits.keys() & (names or fits):
            (fitted := fits[name]()).save(folder / f"{name}.{suffix}")
            (folder / f"{name}.json").write_text(json.dumps(ask(fitted)) + "\n")
            if name == "cosine":  # It is exact and learns nothing, so every release agrees.
                kept = ask(suchlike.update(fitted, next_export()))
                (folder / "cosine-updated.json").write_text(json.dumps(kept) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]), *sys.argv[2:])
