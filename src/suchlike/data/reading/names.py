"""The usual names of columns. Each role lists its names in tiers, the surest first."""

import re
from collections.abc import Sequence
from itertools import product

Tiers = tuple[frozenset[str], ...]


def plain(name: str) -> str:
    """A name without case, spaces, punctuation or a remark: "User ID (hash)" is "userid"."""
    bare = re.sub(r"(?<=\w) ?(\((\D{1,40}|\d{1,3})\)|:(token|float)(_seq)?)$", "", name)
    return re.sub(r"[\W_]", "", bare).casefold()


def find(columns: Sequence[str], pattern: str) -> str | None:
    """The column with one of the names in "a|b", whatever their case, spaces and punctuation."""
    by_name = {_bare(column): column for column in reversed(columns)}
    return next((by_name[name] for name in map(_bare, pattern.split("|")) if name in by_name), None)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def any_named(columns: Sequence[str], tiers: Tiers) -> bool:
    return any(plain(column) in tier for column in columns for tier in tiers)


def _names(stems: str, endings: str = "") -> frozenset[str]:
    return frozenset(map("".join, product(stems.split(), endings.split() or [""])))


_ID = "id ids no nr num number code key uuid idx"
_PEOPLE = (
    "user customer cust client member visitor buyer shopper reader reviewer account person "
    "player listener viewer subscriber patron borrower student"
)
_THINGS = (
    "item product prod article stock movie film book app game track song artist video anime "
    "content post recipe course business venue listing"
)
_ITEM_IDS = _names(_THINGS, _ID) | _names("iid sku asin isbn isbn10 isbn13 ean upc gtin")
_ITEM_IDS |= _names("item product variant lineitem", "sku") | _names("skuid")
_OCCASIONS = "event order invoice purchase transaction created rating review sale visit"

USER: Tiers = (
    _names(_PEOPLE, _ID) | _names("uid"),
    _names(_PEOPLE) | _names("username"),
    _names("email customeremail useremail billingemail"),
)
ITEM: Tiers = (_ITEM_IDS, _names(_THINGS), _names("item product lineitem", "name title"))
CATALOG_ITEM: Tiers = (_names("item itemid"), _ITEM_IDS | _names("id"), _names(_THINGS))
BASKET = _names("order invoice basket cart transaction receipt session visit", _ID) | _names(
    "order invoice basket cart transaction receipt session"
)
SESSION = _names("session visit", _ID) | _names("session usersession")
ORDER: Tiers = (
    _names("order salesorder invoice transaction receipt", _ID) | _names("invoice"),
    _names("basket cart", _ID) | _names("basket"),
    SESSION,
)
# Each of these is read, since a paid order may be cancelled and a completed one refunded.
STATUS = (
    _names("order payment financial transaction invoice line item orderitem", "status state")
    | _names("fulfillment fulfilment lineitemfulfillment displayfinancial", "status")
    | _names("delivery shipping shipment purchase", "status")
    | _names("status state")
)
CANCELLED = (
    _names("cancelled canceled refunded returned voided")
    | _names("is was", "cancelled canceled refunded returned void voided")
    | _names("return refund", "status flag")
)
CANCELLED_AT = _names("cancelled canceled refunded returned", "at on date") | _names(
    "cancel cancellation refund return", "date"
)
REFUNDED_QUANTITY = _names("refund refunded return returned", "quantity qty units") | _names(
    "quantity qty units", "refunded returned"
)
# A negative one marks a refund. A line's own total is the surest.
PRICE: Tiers = (
    _names("line lineitem item row", "total amount price revenue"),
    _names("unit product sale sales net gross total", "price") | _names("price"),
    _names("amount total subtotal revenue sales") | _names("sales net gross total", "amount"),
)
RATING = _names("rating ratings score stars overall starrating") | _names(
    "user book movie review", "rating score"
)
QUANTITY = _names(
    "quantity qty units count plays playcount clicks views purchases downloads "
    "orderquantity orderqty quantityordered itemquantity lineitemquantity productqty"
)
VALUE: Tiers = (RATING | QUANTITY, _names("value"))
TIME: Tiers = (
    _names("timestamp datetime ts unixtime unixreviewtime") | _names(_OCCASIONS, "timestamp"),
    _names("date")
    | _names(_OCCASIONS, "date datetime")
    | _names("created ordered purchased rated occurred", "at on")
    | _names("datecreated"),
    _names("time") | _names(_OCCASIONS, "time"),
)
EVENT_TYPE: Tiers = (
    _names("event interaction action activity behavior behaviour", "type") | _names("eventname"),
    _names("event action interaction behavior behaviour"),
)
# Only their cells tell whether these hold types of event.
MAYBE_EVENT_TYPE = _names(
    "type kind feedback reaction vote thumb thumbs sentiment activity"
) | _names("transaction order line document record feedback", "type")
# Likewise, whether these hold a yes or a no.
VERDICT = _names("like liked isliked vote votedup thumb thumbs thumbsup feedback isrecommended")
_TITLES = _names("title") | _names(f"{_THINGS} lineitem", "title name")
_DESCRIPTIONS = _names("description itemdescription productdescription")
# In a log, a bare "name" is as likely to be the customer's.
TITLE: Tiers = (_TITLES, _DESCRIPTIONS)
CATALOG_TITLE: Tiers = (_names("title"), _TITLES | _names("name"), _names(_THINGS), _DESCRIPTIONS)
# A catalogue's column that gives all the variants of a product the same cell.
VARIANT_OF = _names("itemgroupid variantof parentsku parentasin parentproductid")

LABELS: dict[str, Tiers] = {
    "item": (_names("item itemid"), _ITEM_IDS | _names(_THINGS) | _names("query anchor")),
    "similar_item": (
        _names("similar related", "item itemid id product productid") | {"similar"},
        _names("similar related", " ".join(_ITEM_IDS | _names(_THINGS))),
    ),
    "less_similar_item": (_names("lesssimilar lesssimilaritem lesssimilaritemid"),),
    "rank": (_names("rank"), _names("position")),
    "label": (_names("label"), _names("grade relevance")),
}

# A pattern for the first cell of a row of totals.
TOTAL = r"((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|итого|合计|合計):?"

KNOWN = BASKET.union(
    *USER, *CATALOG_ITEM, *VALUE, *TIME, *CATALOG_TITLE, *(t for ts in LABELS.values() for t in ts)
)
