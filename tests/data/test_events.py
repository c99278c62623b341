import subprocess
import sys
from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from suchlike.core.errors import InputError
from suchlike.data import Events, read_events
from suchlike.data.matrices import sorting
from tests.data.support import entries_of, history_of


def random_events(seed, kind):
    random = np.random.default_rng(seed)
    count, users, items = random.integers(0, 120), random.integers(1, 7), random.integers(1, 7)
    basket = random.integers(25, size=count, dtype=np.int32)
    values = random.integers(-3, 5, count).astype(np.float32)
    return Events(
        users=pl.Series([f"u{n}" for n in range(users)]),
        items=pl.Series([f"i{n}" for n in range(items)]),
        user=random.integers(-1, users, 25, dtype=np.int32)[basket],
        item=random.integers(items, size=count, dtype=np.int32),
        basket=basket,
        value=None if kind == "presence" else values,
        time=random.integers(-2, 4, count) if seed % 2 else None,
        kind=kind,
    )


def slow_merge(events, row_of):
    times = np.zeros(len(events)) if events.time is None else events.time
    merged = defaultdict(float)
    for at in sorted(range(len(events)), key=lambda at: times[at]):
        pair = int(row_of[at]), int(events.item[at])
        value = 1 if events.value is None else float(events.value[at])
        merged[pair] = merged[pair] + value if events.kind == "quantity" else value
    return dict(sorted(merged.items()))


def slow_cancel(events, net, owner):
    """Takes back one unit at a time."""
    times = defaultdict(lambda: -99)
    for at in range(len(events) if events.time is not None else 0):
        pair = events.basket[at], events.item[at]
        times[pair] = max(times[pair], events.time[at])
    units = defaultdict(list)
    for basket, item in sorted(net, key=lambda pair: (times[pair], net[pair] < 0)):
        held, count = units[owner[basket], item], int(net[basket, item])
        held[:] = held + [basket] * count if count >= 0 else held[:count]
    return {(b, item): held.count(b) for (_, item), held in units.items() for b in held}


@pytest.mark.parametrize("kind", ["presence", "rating", "quantity"])
@pytest.mark.parametrize("key_bits", [63, 9])
def test_by_user_matches_a_slow_merge(kind, key_bits, monkeypatch):
    monkeypatch.setattr(sorting, "_KEY_BITS", key_bits)
    monkeypatch.setattr(sorting, "_BAND_EVENTS", key_bits)
    for seed in range(40):
        events = random_events(seed, kind)
        merged = slow_merge(events, events.user).items()
        expected = [(p, v) for p, v in merged if p[0] >= 0 and (kind != "quantity" or v > 0)]
        matrix = events.by_user()
        assert list(entries_of(matrix).items()) == expected
        assert (len(matrix), matrix.width) == (len(events.users), len(events.items))
        assert (matrix.values is None) == (kind == "presence")


@pytest.mark.parametrize("kind", ["presence", "rating", "quantity"])
def test_by_basket_matches_a_slow_merge(kind):
    for seed in range(60):
        events = random_events(seed, kind)
        user_of = dict(zip(events.basket.tolist(), events.user.tolist(), strict=True))
        expected = slow_merge(events, events.basket)
        if kind == "quantity":
            owner = {
                basket: user if user >= 0 else f"g{basket}" for basket, user in user_of.items()
            }
            expected = slow_cancel(events, expected, owner)
        kept = sorted({basket for basket, _ in expected})
        guests = iter(range(len(events.users), 99))
        matrix, owners = events.by_basket()
        assert entries_of(matrix) == {(kept.index(b), i): v for (b, i), v in expected.items()}
        assert owners.tolist() == [user_of[b] if user_of[b] >= 0 else next(guests) for b in kept]


@pytest.mark.parametrize(("column", "expected"), [("rating", 2), ("quantity", 7)])
def test_a_repeated_pair_is_one_entry(write, column, expected):
    events = read_events(write(f"user,item,{column}\nu1,A,5\nu1,B,3\nu1,A,2\n"))
    assert history_of(events) == {("u1", "A"): expected, ("u1", "B"): 3}


def test_the_latest_rating_counts_wherever_its_row_is(write):
    events = read_events(write("user,item,rating,date\nu1,A,5,2024-03-01\nu1,A,2,2024-01-01\n"))
    assert history_of(events) == {("u1", "A"): 5}


def test_a_rating_of_zero_is_an_event(write):
    events = read_events(write("user,item,rating\nu6,F,4\nu6,A,0\n"))
    assert history_of(events) == {("u6", "A"): 0, ("u6", "F"): 4}


def test_a_return_is_not_a_purchase(write):
    events = read_events(write("user,item,quantity\nu1,A,2\nu1,B,1\nu1,B,-1\nu2,A,1\nu2,C,-3\n"))
    assert history_of(events) == {("u1", "A"): 2, ("u2", "A"): 1}


@pytest.mark.parametrize(
    ("quantities", "left"),
    [([0.1, 0.2, -0.3], []), ([0.3, -0.1, -0.2], []), ([9e6, 1, -9e6], [1]), ([1e-9], [1e-9])],
)
def test_rounding_neither_makes_nor_loses_a_purchase(quantities, left):
    frame = pl.DataFrame({"qty": quantities, "user": "u", "item": "A"}, strict=False)
    events = read_events(frame.with_row_index("order"), basket="order")
    assert events.by_user().values.tolist() == pytest.approx(left)
    assert events.by_basket()[0].values.tolist() == pytest.approx(left)


def test_a_return_cancels_the_purchase_before_it_and_not_the_one_after(write):
    log = "order,user,item,qty,date\n1,u,A,1,2024-01-01\nC2,u,A,-1,2024-01-02\n3,u,A,4,2024-01-03\n"
    matrix, owners = read_events(write(log), basket="order").by_basket()
    assert (entries_of(matrix), owners.tolist()) == ({(0, 0): 4}, [0])


def test_a_customer_named_on_one_line_owns_the_whole_order(write):
    log = "order,user,item\n1,u,A\n1,,B\n2,,A\n3,u,A\n3,v,B\n"
    matrix, owners = read_events(write(log), basket="order").by_basket()
    assert list(entries_of(matrix)) == [(0, 0), (0, 1), (1, 0), (2, 0), (3, 1)]
    assert owners.tolist() == [0, 2, 0, 1]


def test_baskets_need_a_basket_column(write):
    with pytest.raises(InputError, match="--basket"):
        read_events(write("user,item\nu1,A\n")).by_basket()


def test_take_keeps_the_id_tables(write):
    events = read_events(write("user,item,rating,time\nu1,A,1,10\nu2,B,2,20\nu3,C,3,30\n"))
    taken = events.take(np.array([2, 0]))
    assert taken.time.tolist() == [30_000_000, 10_000_000]
    assert entries_of(taken.by_user()) == {(0, 0): 1, (2, 2): 3}


def test_events_and_layout_load_without_polars():
    code = "import sys; from suchlike.data import Events, Layout; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
