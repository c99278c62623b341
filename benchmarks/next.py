"""What comes next: the published protocols for next item, click, basket and month.

    python benchmarks/next.py DATA [beauty beauty-catalog diginetica ...]

Every fit has default settings, and every list comes from the public methods.
"""

import argparse
import resource
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

import suchlike

Figures = dict[str, float]
PROTOCOLS: dict[str, Callable[["Run"], Figures]] = {}


class Run:
    """One protocol's files, fit and timings."""

    def __init__(self, data: Path, options: dict, most: int | None) -> None:
        self.data, self.options, self.most, self.costs = data, options, most, {}

    def read(self, name: str, **options) -> pl.DataFrame:
        return pl.read_csv(self.data / name, infer_schema=False, **options)

    def fit(self, events, **options) -> suchlike.Model:
        wall, cpu = time.perf_counter(), time.process_time()
        model = suchlike.fit(events, **options, **self.options)
        self.costs["fit, s"] = time.perf_counter() - wall
        self.costs["fit, CPU s"] = time.process_time() - cpu
        self.costs["peak, GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print("\n".join(model.file.metadata.validation["next_items"].notes))
        return model

    def ask(self, method: Callable, queries: Sequence[dict]) -> list[list[str]]:
        """One query at a time, as a site would."""
        lists, seconds = [], []
        for query in queries:
            start = time.thread_time()
            lists.append([match.id for match in method(**query)])
            seconds.append(time.thread_time() - start)
        self.costs["query, 90th percentile ms"] = 1000 * np.quantile(seconds, 0.9)
        return lists

    def sample(self, cases: list) -> list:
        return cases[:: -(-len(cases) // (self.most or len(cases)))]


def protocol(function):
    PROTOCOLS[function.__name__.replace("_", "-")] = function
    return function


def wanted_by(frame: pl.DataFrame, user: str = "user", item: str = "item") -> dict[str, set[str]]:
    return {key: set(items) for key, items in frame.group_by(user).agg(item).sort(user).rows()}


def scored(lists: Iterable[list[str]], wanted: Iterable[set[str]], k: int) -> Figures:
    rows, discounts = [], 1 / np.log2(np.arange(k) + 2)
    for listed, items in zip(lists, wanted, strict=True):
        ranks = np.array([rank for rank, item in enumerate(listed[:k]) if item in items], int)
        ndcg = discounts[ranks].sum() / discounts[: len(items)].sum()
        mrr = 1 / (ranks[0] + 1) if len(ranks) else 0
        rows.append((len(ranks) > 0, len(ranks) / k, len(ranks) / len(items), ndcg, mrr))
    return dict(zip(("HR", "P", "Recall", "NDCG", "MRR"), np.mean(rows, axis=0), strict=True))


def only(figures: Figures, k: int, *names: str, of: str = "") -> Figures:
    return {f"{of}{name}@{k}": figures[name] for name in names}


def for_users(run: Run, method: Callable, wanted: dict, k: int, **rules) -> Figures:
    users = run.sample([*wanted])
    lists = run.ask(method, [{"user": user, "n": k, **rules} for user in users])
    return scored(lists, map(wanted.get, users), k)


def next_item(run: Run, train: pl.DataFrame, test: pl.DataFrame, **options) -> Figures:
    model = run.fit(train, **options)
    return only(for_users(run, model.recommend, wanted_by(test), 10), 10, "HR", "NDCG")


def beauty_files(run: Run) -> tuple[pl.DataFrame, pl.DataFrame]:
    return run.read("amazon-beauty/train.csv.gz"), run.read("amazon-beauty/test.csv.gz")


@protocol
def beauty(run: Run) -> Figures:
    return next_item(run, *beauty_files(run))


@protocol
def beauty_catalog(run: Run) -> Figures:
    return next_item(run, *beauty_files(run), catalog=run.data / "amazon-beauty/products.csv.gz")


@protocol
def beauty_shuffled(run: Run) -> Figures:
    """The files have each day's events in the order of product codes, which can be learned."""
    events = pl.concat(beauty_files(run)).with_columns(day=pl.col("time").cast(int) // 86_400)
    events = events.sample(fraction=1, shuffle=True, seed=0).sort(
        "user", "day", maintain_order=True
    )
    place = pl.int_range(pl.len()).over("user")
    events = events.select("user", "item", time=pl.col("day") * 86_400 + place)
    is_last = place == pl.len().over("user") - 1
    return next_item(run, events.filter(~is_last), events.filter(is_last))


@protocol
def beauty_as_published(run: Run) -> Figures:
    """Papers do not train on each user's last known event, and only give it as input."""
    train, test = beauty_files(run)
    is_last = pl.col("time").cast(int) == pl.col("time").cast(int).max().over("user")
    model, wanted = run.fit(train.filter(~is_last)), wanted_by(test)
    last = run.sample(train.filter(is_last).select("user", "item").rows())
    known = set(train.filter(~is_last)["item"])
    queries = [{"user": user, "items": [item] * (item in known)} for user, item in last]
    lists = run.ask(model.recommend, queries)
    return only(scored(lists, (wanted[user] for user, _ in last), 10), 10, "HR", "NDCG")


def next_click(run: Run, train: pl.DataFrame, test: pl.DataFrame) -> Figures:
    model = run.fit(train)
    visits = test.sort(pl.col("time").cast(float)).group_by("user", maintain_order=True).agg("item")
    cases = [(v[:at], v[at]) for v in visits["item"].to_list() for at in range(1, len(v))]
    cases = run.sample(cases)
    queries = [{"items": items, "n": 20, "bought_again": True} for items, _ in cases]
    lists = run.ask(model.recommend, queries)
    return only(scored(lists, ({item} for _, item in cases), 20), 20, "HR", "MRR")


@protocol
def diginetica(run: Run) -> Figures:
    return next_click(run, *(run.read(f"diginetica/{part}.csv.gz") for part in ("train", "test")))


@protocol
def yoochoose(run: Run) -> Figures:
    parts = (run.read(f"yoochoose/{part}.tsv.gz", separator="\t") for part in ("train", "test"))
    return next_click(run, *(p.select(user="SessionId", item="ItemId", time="Time") for p in parts))


@protocol
def ta_feng(run: Run) -> Figures:
    model = run.fit(run.data / "ta-feng/train.csv.gz", basket="basket")
    wanted = wanted_by(run.read("ta-feng/test.csv.gz"))
    return only(for_users(run, model.recommend, wanted, 10, bought_again=True), 10, "Recall")


@protocol
def online_retail(run: Run) -> Figures:
    lines = run.read("online-retail/retail.csv.gz")
    lines = lines.filter(pl.col("CustomerID").is_not_null(), pl.col("Quantity").cast(int) > 0)
    is_later = pl.col("InvoiceDate").str.to_datetime() >= datetime(2011, 11, 9)
    model = run.fit(lines.filter(~is_later), basket="InvoiceNo")
    had, later = (
        wanted_by(lines.filter(p), "CustomerID", "StockCode") for p in (~is_later, is_later)
    )
    returning = {user: items for user, items in later.items() if user in had}
    new_items = {user: new for user in returning if (new := returning[user] - had[user])}
    new_customers = {user: items for user, items in later.items() if user not in had}
    return (
        only(for_users(run, model.recommend, new_customers, 10), 10, "P", of="new customers, ")
        | only(for_users(run, model.again, returning, 10), 10, "P", of="again, ")
        | only(for_users(run, model.recommend, new_items, 10), 10, "P", of="new items, ")
    )


@protocol
def dead_stock(run: Run) -> Figures:
    """The share of live products whose ten results hold one that is unsold for 90 days."""
    model = run.fit(run.data / "online-retail/retail.csv.gz")
    sales = run.read("online-retail/retail.csv.gz").filter(pl.col("Quantity").cast(int) > 0)
    when = pl.col("InvoiceDate").str.to_datetime()
    live = sales.filter(when > when.max() - pl.duration(days=90))["StockCode"].implode()
    figures = {}
    for what in "items", "together":
        lists = model.to_frame(what).filter(pl.col("item").is_in(live))
        shows = lists.group_by("item").agg(dead=~pl.col("similar_item").is_in(live).all())
        figures[what] = shows["dead"].mean()
    return figures


@protocol
def gowalla(run: Run) -> Figures:
    model = run.fit(run.data / "gowalla/train.csv.gz")
    wanted = wanted_by(run.read("gowalla/test.csv.gz"))
    return only(for_users(run, model.recommend, wanted, 20), 20, "Recall", "NDCG")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("protocols", nargs="*", help=", ".join(PROTOCOLS))
    parser.add_argument("--thorough", action="store_true")
    parser.add_argument("--min-overlap", type=int)
    parser.add_argument("--most", type=int, help="ask only about this many test queries")
    given = parser.parse_args()
    options = {"thorough": given.thorough, "min_overlap": given.min_overlap}
    for name in given.protocols or PROTOCOLS:
        run = Run(given.data, options, given.most)
        figures = PROTOCOLS[name](run)
        print(f"{name}:", "; ".join(f"{key} {value:.4f}" for key, value in figures.items()))
        print(" ", "; ".join(f"{key} {value:.2f}" for key, value in run.costs.items()), flush=True)


if __name__ == "__main__":
    main()
