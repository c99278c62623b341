"""Seeded event logs of any size, written as Parquet parts in little memory."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

_EVENTS_OF_A_USER_AND_AN_ITEM = {"shop": (10, 50), "marketplace": (4, 20)}
SHAPES = "movielens", *_EVENTS_OF_A_USER_AND_AN_ITEM
_PART = 1_000_000  # events
_SLOTS = 1 << 23  # of the table that items are drawn from
_START, _SPAN = 1_600_000_000, 10**8  # seconds


def write_log(folder, events, shape="movielens", seed=0, *, text_ids=True):
    """Writes that many events, in the order of time and with no pair twice, and returns the folder.

    "movielens" has 10,677 items at any size, a user for every 143 events, and half-star ratings.
    "shop" has about an item for every 50 events and a user for every 10, with Zipf sales.
    "marketplace" is a sparser shop: 10 M events name about 500,000 items and 2 M users.
    """
    rng, parts = np.random.default_rng(seed), -(-events // _PART)
    # Every part draws from the same few models of users. Each model stands for `parts` people, and
    # which of them took an item depends on the part, so no pair can occur in two parts.
    if shape == "movielens":
        activity = np.minimum(20 + rng.lognormal(4.0, 1.5, events // parts // 143 + 1), 20_000)
        popularity, tastes = np.minimum(rng.lognormal(0, 2.2, 10_677), 700), 20
    else:
        users, items = (events // each for each in _EVENTS_OF_A_USER_AND_AN_ITEM[shape])
        activity = np.minimum(rng.lognormal(0, 1.1, users // parts + 1), 300)
        popularity, tastes = rng.permutation((np.arange(items + 100) + 20.0) ** -0.8), 200
    items = len(popularity)
    slots = rng.permutation(items).repeat(rng.multinomial(_SLOTS, popularity / popularity.sum()))
    taste, quality = rng.integers(tastes, size=len(activity)), rng.normal(3.5, 0.45, items)

    def write(part, rng):
        size = (events + part) // parts
        model, item = np.divmod(_pairs(rng, size, activity, taste, tastes, slots, items), items)
        if shape == "movielens":
            value = {"rating": np.round(2 * rng.normal(quality[item], 0.9).clip(0.5, 5)) / 2}
        else:
            value = {"quantity": rng.geometric(0.7, size)}
        seconds = _START + (part * _SPAN + np.sort(rng.integers(_SPAN, size=size))) // parts
        frame = pl.DataFrame(
            {"user_id": model * parts + (part + item) % parts, "item_id": item, **value}
        ).with_columns(timestamp=pl.Series(seconds * 10**6).cast(pl.Datetime("us")))
        if text_ids:
            frame = frame.with_columns(
                user_id=pl.format("customer-{}", "user_id"), item_id=pl.format("SKU-{}", "item_id")
            )
        frame.write_parquet(Path(folder) / f"part-{part:05}.parquet", compression="snappy")

    Path(folder).mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(parts), rng.spawn(parts)))
    return Path(folder)


def write_later(folder, log, events):
    """Events that follow a log and are like its own: its last rows, with their users shuffled."""
    rows = pl.scan_parquet(Path(log) / "*.parquet").tail(events).collect()
    time = pl.col("timestamp")
    rows = rows.with_columns(pl.col("user_id").shuffle(0), time + (time.max() - time.min()))
    Path(folder).mkdir(parents=True, exist_ok=True)
    rows.write_parquet(Path(folder) / "part-00000.parquet", compression="snappy")


def _pairs(rng, size, activity, taste, tastes, slots, items):
    """Distinct pairs as numbers, shuffled. Half are from the items of the user's own taste."""
    pairs = np.empty(0, np.int64)
    while len(pairs) < size:
        wanted = round(1.5 * (size - len(pairs))) + 1000
        user = np.arange(len(activity)).repeat(rng.multinomial(wanted, activity / activity.sum()))
        spot = rng.random(wanted)
        spot = np.where(rng.random(wanted) < 0.5, (taste[user] + spot) / tastes, spot)
        item = slots.take((spot * _SLOTS).astype(np.int64), mode="clip")
        pairs = np.sort(np.concatenate([pairs, user * items + item]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return rng.permutation(pairs)[:size]
