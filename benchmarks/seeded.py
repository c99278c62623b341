"""Seeded items × users matrices with the shapes of large real logs."""

import numpy as np
from scipy import sparse


def movielens_shaped(scale=1.0, seed=0):
    """10,677 items, 69,878 users and 10 M half-star ratings; every user has about 20 or more."""
    rng = np.random.default_rng(seed)
    items, users = 10_677, round(69_878 * scale)
    activity = np.minimum(20 + rng.lognormal(4.0, 1.5, users), 20_000)
    popularity = np.minimum(rng.lognormal(0, 2.2, items), 700)
    matrix = _draw(rng, popularity, activity, round(10_000_000 * scale), tastes=20)
    stars = rng.normal(3.5, 0.45, items).repeat(np.diff(matrix.indptr))
    stars += rng.normal(0, 0.4, users)[matrix.indices] + rng.normal(0, 0.85, matrix.nnz)
    matrix.data = (np.round(stars.clip(0.5, 5) * 2) / 2).astype(np.float32)
    return matrix


def shop_shaped(scale=1.0, seed=0):
    """500,000 items with Zipf sales, 2 M mostly occasional users and 11 M purchases."""
    rng = np.random.default_rng(seed)
    items, users = round(500_000 * scale), round(2_000_000 * scale)
    activity = np.minimum(rng.lognormal(0, 1.1, users), 300)
    popularity = rng.permutation((np.arange(items) + 20.0) ** -0.8)
    return _draw(rng, popularity, activity, round(11_000_000 * scale), tastes=200)


def _draw(rng, popularity, activity, events, tastes):
    """Distinct events, half of them from the items of the user's own taste."""
    items, users = len(popularity), len(activity)
    taste = rng.integers(tastes, size=users)
    shares = popularity.cumsum() / popularity.sum()
    names = rng.permutation(items)  # so that neighbours do not lie side by side
    pairs = np.empty(0, np.int64)
    while len(pairs) < events:
        wanted = round(1.3 * (events - len(pairs))) + 1000
        user = np.arange(users).repeat(rng.multinomial(wanted, activity / activity.sum()))
        spot = rng.random(wanted)
        spot = np.where(rng.random(wanted) < 0.5, (taste[user] + spot) / tastes, spot)
        item = names[shares.searchsorted(spot).clip(max=items - 1)]
        pairs = np.sort(np.concatenate([pairs, item * users + user]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    pairs = np.delete(pairs, rng.choice(len(pairs), len(pairs) - events, replace=False))
    where = tuple(part.astype(np.int32) for part in np.divmod(pairs, users))
    return sparse.csr_array((np.ones(events, np.float32), where), (items, users))
