import pytest

from suchlike.core.errors import InputError
from suchlike.data import read_events
from tests.data.support import rows_of

SHOP = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,A,Mug,6,2010-12-01 08:26:00,2.55,17850.0
1,B,,2,2010-12-01 08:26:00,3.39,17850.0
2,A,Cup ,1,2010-12-02 09:00:00,2.55,
3,A,Mug,1,2010-12-03 09:00:00,2.55,12000.0
"""


def test_a_shop_export_needs_no_flags(write):
    events = read_events(write(SHOP))
    assert rows_of(events) == [("17850.0", "A", 6), ("17850.0", "B", 2), ("12000.0", "A", 1)]
    assert (events.kind, events.titles.to_list()) == ("quantity", ["Mug", None])
    assert events.notes[0].startswith("Read 4 rows")
    assert "user = CustomerID, item = StockCode, value = Quantity" in events.notes[1]
    assert "price = UnitPrice" in events.notes[1]
    assert "Skipped 1 row with no user id." in events.notes


def test_guests_count_in_baskets(write):
    events = read_events(write(SHOP), basket="invoice no")
    assert (events.user.tolist(), events.basket.tolist()) == ([1, 1, -1, 0], [0, 0, 1, 2])


def test_orders_without_customers_ask_for_the_basket_flag(write):
    path = write("order_id,sku\n1,A\n1,B\n2,A\n")
    with pytest.raises(InputError, match="--basket 'order_id'"):
        read_events(path)
    events = read_events(path, basket="order_id")
    assert (len(events.users), len(events.by_user())) == (0, 0)
    assert events.by_basket()[1].tolist() == [0, 1]


def test_of_equally_common_titles_the_first_as_text_wins(write):
    events = read_events(write("user,item,title\nu1,A,Mug\nu2,A,Cup\nu3,A,\nu4,A,\n"))
    assert events.titles.to_list() == ["Cup"]


@pytest.mark.parametrize("name", ["price", "amount", "total", "UnitPrice"])
def test_a_price_is_never_guessed_to_be_the_value(write, name):
    assert read_events(write(f"user,item,{name}\nu1,A,3\n")).kind == "presence"


def test_overrides(write):
    events = read_events(
        write(SHOP), user="1", item=3, value="UnitPrice", value_kind="quantity", time="none"
    )
    assert rows_of(events)[0] == ("1", "Mug", pytest.approx(2.55))
    assert (events.kind, events.time) == ("quantity", None)


@pytest.mark.parametrize("time", ["978300760", "978300760000", "2000-12-31 22:12:40"])
def test_a_third_column_of_times_is_not_taken_for_ratings(write, time):
    events = read_events(write(f"1,2,{time}\n"))
    assert (events.kind, events.time.tolist()) == ("presence", [978_300_760_000_000])


@pytest.mark.parametrize(
    ("log", "overrides", "message"),
    [
        (SHOP, {"user": "CustomrID"}, "for --user. Did you mean 'CustomerID'"),
        (SHOP, {"item": 0}, "no column 0 for --item"),
        (SHOP, {"item": 8}, "no column 8 for --item"),
        (SHOP, {"item": 1.5}, "--item must be a name"),
        (SHOP, {"item": "none"}, "no item column"),
        (SHOP, {"user": 2, "item": "StockCode"}, "--user and --item both"),
        (SHOP, {"usr": 1}, "Did you mean 'user'"),
        (SHOP, {"value_kind": "price"}, "rating or quantity"),
        (SHOP, {"encoding": "klingon"}, "--encoding"),
        (SHOP, {"separator": ""}, "--separator"),
        ("user,item\nu1,A\n", {"value_kind": "rating"}, "no value column"),
        ("user,product_id,sku\nu1,1,A\n", {}, "'product_id', 'sku'.*--item"),
        ("user,item,rating,qty\nu1,A,1,2\n", {}, "'rating', 'qty'.*--value"),
        ("user,item,item\nu1,A,B\n", {}, r"'item', 'item \(2\)'.*--item"),
        ("1,2,19.99\n", {}, "--value 3 or --value none"),
        ("1,2,3,4\n", {}, "--time 4 or --time none"),
        ("1,2,3,4,5\n", {}, "positions from 1"),
        ("2024-01-01,1,2\n", {}, "positions from 1"),
        ("1,2\n", {"user": "who"}, "position from 1 to 2"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_doubts_and_slips_name_the_fix(write, log, overrides, message):
    with pytest.raises(InputError, match=message):
        read_events(write(log), **overrides)


def test_ids_that_a_spreadsheet_rounded_get_a_warning(write):
    assert "'4.00638E+12' look rounded" in read_events(write("user,ean\nu,4.00638E+12\n")).notes[-1]
