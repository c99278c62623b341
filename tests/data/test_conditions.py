from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from suchlike.content.kinds import infer
from suchlike.core.errors import InputError
from suchlike.data.conditions import Condition
from suchlike.data.facets import Facet
from suchlike.data.parsing import values


def rows(cells, condition, kind=None):
    condition = Condition.parse(condition)
    facet = Facet(pl.Series(condition.column, cells), kind)
    return "".join(map(str, np.flatnonzero(condition.holds(facet))))


@pytest.mark.parametrize(
    "form", ["{}, {}", "{},{}", "{}; {}", "{}|{}", "['{}', '{}']", "{{{},{}}}"]
)
def test_a_list_reads_the_same_however_it_is_written(form):
    pairs = ("oak", "offer"), ("tin", "offer"), ("oak", "new"), ("tin", "new")
    cells = [*(form.format(*pair) for pair in pairs), "offer", None]
    assert infer(pl.Series("notes", cells)).kind == "tags"
    assert rows(cells, "notes=Offer") == "014"
    assert rows(cells, "notes!=offer") == "235"
    facet = Facet(pl.Series("notes", cells))
    assert facet.shared(0, 2) == ["oak"]
    assert facet.codes_in(cells[0]) == list(facet.codes[0])


def test_tags_that_never_recur_are_known_by_the_name_or_the_kind():
    cells = ["oak, offer", "tin, new", "wax"]
    assert rows(cells, "Tags=offer") == rows(cells, "notes=offer", "tags") == "0"
    assert rows(cells, "notes=offer") == ""


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("maker", ["Acme, Inc", "Bolt, Inc", "Cog, Inc"]),
        ("title", ["Mug, red", "Pot, red", "Mug, blue"]),
        ("price", ["1,50", "2,50", "1,99"]),
        ("added", ["May 1, 2025", "May 2, 2025", "May 1, 2024"]),
    ],
)
def test_other_commas_separate_nothing(name, cells):
    assert Facet(pl.Series(name, cells)).codes == [(0,), (1,), (2,)]
    assert rows(cells, f"{name}={cells[0]}") == "0"


@pytest.mark.parametrize("mark", [" > ", ">", " / ", "/", "::", " » "])
def test_a_path_matches_its_ancestors(mark):
    paths = ["Home>Pots, Pans>Iron", "Home>Table", "Home", "Homework>Pens", "Home>Table"]
    cells = [path.replace(">", mark) for path in paths]
    assert rows(cells, "aisle=home") == "0124"
    assert rows(cells, "aisle!=Home") == "3"
    assert rows(cells, f"aisle=Home{mark}Table") == rows(cells, "aisle=Table") == "14"
    assert rows(cells, "aisle=Home > Pots, Pans") == "0"


def test_a_cell_may_hold_several_paths():
    cells = ["Men > Hats, Sale > Hats", "Men > Ties", "Sale > Ties, Men > Ties", "Sale"]
    assert rows(cells, "aisle=Sale") == "023"
    assert rows(cells, "aisle=Men > Ties") == "12"


@pytest.mark.parametrize(
    "form",
    ["{:.3E}", "${:,.2f}", "Ł{}", "Â£{}", "?{}", "\ufffd {}", "{} â‚¬", "Rs. {}", "{}\xa0zł"],  # noqa: RUF001
    ids=ascii,
)
def test_a_price_is_a_number_whatever_its_sign_became(form):
    prices = [403.5, 12.25, 7.75, 1299, 20.5]
    cells = pl.Series("price", [form.format(price) for price in prices])
    assert infer(cells).kind == "number"
    assert values.as_numbers(cells, values.decimal_mark(cells)).tolist() == prices
    assert rows(cells, "price<20") == rows(cells, "price=$7..$13") == "12"
    assert rows(cells, "price=403.5") == "0"


def test_codes_are_no_numbers():
    assert infer(pl.Series("x", ["4.00638E+12", "5.01234E+12", "8.71234E+11"])).kind == "ignore"
    assert rows(["007", "7", "08"], "code=7") == "1"
    assert rows(["12A", "12B", "12"], "size=12") == "2"


def test_a_bound_is_in_the_usual_unit_unless_it_has_its_own():
    cells = ["1.5 kg", "800 g", "3 kg"]
    assert rows(cells, "weight<2") == "01"
    assert rows(cells, "weight<900g") == rows(cells, "weight=0.8") == "1"
    with pytest.raises(InputError, match="with a number or a date"):
        rows(cells, "weight<2m")


MOMENTS = [datetime(2026, 1, day, 15, 30, tzinfo=UTC) for day in (2, 21, 31)]


@pytest.mark.parametrize(
    "cells",
    [
        MOMENTS,
        [moment.date() for moment in MOMENTS],
        [int(moment.timestamp()) for moment in MOMENTS],
        [moment.isoformat() for moment in MOMENTS],
        [moment.strftime("%m/%d/%Y %I:%M %p") for moment in MOMENTS],
        [int(moment.strftime("%Y%m%d")) for moment in MOMENTS],
        ["January 2nd, 2026", "January 21st, 2026", "Sat, 31 Jan 2026"],
        ["2026年1月2日", "2026年1月21日", "2026年1月31日"],
    ],
    ids=lambda cells: ascii(str(cells[0])),
)
def test_a_date_reads_as_it_does_in_a_log(cells):
    assert rows(cells, "added<=2026-01-21") == rows(cells, "added=2026-01-01..2026-01-21") == "01"
    assert rows(cells, "added=2026-01-21") == "1"


def test_contains():
    cells = ["Red WOOL hat", "Lambswool (scarf)", "Cafe\u0301 cup", None]
    assert rows(cells, "title~wool") == "01"
    assert rows(cells, "title!~wool") == "23"
    assert rows(cells, "title ~ (sc|CAFÉ") == "12"
    assert rows(cells, "title~.*") == rows(cells, "title~") == ""
    assert rows([["pure wool"], ["silk"]], "tags~wool") == "0"
