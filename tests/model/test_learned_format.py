"""A model with every learned section, saved in format 1, must answer alike in every release."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import suchlike

# Written by `fit().save` in version 0.1.0. Never replace it: users have files like it.
FORMAT_1 = Path(__file__).with_name("format-1-learned.model")


def fit():
    """Sixty items in six themes. Each user takes a few at random, then some in a fixed order."""
    rng, numbers = np.random.default_rng(0), np.arange(60)
    catalog = pl.DataFrame(
        {
            "item": numbers,
            "title": [f"Thing {n} of theme{n // 10}" for n in numbers],
            "tags": [[f"theme{n // 10}", f"kind{n % 4}"] for n in numbers],
            "price": rng.integers(1, 50, 60),
        }
    )
    user = np.arange(420).repeat(8)
    step = np.arange(len(user)) % 8
    item = np.where(step < 3, rng.integers(60, size=len(user)), (user + step * step) % 60)
    events = pl.DataFrame(
        {"user": user, "item": item, "time": 1_700_000_000 + np.arange(len(user))}
    )
    labels = pl.DataFrame(
        {"item": numbers, "similar_item": numbers // 10 * 10 + (numbers + 4) % 10}
    )
    return suchlike.fit(
        events, catalog=catalog, labels=labels, k=3, thorough=True, rules={"exclude": [59]}
    )


def test_it_answers_from_every_section():
    model = suchlike.load(FORMAT_1)
    model.verify()
    answers = [
        (model.similar(0, 4), {"4": 0.9900, "8": 0.3931, "6": 0.1810, "1": 0.1382}),  # past k
        (model.similar({"tags": ["theme2", "kind1"]}, 2), {"21": 0.3593, "25": 0.3213}),
        (model.recommend(0, 3), {"58": 0.7633, "18": 0.7452, "22": 0.6972}),
        (model.recommend(items=[0], n=2), {"20": 0.8345, "40": 0.8243}),
    ]
    for found, expected in answers:
        assert dict(found) == pytest.approx(expected, abs=1e-3)
    assert model.similar(0, 1, explain=True)[0].reason.source == "labels"
    assert model.recommend(0, 1, explain=True)[0].reason.shares
    assert model.info()["rules"] == {"exclude": ["59"]}


def test_it_can_be_updated():
    newer = suchlike.update(
        suchlike.load(FORMAT_1), pl.DataFrame({"user": [999], "item": [0], "time": [1_800_000_000]})
    )
    assert newer.info()["recommendations"] == "a learned second stage"
    assert len(newer.recommend(999)) == 10
