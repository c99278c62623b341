"""The best entries of a sparse matrix product, which is what a recommendation is."""

from suchlike.core.csr import CSR, Integers
from suchlike.engine.search import Search
from suchlike.engine.terms import Score, Sum


def top_products(
    weights: CSR,
    table: CSR,
    k: int,
    *,
    exclude: CSR,
    popularity: Integers,
    threads: int | None = None,
) -> CSR:
    """The k largest positive entries in each row of `weights @ table`, except those excluded."""
    product = Sum(weights.values, table.values)
    score = Score(term=product, overlap=product, positive=True)
    search = Search(weights, table, [score], popularity=popularity, by_column=True)
    return search.top_k(k, exclude=exclude, threads=threads)[0]
