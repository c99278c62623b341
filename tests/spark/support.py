import numpy as np
import polars as pl
from polars.testing import assert_frame_equal


def orders(seed=0, rows=900):
    """A small shop's log with every awkward kind of row, one bestseller and one crawler."""
    rng = np.random.default_rng(seed)
    order = rng.integers(260, size=rows)
    user = rng.integers(70, size=260)[order]
    user = np.where(rng.random(rows) < 0.03, rng.integers(70, size=rows), user)  # shared orders
    item = (40 * rng.random(rows) ** 2).astype(int)
    order = np.concatenate([order, 300 + np.arange(70), np.full(130, 400)])
    user = np.concatenate([user, np.arange(70), np.full(130, 99)])
    item = np.concatenate([item, np.full(70, 7), np.arange(130)])
    size = len(order)

    def sometimes_empty(name, share):
        return pl.when(pl.Series(rng.random(size) > share)).then(name)

    frame = pl.DataFrame(
        {
            "order": order,
            "user": user,
            "item": item,
            "quantity": rng.choice([-2, -1, 1, 1, 1, 1, 1, 2, 3, 12], size),
            "rating": rng.integers(11, size=size) / 2,
            "time": 1_700_000_000 + 3600 * rng.integers(40, size=size),
            "event_type": rng.choice(
                ["view", "cart", "buy", "rare"], size, p=[0.6, 0.2, 0.197, 0.003]
            ),
        }
    )
    return frame.with_columns(
        sometimes_empty("user", 0.1), sometimes_empty("item", 0.01), sometimes_empty("time", 0.05)
    )


def in_s3(client, bucket, prefix):
    """The rows of the Parquet files under a prefix."""
    keys = [
        each["Key"] for each in client.list_objects_v2(Bucket=bucket, Prefix=prefix)["Contents"]
    ]
    bodies = (client.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys)
    return pl.concat(pl.read_parquet(body) for body in bodies if body)


def assert_same_lists(found, expected, *, exactly):
    """With valued scores, neighbours whose scores agree to 1e-5 may change places."""
    *query, rank, answer, _ = expected.columns
    found = found.sort(*query, rank)
    assert len(expected)
    if exactly:
        assert_frame_equal(found, expected, check_exact=True)
        return
    assert_frame_equal(found.drop(answer), expected.drop(answer), rel_tol=1e-5, abs_tol=1e-6)
    both = found.join(expected, on=[*query, answer])
    assert len(both) > 0.98 * len(expected)
    np.testing.assert_allclose(both["score"], both["score_right"], rtol=1e-5, atol=1e-6)
