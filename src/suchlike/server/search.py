"""Finds items by the words of their titles, or by id."""

import numpy as np
import polars as pl

from suchlike.model import Model


class TitleSearch:
    def __init__(self, model: Model) -> None:
        file = model.file
        self._items = file.items
        names = file.items.texts.to_series()
        if file.titles is not None:
            titles = file.titles.to_series()
            names = titles.zip_with(titles != "", names)
        order = np.argsort(-file.popularity, kind="stable")
        self._by_popularity = pl.DataFrame({"number": order, "name": _folded(names).gather(order)})

    def find(self, text: str, n: int) -> list[int]:
        """The item with that id, then titles that start with the words, then others with them."""
        words = _folded(pl.Series([text])).item().split()
        found = self._by_popularity
        for word in words:
            found = found.filter(pl.col("name").str.contains(word, literal=True))
        begins = pl.col("name").str.starts_with(" ".join(words))
        numbers = found.sort(~begins, maintain_order=True)["number"].head(n).to_list()
        if (exact := self._items.find(text.strip())) is not None:
            numbers = list(dict.fromkeys([exact, *numbers]))[:n]
        return numbers


def _folded(texts: pl.Series) -> pl.Series:
    """The texts without case, accents or punctuation."""
    unmarked = texts.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[\pM'’]", "")
    return unmarked.str.replace_all(r"[\s\pP]+", " ").str.strip_chars()
