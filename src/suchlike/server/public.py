"""Which of a catalogue's columns a caller without the token may read and filter.

A column is private unless its whole name is one that shops display. Its values cannot decide:
a cost looks just like a price.
"""

import re
from collections.abc import Sequence
from functools import cached_property

from suchlike.core.errors import InputError, suggestion
from suchlike.model import Model

_PREFIXES = """
    product item variant article app movie film book game track main primary secondary sub parent
    top short long full original display list retail sale regular current unit compareat average
    avg star content age release publication cover prime num numberof total
"""
_DISPLAYED = """
    id sku asin isbn ean upc gtin handle slug parent url link
    title name subtitle description desc body overview summary synopsis tagline feature
    image img picture photo thumbnail poster cover icon screenshot
    category categories department collection genre type tag keyword topic subject
    brand manufacturer developer publisher author artist director cast album series studio
    price currency availability instock (?:user|customer)?(?:rating|star|review|vote)
    color colour size material style pattern fit gender condition flavor flavour ingredient
    weight width height length option attribute format platform
    year released releasedate published publicationdate language runtime duration page
    titel beschreibung bild kategorie marke preis farbe größe
    titre nom catégorie marque prix couleur taille
    titulo título nombre descripción imagen categoria categoría marca precio talla
"""
_SUFFIXES = "name text html url src link path tree level value count average mb bytes usd eur gbp"


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_SHOP_WINDOW = re.compile(
    f"{_any_of(_PREFIXES)}{{0,3}}{_any_of(_DISPLAYED)}s?(?:{_any_of(_SUFFIXES)}s?){{0,2}}"
)


def is_shop_window(name: str) -> bool:
    """True of "Variant Price" and "image_url", but not of "cost_price" or "Price (wholesale)"."""
    return bool(_SHOP_WINDOW.fullmatch(re.sub(r"[\W\d_]", "", name).lower()))


class PublicColumns:
    """The public columns' names. It reads the catalogue on first use, as most queries need none."""

    def __init__(self, model: Model, named: Sequence[str]) -> None:
        self._model, self._named = model, {name.casefold() for name in named}

    def __contains__(self, name: object) -> bool:
        return name in self._names

    @cached_property
    def _names(self) -> frozenset[str]:
        import polars as pl

        if (catalog := self._model.catalog()) is None:
            return frozenset()
        named = set(self._named)
        if {"Handle", "Vendor"} <= set(catalog.table.columns):
            named.add("vendor")  # Shopify's word for the brand. Elsewhere it is the supplier.
        shown = [cells for cells in (catalog.items, catalog.titles) if cells is not None]
        return frozenset(
            cells.name
            for cells in catalog.table
            if cells.name.casefold() in named
            or (is_shop_window(cells.name) and cells.dtype != pl.Struct)  # may nest anything
            or any(cells.dtype == other.dtype and cells.equals(other) for other in shown)
        )


def check_named(model: Model, named: Sequence[str]) -> None:
    """Raise unless the catalogue has every column that --public names."""
    catalog = model.catalog() if named else None
    columns = [] if catalog is None else catalog.table.columns
    for name in named:
        if name.casefold() not in map(str.casefold, columns):
            raise InputError(
                f"--public names {name!r}, but the model has no such catalogue column."
                f"{suggestion(name, columns)} It has: {', '.join(columns) or 'none'}."
            )
