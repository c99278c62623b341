"""Times the page's search on made-up titles, whose words follow Zipf's law.

Usage: python benchmarks/search.py [TITLES]
"""

import sys
from time import perf_counter, process_time

import numpy as np
import polars as pl

from suchlike.core.storage import Texts, pack_texts
from suchlike.core.storage.ids import Ids
from suchlike.server.workbench.search import TitleSearch


def main(size: int) -> None:
    rng = np.random.default_rng(0)
    letters = rng.choice([*"eeettaaooiinnsshrdlcumwfgypbvk"], (size // 2, 11))
    words = pl.Series(["".join(row[: rng.integers(3, 12)]) for row in letters])
    owners = np.arange(size).repeat(rng.integers(2, 13, size))
    drawn = words.gather((len(words) ** rng.random(len(owners))).astype(int) - 1)
    table = pl.DataFrame({"owner": owners, "word": drawn}).group_by("owner", maintain_order=True)
    titles = table.agg(pl.col("word").str.join(" "))["word"]
    ids = Texts(pack_texts("items", pl.int_range(size, eager=True).cast(pl.String).sort()), "items")
    brands = words.gather(rng.integers(5000, size=size))

    start = process_time()
    search = TitleSearch(Ids("item", ids, [0, size]), titles, rng.zipf(2, size), [brands])
    print(f"Indexed {size:,} titles in {process_time() - start:.1f} s of CPU time.")
    sample = titles.sample(100, seed=0)
    kinds = {
        "one letter": [title[0] for title in sample],
        "the commonest words": words[:20],
        "half typed": [title[:9] for title in sample],
        "a whole title": sample,
        "a title with a typo": [t[0] + t[2] + t[1] + t[3:] for t in sample],
        "ten letters": ["e t o i n s h r d l"] * 20,
    }
    print("Query, then ms: the median and the slowest, by the clock and in CPU time")
    for kind, queries in kinds.items():
        times = []
        for query in queries:
            before = np.array([perf_counter(), process_time()])
            search.find(query, 24)
            times.append(1000 * ([perf_counter(), process_time()] - before))
        figures = np.array([np.median(times, 0), np.max(times, 0)]).T.ravel()
        print(f"{kind:22}", *(f"{figure:7.1f}" for figure in figures))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500_000)
