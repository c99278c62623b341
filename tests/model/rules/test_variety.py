import polars as pl
import pytest

import suchlike
from suchlike import InputError
from suchlike.data import read_events
from suchlike.data.dataset import Dataset
from suchlike.data.titles import Titles
from suchlike.training.products import find_products

BAGS = {f"bag{n}": f"Jumbo Bag {c}" for n, c in enumerate(["Red", "Pink", "Owls", "Suki", "Pears"])}
TITLES = BAGS | {
    "bag": "Jumbo Bag Plain",
    "12A": "White Heart Lantern",
    "12a": "white heart lantern",
    "POST": "Postage",
    "tin": "Postage Stamp Tin",
    "007": "Tea Cosy",
    "7": "Tea Cosy",
    "7.0": "Tea Cosy",
}


def ids(matches):
    return [match.id for match in matches]


@pytest.fixture(scope="module")
def lines():
    """All are bought with the plain bag, and the earlier in TITLES the more often."""
    others = [item for item in TITLES if item != "bag"]
    rows = [
        (f"{other}-{n}", f"o{other}-{n}", item, TITLES[item])
        for place, other in enumerate(others)
        for n in range(20 - place)
        for item in ("bag", other)
    ]
    return pl.DataFrame(rows, ["user", "order_id", "item", "title"], orient="row")


@pytest.fixture(scope="module")
def model(lines):
    return suchlike.fit(lines)


def test_no_shelf_has_postage_or_one_product_twice(model):
    exported = model.to_frame(n=20).filter(item="bag")["similar_item"].to_list()
    similar = [ids(model.similar("bag", 20, explain=explain)) for explain in (False, True)]
    others = model.together("bag", 20), model.recommend(items="bag", n=20), model.trending(20)
    for shelf in exported, *similar, *map(ids, others):
        assert {"12A", "tin", "007", "7", "7.0"} <= {*shelf}
        assert not {"12a", "POST"} & {*shelf}
    assert ids(model.similar("bag", 7)) == exported[:7] == similar[0][:7]
    assert "12a" not in ids(model.recommend(items=["bag", "12A"], n=20))


def test_rules_bring_them_back(model):
    assert "POST" in ids(model.similar("bag", 20, non_products=True))
    assert "12a" in ids(model.similar("bag", 20, exclude="12A"))
    assert ids(model.together("bag", 1, pin="POST")) == ["POST"]


def test_a_named_measure_is_left_as_it_is(lines):
    assert len(suchlike.fit(lines, measure="cosine").similar("bag", 20)) == len(TITLES) - 1


def test_together_shows_three_look_alikes_among_those_that_are_allowed(model):
    def bags(**rules):
        return [id for id in ids(model.together("bag", 20, **rules)) if id in BAGS]

    assert len(bags()) == len(bags(exclude=bags()[0])) == 3
    assert (len(bags(look_alikes=0)), len(bags(look_alikes=9))) == (0, 5)


def test_diversity_spreads_a_shelf_and_keeps_its_scores_in_order(model):
    assert {*ids(model.similar("bag", 4))} <= {*BAGS}
    assert model.similar("bag", 4, diversity=0) == model.similar("bag", 4)
    varied = model.similar("bag", 4, diversity=0.5)
    assert ids(varied) == ["bag0", "12A", "tin", "007"]
    assert varied == sorted(varied, key=lambda match: -match.score)
    with pytest.raises(InputError, match="from 0 to 1"):
        model.similar("bag", diversity=2)


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("Alarm Clock Red", "ALARM CLOCK, GREEN", True),
        ("Red Hat", "Blue Hat", True),
        ("Camera", "Big Camera Bag", False),
        ("Set of the Pans", "Bag of the Day", False),
        ("红色闹钟", "绿色闹钟", True),
        ("", "", False),
    ],
)
def test_look_alikes(first, second, alike):
    assert Titles([first, second]).look_alike(0, 1) == alike


def test_a_word_that_every_title_has_makes_none_alike():
    assert not Titles([f"Product {n}" for n in range(9)]).look_alike(0, 1)


def test_which_lines_are_no_products():
    charges = "POSTAGE; Dotcom Postage; Next Day Carriage; Bank Charges; Manual; Amazon fee; "
    charges += "Discount 10%; Shipping & Handling; Standard shipping (UK); Versandkosten; P&P"
    products = "Postage Stamp Tin; Baby Carriage; Coffee; Manual Juicer; Shipping Boxes; "
    products += "Kiki's Delivery Service; Free Range Eggs; Credit Card; Carriage Clock; PG Tips"
    titles = [*charges.split("; "), *products.split("; ")]
    rows = {"user": "ann", "item": [f"{n:02}" for n in range(len(titles))], "title": titles}
    found = find_products(Dataset(read_events(pl.DataFrame(rows)))).non_products
    assert [titles[item] for item in found] == charges.split("; ")
    films = read_events(pl.DataFrame(rows).with_columns(rating=pl.int_range(len(titles)) % 5 + 1))
    assert not find_products(Dataset(films)).non_products
