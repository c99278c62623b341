"""The best entries of a sparse matrix product, which is what a recommendation is."""

from suchlike.engine.search import Search
from suchlike.engine.terms import Score, Sum
from suchlike.rows import Integers, Rows


def top_products(
    weights: Rows,
    table: Rows,
    k: int,
    *,
    exclude: Rows,
    popularity: Integers,
    threads: int | None = None,
) -> Rows:
    """The k largest positive entries in each row of `weights @ table`, except those excluded."""
    product = Sum(weights.values, table.values)
    score = Score(term=product, overlap=product, positive=True)
    search = Search(weights, table, [score], popularity=popularity, by_column=True)
    return search.top_k(k, exclude=exclude, threads=threads)[0]
