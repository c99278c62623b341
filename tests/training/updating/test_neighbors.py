"""An update that searches only where it must gives the very file that a fresh fit gives."""

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.measures import MEASURES, MeasureConfig
from suchlike.training.updating import neighbors

OF_THE_PAIR = [name for name in MEASURES if neighbors._is_of_the_pair(MeasureConfig(name))]


@pytest.fixture
def patches(monkeypatch):
    """How many items had changed, each time that a table was patched. No change is too large."""
    counts, patched = [], neighbors.patched

    def counting(table, items, changed, *rest):
        counts.append(changed.sum())
        return patched(table, items, changed, *rest)

    monkeypatch.setattr(neighbors, "_MOST_CHANGED", 10)
    monkeypatch.setattr("suchlike.core.storage.stored_csr._PART", 70)
    monkeypatch.setattr("suchlike.core.storage.checked._BLOCK_BYTES", 128)
    monkeypatch.setattr(neighbors, "patched", counting)
    return counts


def random_log(rng, value):
    """Small, so that it is full of ties and repeats. Its last rows bring new users and items."""
    size = 300
    user, item = rng.integers(50, size=size), (rng.random(size) ** 2 * 60).astype(int)
    user[-2:], item[-3:-1] = rng.integers(100, 400, 2), rng.integers(100, 400, 2)
    amounts = [0.5, 2, 3, 5] if value == "rating" else [1, 1, 1, 2, -1]
    columns = {"user": user, "item": item, value: rng.choice(amounts, size)}
    return pl.DataFrame(columns).with_columns(time=1_600_000_000 + 90_001 * pl.int_range(size))


def assert_same_arrays(updated, fresh):
    ours, theirs = (each.file.archive.verified() for each in (updated, fresh))
    for arrays in ours, theirs:
        for name in "events.reading", "spare.indptr", "spare.indices", "spare.values":
            arrays.pop(name, None)
    np.testing.assert_equal(ours, theirs)
    for row in range(fresh.file.counts.items if fresh.file.spare else 0):  # some may be used up
        left, full = (each.file.spare.row(row)[0].tolist() for each in (updated, fresh))
        assert left == full[: len(left)]


@pytest.mark.parametrize("measure", [*OF_THE_PAIR[::3], "a/(a+0.3*b+0.7*c)"])
def test_a_patched_table_equals_a_fresh_one(measure, patches, monkeypatch):
    rng = np.random.default_rng(list(measure.encode()))
    monkeypatch.setattr(neighbors, "_LARGE", rng.choice([0, 10**6]))
    log = random_log(rng, rng.choice(["rating", "quantity"]))
    extras = [{"min_overlap": 2}, {"shrink": 3}, {"binary": True}, {"max_history": 8}]
    options = {"measure": measure, "k": int(rng.choice([2, 5, 12, 100]))}
    options |= {name: v for extra in extras if rng.random() < 0.3 for name, v in extra.items()}
    if rng.random() < 0.2:
        options["basket"] = "cart"
        log = log.with_columns(cart=pl.col("user") * 9 + pl.int_range(len(log)) // 98)
    user, item = str(log["user"][0]), str(log["item"][1])
    first = suchlike.fit(log[:-6], **options)
    updated = suchlike.update(first, log[-6:], remove_users=user, remove_items=item)
    rest = log.filter(pl.col("user") != int(user), pl.col("item") != int(item))
    assert_same_arrays(updated, suchlike.fit(rest, **options))
    assert len(patches) == 1
    assert 0 < patches[0] < 50


@pytest.mark.parametrize(
    "options",
    [
        {"measure": "bm25"},
        {"measure": "llr"},
        {"measure": "a/n"},
        {"measure": "cosine", "normalize": "centered"},
        {"measure": "cosine", "mutual": True},
        {"measure": "cosine", "half_life": 30},
    ],
)
def test_what_the_whole_log_decides_is_searched_again(options, patches):
    log = random_log(np.random.default_rng(0), "rating")
    updated = suchlike.update(suchlike.fit(log[:-6], k=5, **options), log[-6:])
    assert_same_arrays(updated, suchlike.fit(log, k=5, **options))
    assert not patches


def test_sums_that_float32_would_round_are_searched_again(patches):
    log = random_log(np.random.default_rng(0), "quantity").with_columns(pl.col("quantity") * 4099)
    suchlike.update(suchlike.fit(log[:-6], measure="cosine"), log[-6:])
    assert not patches


@pytest.mark.parametrize("has_spares", [False, True])
def test_a_saved_model_stays_exact_over_many_updates(tmp_path, patches, monkeypatch, has_spares):
    log, path = random_log(np.random.default_rng(1), "quantity"), tmp_path / "model"
    plain = suchlike.fit(log, measure="cosine", k=4).to_frame(n=4)
    monkeypatch.setattr(neighbors, "_LARGE", 0 if has_spares else 10**6)
    suchlike.fit(log[:-8], measure="cosine", k=4).save(path)
    for end in 294, 294, 297, 300:
        suchlike.update(path, log[280:end])
    assert_same_arrays(suchlike.load(path), suchlike.fit(log, measure="cosine", k=4))
    assert suchlike.load(path).to_frame(n=4).equals(plain)
    assert (suchlike.load(path).file.spare is not None) == has_spares
    assert len(patches) == 4
    assert patches[1] == 0
