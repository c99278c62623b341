"""Each platform's export reads as the plain table that it stands for."""

import json
from pathlib import Path

import polars as pl
import pytest

import suchlike
from suchlike.core.errors import InputError
from suchlike.data import read_catalog, read_events
from suchlike.data.formats import xml_feed
from suchlike.data.reading.joining import with_catalog_ids
from tests.data.support import rows_of

SAMPLES = Path(__file__).parent / "samples"
ORDERS, PRODUCTS = SAMPLES / "shopify_orders.csv", SAMPLES / "shopify_products.csv"


def row_of(catalog, id):
    return catalog.table.row(catalog.items.index_of(id), named=True)


def orders_of(events):
    return [None if at < 0 else events.orders[at] for at in events.order.tolist()]


@pytest.mark.parametrize("names", [{}, {"Handle": "URL handle", "Variant SKU": "SKU"}])
def test_shopify_products_have_one_row_each(write, names):
    catalog = read_catalog(
        write(pl.read_csv(PRODUCTS, infer_schema=False).rename(names).write_csv())
    )
    assert catalog.items.to_list() == ["dome-tent", "gas-stove", "tin-kettle", "tunnel-tent"]
    assert catalog.titles.to_list() == [
        "Dome Tent",
        "Gas Stove - Mini",
        "Tin Kettle",
        "Tunnel Tent",
    ]
    tent = row_of(catalog, "dome-tent")
    assert (tent["Option1 Value"], tent["Variant Inventory Qty"]) == ("Two|Four", "3")
    assert (tent["Variant Price"], tent["Image Src"]) == ("180.00", "tent-side.jpg")
    assert (row_of(catalog, "tin-kettle")["Option1 Value"], catalog.variant_of) == (None, None)


def test_shopify_variants_take_their_products_values():
    catalog = read_catalog(PRODUCTS, item="Variant SKU")
    assert catalog.items.to_list() == ["0041", "DT-2", "DT-4", "TK", "gas-stove"]
    large = row_of(catalog, "DT-4")
    assert (large["Title"], large["Vendor"], large["Variant Price"]) == (
        "Dome Tent",
        "Ridge",
        "260.00",
    )
    assert (large["Variant Compare At Price"], catalog.variant_of) == (None, "Handle")


def test_a_shopify_orders_first_line_speaks_for_the_rest(tiny_blocks):
    events = read_events(ORDERS)
    assert rows_of(events)[2:4] == [
        ("bob@example.com", "DT-4", 1),
        ("bob@example.com", "Gas Stove - Mini - Black", 1),
    ]
    assert events.cancelled.tolist() == [False] * 4 + [True] * 2 + [False]
    assert orders_of(events)[2:4] == ["#2002"] * 2
    assert (events.time[3], events.kind, events.basket) == (events.time[2], "quantity", None)


def without_most_skus():
    orders = pl.read_csv(ORDERS, infer_schema=False)
    return orders.with_columns(
        pl.col("Lineitem sku").replace_strict({"0041": "0041"}, default=None)
    )


def test_where_few_lines_have_a_sku_items_go_by_name():
    events = read_events(without_most_skus())
    assert events.items.to_list() == sorted(set(without_most_skus()["Lineitem name"]))


def test_orders_join_products_by_sku_or_title():
    products = read_catalog(PRODUCTS)
    expected = ["dome-tent", "gas-stove"] * 2 + ["tunnel-tent"] + ["tin-kettle"] * 2
    events = with_catalog_ids(read_events(ORDERS), products)
    assert [item for _, item, _ in rows_of(events)] == expected
    assert events.titles[-1] == "Tunnel Tent (old name)"
    expected[4] = "Tunnel Tent (old name)"
    events = with_catalog_ids(read_events(without_most_skus()), products)
    assert [item for _, item, _ in rows_of(events)] == expected


def test_in_other_catalogues_only_a_log_of_names_joins_by_title(write):
    catalog = read_catalog(write("id,title\n1,Mug\n2,1984\n3,Tea\n4,Tea\n", "catalog.csv"))
    by_id = read_events(write("user,item,title\nann,1984,\nann,9,Mug\n"))
    assert with_catalog_ids(by_id, catalog) is by_id
    by_name = read_events(write("user,product_name\nann,mug\nann,Tea\n"))
    assert rows_of(with_catalog_ids(by_name, catalog)) == [("ann", "1"), ("ann", "Tea")]


def test_woocommerce_variations_take_their_parents_values():
    path = SAMPLES / "woocommerce_products.csv"
    for catalog in read_catalog(path), read_catalog(pl.read_csv(path).to_pandas()):
        assert dict(catalog.table.select("SKU", catalog.variant_of).rows()) == {
            **dict.fromkeys(["boot", "boot-41", "boot-42"], "boot"),
            **dict.fromkeys(["20", "22", "shoe-41"], "20"),
            "lace": None,
        }
        assert row_of(catalog, "22")["Categories"] == "Footwear > Shoes"
        assert row_of(catalog, "boot-42")["Sale price"] is None


WOOCOMMERCE_ORDERS = {
    "a row for each item": """\
Order Number,Order Status,Order Date,Email (Billing),SKU,Item #,Item Name,Quantity (- Refund)
5,Completed,2025-03-01 10:00,ann@example.com,boot-41,1,Trail Boot - 41,1
,,,,,2,Trail Shoe - 42,2
6,Failed,2025-03-02 10:00,bob@example.com,lace,1,Trail Lace,1
""",
    "numbered columns": """\
order_id,order_date,status,customer_id,billing_email,Product Item 1 Name,Product Item 1 SKU,\
Product Item 1 Quantity,Product Item 2 Name,Product Item 2 SKU,Product Item 2 Quantity
5,2025-03-01 10:00,completed,0,ann@example.com,Trail Boot - 41,boot-41,1,Trail Shoe - 42,,2
6,2025-03-02 10:00,wc-failed,0,bob@example.com,Trail Lace,lace,1,,,
""",
    "packed cells": """\
order_id,order_date,status,billing_email,line_item_1,line_item_2
5,2025-03-01,completed,ann@example.com,name:Boot|sku:boot-41|quantity:1,name:Trail Shoe - 42|quantity:2
6,2025-03-02,failed,bob@example.com,name:Trail Lace|product_id:30|sku:lace|quantity:1,
""",  # noqa: E501
    "item columns": """\
order_id,date,status,customer_id,billing_email,item_id,item_name,item_sku,item_quantity
5,2025-03-01,completed,0,ann@example.com,901,Trail Boot - 41,boot-41,1
5,2025-03-01,completed,0,ann@example.com,902,Trail Shoe - 42,,2
6,2025-03-02,failed,0,bob@example.com,903,Trail Lace,lace,1
""",
}


@pytest.mark.parametrize("form", WOOCOMMERCE_ORDERS)
def test_woocommerce_orders(write, form):
    products = read_catalog(SAMPLES / "woocommerce_products.csv")
    events = with_catalog_ids(read_events(write(WOOCOMMERCE_ORDERS[form])), products)
    ann, bob = "ann@example.com", "bob@example.com"
    assert rows_of(events) == [(ann, "boot-41", 1), (ann, "22", 2), (bob, "lace", 1)]
    assert (orders_of(events), events.cancelled.tolist()) == (["5", "5", "6"], [False, False, True])


def test_stock_and_recalls_may_name_a_products_variants(write):
    model = suchlike.fit(catalog=PRODUCTS)

    def shelf(**rules):
        return {match.id for match in model.similar("tunnel-tent", **rules)}

    assert "dome-tent" in shelf() and "dome-tent" not in shelf(exclude_file=write("DT-4\n"))
    assert shelf(allow_file=write("SKU,Available\nDT-2,0\nDT-4,1\nTK,0\n")) == {"dome-tent"}
    inventory = "Handle,Option1 Value,SKU,On hand\ndome-tent,Two,DT-2,0\ndome-tent,,,\n"
    assert not shelf(allow_file=write(inventory + "tunnel-tent,Default Title,,4\n"))
    assert shelf(allow_file=write(inventory + "dome-tent,Six,,4\n")) == {"dome-tent"}


def test_a_recalled_parent_takes_its_variations_with_it(write):
    rows = "sku,title,parent_sku\ns,Wool sock,\ns1,Wool sock red,s\nh,Wool hat,\nc,Wool cap,\n"
    shelf = suchlike.fit(catalog=write(rows)).similar("h", exclude_file=write("s\n"))
    assert [match.id for match in shelf] == ["c"]


def test_a_removed_product_does_not_return_under_its_sku_or_title():
    model = suchlike.fit(ORDERS, catalog=PRODUCTS)
    gone = {"dome-tent", "gas-stove"}
    left = set(model.events().items) - gone
    model = suchlike.update(suchlike.update(model, remove_items=[*gone]), ORDERS)
    assert set(model.events().items) == left


def analytics_events():
    def event(name, items=(), **more):
        params = [{"key": "page", "value": {"string_value": 'the "sale"'}}]
        params += [{"key": "ga_session_id", "value": {"int_value": "17"}}]
        items = [{"item_id": id, "item_name": f'A "{id}"', "price": 1.5} for id in items]
        time = {"event_date": "20250301", "event_timestamp": "1740823200000000"}
        return {
            **time,
            "event_name": name,
            "user_pseudo_id": "1.50",
            "event_params": params,
            "items": items,
            **more,
        }

    return [
        event("page_view"),
        event("view_item_list", ["A", "B", "C"]),
        event("view_item", ["007"], ecommerce={"transaction_id": "(not set)"}),
        event("view_item", ["C"], user_pseudo_id="2.50"),
        event("purchase", ["007", "B"], user_id="ann", ecommerce={"transaction_id": "T1"}),
    ]


@pytest.mark.parametrize("form", ["json lines", "typed", "flat"])
def test_google_analytics(write, tiny_blocks, monkeypatch, form):
    monkeypatch.setattr("suchlike.data.formats.files.BLOCK_BYTES", 500)
    source = write("".join(json.dumps(event) + "\n" for event in analytics_events()))
    if form != "json lines":
        source = pl.read_ndjson(source)
    if form == "flat":
        flat = (
            source.drop("event_params")
            .explode("items", empty_as_null=True)
            .unnest("items", "ecommerce")
        )
        source = write(flat.with_columns(ga_session_id=17, quantity=None).write_csv())
    events = read_events(source)
    assert rows_of(events) == [("ann", "007"), ("2.50", "C"), ("ann", "007"), ("ann", "B")]
    assert events.types.gather(events.type).to_list() == ["view_item"] * 2 + ["purchase"] * 2
    assert (orders_of(events), events.titles[0]) == ([None, None, "T1", "T1"], 'A "007"')
    assert events.time.tolist() == [1_740_823_200_000_000] * 4
    assert read_events(source, basket="ga_session_id").baskets.to_list() == ["1.50.17", "2.50.17"]


def test_a_refund_with_no_items_is_of_its_whole_transaction(write):
    *_, purchase = analytics_events()
    refund = purchase | {"event_name": "refund", "items": [], "user_id": None}
    events = read_events(write("\n".join(map(json.dumps, [refund, purchase]))))
    assert rows_of(events) == [("ann", "007"), ("ann", "B")] * 2
    assert events.types.gather(events.type).to_list() == ["purchase"] * 2 + ["refund"] * 2


def test_a_merchant_feed_is_the_same_in_xml_and_text(write):
    feed = read_catalog(SAMPLES / "merchant_feed.xml")
    assert feed.titles.to_list() == ["Crème & Co mug", "Plain mug"]
    mug = row_of(feed, "007")
    assert (mug["price"], mug["shipping"]) == ("9.00 EUR", "FR:4.00 EUR")
    assert (mug["product_type"], feed.variant_of) == ("Home > Mugs,Gifts", "item_group_id")
    text = read_catalog(write(feed.table.write_csv(separator="\t")))
    assert text.table.equals(feed.table) and text.items.equals(feed.items)


def test_an_atom_feed_in_its_own_encoding(write):
    entry = '<entry><id>urn:1</id><g:id>A</g:id><title>łódź</title><link href="/a"/></entry>'
    feed = f'\n<?xml version="1.0" encoding="windows-1250"?><feed>{entry}</feed>'
    assert read_catalog(write(feed.encode("cp1250"))).table.rows() == [("A", "łódź", "/a")]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<!DOCTYPE rss [<!ENTITY a "b">]><rss><item><id>&a;</id></item></rss>', "DOCTYPE"),
        ("<rss>" + "<a>" * 99, "nests deeper than 32"),
        ("<rss><item><id>" + "x" * 2000 + "</id></item></rss>", "item over the limit"),
        ("<rss><item><id>1</id>", "cannot be read as XML: .* line 1"),
        ('<?xml version="1.0"?><orders/>', "no product feed"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_xml_is_refused(write, monkeypatch, xml, message):
    monkeypatch.setattr(xml_feed, "MAX_ROW_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        read_catalog(write(xml))


@pytest.mark.parametrize(("type", "rows"), [("Watch", [("1", "A")]), ("rating", [("1", "A", 4)])])
def test_personalizes_event_value_is_a_rating_only_where_the_type_says_so(write, type, rows):
    log = f"USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\n1,A,1596238243,{type},4\n"
    assert rows_of(read_events(write(log))) == rows


@pytest.mark.parametrize("user", ["user_id", "session_id"])
def test_a_recbole_folder_holds_the_log_and_the_catalogue(write, user):
    write(f"{user}:token\titem_id:token\trating:float\n1\t07\t4.0\n", "films/films.inter")
    write("user_id:token\tage:token\n1\t30\n", "films/films.user")
    items = "item_id:token\tmovie_title:token_seq\tclass:token_seq\n07\tUp, Up\tComedy Drama\n"
    folder = write(items, "films/films.item").parent
    assert rows_of(read_events(folder)) == [("1", "07", 4)]
    catalog = read_catalog(folder)
    assert (catalog.table.columns, catalog.titles[0]) == (
        ["item_id", "movie_title", "class"],
        "Up, Up",
    )


def baskets_of(events):
    frame = pl.DataFrame({"basket": events.basket, "item": events.items.gather(events.item)})
    return frame.group_by("basket", maintain_order=True).agg("item")["item"].to_list()


BASKETS = [
    ["oat milk", "book", "rye"],
    ["rye"],
    ["figs", "rye", "oat milk", "a, b"],
    ["book", "figs"],
]


@pytest.mark.parametrize("header", ["", "Item 1;Item 2;Item 3;Item 4\n"])
@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("first", range(4))
def test_one_basket_a_line(write, header, is_padded, first):
    baskets = BASKETS[first:] + BASKETS[:first]
    text = "".join(";".join(b) + ";" * (4 - len(b)) * is_padded + "\n" for b in baskets)
    events = read_events(write(header + text))
    assert (baskets_of(events), len(events.users)) == (baskets, 0)


def test_lines_of_numbers_are_baskets_unless_each_starts_with_its_user(write):
    lines = ["5 6", "7 5 8 6", "9", "6 5 7 8 9 4"]
    assert baskets_of(read_events(write("\n".join(lines)))) == [line.split() for line in lines]
    events = read_events(write("".join(f"{n} {line}\n" for n, line in enumerate(lines))))
    assert rows_of(events)[:3] == [("0", "5"), ("0", "6"), ("1", "7")]


def test_lines_of_features_are_no_baskets(write):
    lines = (" ".join(["1", *(f"{n}:1" for n in range(size))]) for size in range(2, 7))
    with pytest.raises(InputError):
        read_events(write("\n".join(lines)))


def test_the_advice_on_doubtful_baskets_leads_to_them(write):
    path = write("rye,figs\noats,plums\n")
    with pytest.raises(InputError, match="If each line is one basket, pass --basket line"):
        read_events(path)
    assert baskets_of(read_events(path, basket="line")) == [["rye", "figs"], ["oats", "plums"]]


def test_items_may_be_listed_in_a_cell(write):
    frame = pl.DataFrame({"user": ["ann", "bob"], "items": [["07", "B"], ["B"]]})
    for source in (
        frame,
        write(frame.write_ndjson(), "a"),
        write('user,items\nann,"07, B"\nbob,B\n'),
    ):
        assert rows_of(read_events(source)) == [("ann", "07"), ("ann", "B"), ("bob", "B")]


@pytest.mark.parametrize(
    ("sheet", "rows"),
    [
        (
            "User,Up,Time,Heat\nann,5,,0\nbob,NA,2.5,\n",
            [("ann", "Up", 5), ("ann", "Heat", 0), ("bob", "Time", 2.5)],
        ),
        ("Note,Up,Big,Heat,User\nfine,1,,,ann\n,,2,,bob\n", [("ann", "Up", 1), ("bob", "Big", 2)]),
        ("user_id,7,8,9\n1,5,0,0\n2,0,0,3\n", [("1", "7", 5), ("2", "9", 3)]),
        ("Name,Up,Big,Heat\nann,TRUE,FALSE,TRUE\n", [("ann", "Up"), ("ann", "Heat")]),
    ],
)
def test_a_wide_sheet_has_a_column_for_each_item(write, sheet, rows):
    assert rows_of(read_events(write(sheet))) == rows
    assert rows_of(read_events(pl.read_csv(sheet.encode(), null_values="NA"))) == rows


def test_a_log_with_unfamiliar_names_is_no_wide_sheet(write):
    with pytest.raises(InputError, match="no item column"):
        read_events(write("user,thing,mark,when\n1,7,5,1\n1,8,4,2\n"))
    assert rows_of(read_events(write("user,film,plot,cast,music\n1,7,5,,4\n"))) == [("1", "7")]


@pytest.mark.parametrize(
    ("log", "chosen"),
    [
        ("user,sku,product_name\n1,,Mug\n2,,Tea\n3,P,Pan\n", "item = product_name"),
        ("user_id,email,item\n,a@x,A\n,b@x,A\n7,c@x,A\n", "user = email"),
        ("user_id,client,item\n,web,A\n,app,A\n7,web,A\n", "user = user_id"),
        ("user,item_id,sku\n" + "".join(f"u,{n},P{n % 3}\n" for n in range(10)), "item = sku"),
        ("user,item,date,time\nu,A,2024-01-02,2024-01-02 10:00\n", "time = time"),
        ("user,item,date,time\nu,A,2024-01-02,10:00\n", "time = date"),
        ("user,item,rating,qty\nu,A,,2\n", "value = qty"),
    ],
)
def test_cells_decide_between_columns_with_likely_names(write, log, chosen):
    assert chosen in read_events(write(log)).notes[1]


def test_a_removed_users_devices_go_with_them(write, tmp_path):
    def export(*events):
        base = analytics_events()[2]
        rows = (
            base
            | {"user_pseudo_id": device, "user_id": user, "items": [{"item_id": id} for id in ids]}
            | {"event_params": [{"key": "ga_session_id", "value": {"int_value": str(session)}}]}
            for session, device, user, ids in events
        )
        return write("".join(json.dumps(row) + "\n" for row in rows))

    anonymous = (1, "her-phone", None, "AB"), (2, "laptop", None, "AB"), (3, "pc", "bo", "AB")
    suchlike.fit(export(*anonymous), measure="cosine").save(path := tmp_path / "model")
    suchlike.update(path, export((4, "her-phone", "ann", ""), (5, "her-tablet", "ann", "B")))
    suchlike.update(path, remove_users="ann")
    assert b"her-" not in path.read_bytes()
    model = suchlike.update(path, export(*anonymous, (6, "her-tablet", None, "C")))
    assert model.events().users.to_list() == ["bo", "laptop"]


@pytest.mark.parametrize("params", ["(not set)", [""]])
def test_an_analytics_field_of_the_wrong_shape_is_refused(write, params):
    lines = (json.dumps(event | {"event_params": params}) + "\n" for event in analytics_events())
    with pytest.raises(InputError, match="cannot be read"):
        read_events(write("".join(lines)))
