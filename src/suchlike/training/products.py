"""Finds the lines of a shop's orders that are no products, and products with two codes."""

import polars as pl

from suchlike.data.dataset import Dataset
from suchlike.data.titles import Titles
from suchlike.model.rules.products import Products

# A line is no product if its title has one of these words, and otherwise only those that follow.
_CHARGES = """
    postage carriage shipping delivery freight courier handling p&p fees? charges? surcharges?
    commissions? discounts? coupons? rebate manual adjust(ment)?s? samples tax(es)? vat tips?
    gratuity rounding
    versand(kosten)? rabatt gutschrift livraison frais remise env[ií]o descuento spedizione
    verzendkosten korting frete
"""
_QUALIFIERS = r"""
    and of for standard express expedited economy priority overnight next same day free extra
    additional flat rate local home international domestic overseas uk eu us ground air first
    second 1st 2nd class tracked signed saturday order service bank card credit payment processing
    transaction packing packaging costs? code line entry price sales staff trade volume loyalty bad
    debt protection insurance cod de di port gastos spese \d{1,2}(\s\d\d)?
"""
_ALWAYS_LAST = "postage fees? commission surcharge"  # after any one or two words: "Amazon fee"


def find_products(dataset: Dataset) -> Products:
    """Only sales have such lines: a rated film may well be called "Delivery"."""
    items = dataset.items.with_row_index()
    sold = items.head(0 if dataset.events.kind == "rating" else len(dataset.events.items))
    names = pl.coalesce("title", "item").str.to_lowercase()
    words = names.str.replace_all(r" & |[^\pL\d&]+", " ").str.strip_chars()
    non_products = sold.filter(words.str.contains(_pattern()))["index"]
    return Products(non_products.to_list(), _duplicates(items))


def _pattern() -> str:
    charge, qualifier, last = (
        f"({'|'.join(words.split())})" for words in (_CHARGES, _QUALIFIERS, _ALWAYS_LAST)
    )
    return rf"^(({qualifier} +)*{charge}( +({qualifier}|{charge}))*|(\S+ +){{1,2}}{last})$"


def _duplicates(items: pl.DataFrame) -> list[list[int]]:
    """Codes that differ only in letter case, where the titles agree. Ids alone never show that."""
    if not items["title"].count():
        return []
    code, titles, found = pl.col("item").str.to_lowercase(), Titles(items["title"]), []
    groups = items.filter(code.is_duplicated()).sort(pl.col("title").is_null(), "index")
    for first, *others in (
        groups.group_by(code, maintain_order=True).agg("index")["index"].to_list()
    ):
        alike = [o for o in others if titles.look_alike(first, o) or not titles.words(o)]
        if alike and titles.words(first):
            found.append([first, *alike])
    return found
