"""Every layout that is recognised without flags. docs/platforms.md describes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from suchlike.data.platforms import analytics, products, reshaping, wide
from suchlike.data.reading.layout import CatalogLayout, FileLayout, Layout
from suchlike.data.reading.names import USER, any_named, find
from suchlike.data.reading.table import Table


@dataclass(frozen=True, kw_only=True)
class Platform:
    """One layout. A column is written as a pattern, as `find` takes it."""

    name: str
    signature: Sequence[str] = ()  # the columns that identify it
    test: Callable[[Table, FileLayout], bool] | None = None  # where names alone cannot
    # The candidates for each role, the best first. Other roles are guessed as in any table.
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    reshape: Callable[[Table], Table] | None = None  # into one row for each event or item

    # Logs only.
    continued_by: str | None = None  # an order's later lines leave its own cells empty
    fallbacks: Mapping[str, str] = field(default_factory=dict)  # for a column's empty cells

    # Catalogues only.
    merge_variants: Callable[[pl.DataFrame, str], pl.DataFrame] | None = None  # given the id column
    variant_of: str | None = None
    keys: Sequence[str] = ()  # other columns by which a log may name an item

    def has_columns(self, columns: Sequence[str]) -> bool:
        return all(find(columns, pattern) for pattern in self.signature)


def _has_only_ratings(table: Table, _: FileLayout) -> bool:
    """Whether EVENT_VALUE is a rating. With other types it may be a price or a share watched."""
    types = table.sample[find(table.columns, "EVENT_TYPE") or ""].cast(pl.String)
    return types.str.contains(r"(?i)^(rate|rated|ratings?|review)$").all()


_WOOCOMMERCE_LINES = Platform(
    name="WooCommerce orders",
    signature=["order_id", "billing_email", "item_sku", "item_name"],
    fallbacks={"item_sku": "item_name"},
    roles={
        "user": ["billing_email", "customer_email", "customer_id", "customer_user"],
        "item": ["item_sku", "item_name"],
        "title": ["item_name"],
        "value": ["item_quantity"],
        "time": ["order_date|date"],
        "order": ["order_id"],
    },
)

LOGS = (
    Platform(
        name="Shopify orders",
        signature=["Name", "Lineitem name", "Lineitem quantity"],
        continued_by="Name",
        fallbacks={"Lineitem sku": "Lineitem name"},
        roles={
            "user": ["Email"],
            "item": ["Lineitem sku", "Lineitem name"],
            "title": ["Lineitem name"],
            "value": ["Lineitem quantity"],
            "time": ["Created at", "Paid at"],
            "order": ["Name"],
        },
    ),
    Platform(
        name="WooCommerce orders",  # from Advanced Order Export
        signature=["Order Number|Order ID", "Email (Billing)", "Item Name|Product Name"],
        continued_by="Order Number|Order ID",
        fallbacks={"SKU": "Item Name|Product Name"},
        roles={
            "user": ["Email (Billing)"],
            "item": ["SKU", "Item Name|Product Name"],
            "title": ["Item Name|Product Name"],
            "value": ["Quantity (- Refund)", "Quantity"],
            "time": ["Order Date"],
            "order": ["Order Number|Order ID"],
        },
    ),
    replace(
        _WOOCOMMERCE_LINES,  # from Import Export Suite, with a row for each order
        signature=["order_id", "Product Item 1 Name|Product Item 1 SKU|line_item_1"],
        reshape=reshaping.unpivot_line_items,
    ),
    _WOOCOMMERCE_LINES,
    Platform(
        name="Google Analytics 4 events that name an item, without list impressions",
        signature=["event_name", "user_pseudo_id"],
        reshape=analytics.flatten,
        fallbacks={"item_id": "item_name"},
        roles={
            "user": ["user_id"],
            "item": ["item_id"],
            "title": ["item_name"],
            "value": [],  # only some events have a quantity
            "time": ["event_timestamp", "event_date"],
            "event_type": ["event_name"],
            "order": ["transaction_id"],
        },
    ),
    Platform(
        name="Amazon Personalize ratings",  # its other interactions need no declaration
        signature=["USER_ID", "ITEM_ID", "EVENT_TYPE", "EVENT_VALUE"],
        test=_has_only_ratings,
        roles={"value": ["EVENT_VALUE"]},
    ),
    Platform(
        name="RecBole sessions",  # likewise
        signature=["session_id:token"],
        test=lambda table, _: not any_named(table.columns, USER),
        roles={"user": ["session_id:token"]},
    ),
    Platform(
        name="a list of items in each row",
        signature=[wide.LISTS],
        test=wide.has_lists,
        reshape=wide.explode_lists,
    ),
    Platform(
        name="a row for each user and a column for each item",
        test=wide.is_wide,
        reshape=wide.unpivot_ratings,
    ),
)

CATALOGS = (
    Platform(
        name="Shopify products",
        signature=[products.HANDLE, "Title", "Option1 Value|Variant SKU|Variant Price|Body (HTML)"],
        roles={"item": [products.HANDLE], "title": ["Title"]},
        merge_variants=products.shopify_products,
        variant_of=products.HANDLE,
        keys=[products.SKU],
    ),
    Platform(
        name="WooCommerce products",
        signature=["ID", "Type", "SKU", "Name", "Parent|Regular price"],
        roles={"item": ["SKU"], "title": ["Name"]},
        merge_variants=products.woocommerce_products,
        variant_of="Parent",
        keys=["SKU", "ID"],
    ),
    Platform(
        name="a Google Merchant feed",
        signature=["id|g:id", "title|g:title", "image_link|g:image_link|item_group_id"],
        roles={"item": ["id|g:id"], "title": ["title|g:title"]},
        variant_of="item_group_id|g:item_group_id",
        keys=["mpn|g:mpn", "gtin|g:gtin"],
    ),
    Platform(name="RecBole items", test=products.has_typed_names, reshape=products.untyped_names),
)

# A RecBole data set is a folder of several tables, which their suffixes tell apart.
SUFFIXES: dict[type[FileLayout], str] = {Layout: ".inter", CatalogLayout: ".item"}


def catalog_platform(columns: Sequence[str]) -> Platform | None:
    """The platform that a catalogue with these columns came from."""
    return next((p for p in CATALOGS if p.signature and p.has_columns(columns)), None)


def platform_of(table: Table, layout: FileLayout) -> Platform | None:
    platforms = {Layout: LOGS, CatalogLayout: CATALOGS}.get(type(layout), ())
    named = (p for p in platforms if table.has_header and p.has_columns(table.columns))
    return next((p for p in named if not p.test or p.test(table, layout)), None)


def recognised(table: Table, layout: FileLayout) -> Table:
    """The table as one row for each event or item, with the roles that its platform declares."""
    if table.roles or not (platform := platform_of(table, layout)):
        return table
    table.notes.append(f"{table.name}: read as {platform.name}.")
    if platform.reshape:
        table = platform.reshape(table)
    if platform.continued_by:
        table = reshaping.fill_orders(table, platform.continued_by)
    if platform.fallbacks:
        table = reshaping.fill_from(table, platform.fallbacks)
    roles = {
        role: [column for pattern in patterns if (column := find(table.columns, pattern))]
        for role, patterns in platform.roles.items()
    }
    declared = {role: found for role, found in roles.items() if found or not platform.roles[role]}
    return replace(table, roles={**table.roles, **declared})
