"""`audience` and `rerank` on Online Retail's last month, each beside its simple rule.

python benchmarks/audience.py RETAIL_CSV [--dev] [--model FILE]

FILE is a model that benchmarks/together.py saved for the same split. A page is all the items
whose titles have one word, as a search would find them.
"""

import argparse
import time
from datetime import timedelta

import numpy as np
import polars as pl
from harness import print_header, print_row
from together import CUT, retail

import suchlike

PAGES, PAGE_SIZE = 20, 500


def sets(lines, key, value):
    return {name: set(values) for name, values in lines.group_by(key).agg(value).rows()}


def leaders(lines, column, counted):
    counts = lines.group_by(column).agg(n=pl.struct(counted).n_unique())
    return counts.sort("n", column, descending=True)[column].to_list()


def audience(model, train, recent, test):
    buyers, had = sets(test, "item", "user"), sets(train, "item", "user")
    active = {
        "the most orders": leaders(train, "user", ["basket"]),
        "the most lines": leaders(train, "user", ["basket", "item"]),
        "the most lines in the last 28 days": leaders(recent, "user", ["basket", "item"]),
    }
    items = sorted(buyers.keys() & had.keys())
    print_header(f"Audience, {len(items):,} items", "P@10", "P@10 of those who lack the item")
    for name in "audience", *active:
        hits = []
        for item in items:
            users = active.get(name) or [id for id, _ in model.audience(item, CUT + len(had[item]))]
            new = [user for user in users[: CUT + len(had[item])] if user not in had[item]]
            hits.append([len(buyers[item] & {*each[:CUT]}) / CUT for each in (users, new)])
        print_row(name, *(f"{mean:.3f}" for mean in np.mean(hits, axis=0)))


def ndcg(ranked, wanted):
    discounts = 1 / np.log2(np.arange(CUT) + 2)
    return discounts @ [item in wanted for item in ranked[:CUT]] / discounts[: len(wanted)].sum()


def rerank(model, train, recent, test):
    words = train.unique("item", keep="last").select("item", pl.col("title").str.split(" "))
    words = words.explode("title").filter(pl.col("title").str.len_chars() > 2).unique()
    found = sets(words, "title", "item")
    pages = [sorted(found[word]) for word in leaders(words, "title", ["item"])[:PAGES]]
    place = {item: at for at, item in enumerate(leaders(recent, "item", ["basket"]))}
    bought, results = sets(test, "user", "item"), []
    for number, user in enumerate(users := sorted(bought.keys() & {*train["user"]})):
        for page in pages[number % 4 :: 4]:
            if wanted := bought[user] & {*page}:
                by_sales = sorted(page, key=lambda item: place.get(item, len(place)))
                lists = [id for id, _ in model.rerank(page, user)], by_sales
                results.append([ndcg(each, wanted) for each in lists])
    print_header(f"Rerank, {len(results):,} pages", "NDCG@10")
    for name, mean in zip(
        ("rerank", "sales in the last 28 days"), np.mean(results, 0), strict=True
    ):
        print_row(name, f"{mean:.3f}")

    page = [*place][:PAGE_SIZE]
    print_header(f"Rerank of {PAGE_SIZE} items", "Median ms of CPU time")
    for name, queries in {
        "a user": [{"user": user} for user in users[:200]],
        "a visit": [{"after": page[at : at + 3]} for at in range(200)],
        "a new visitor": [{}] * 200,
    }.items():
        times = []
        for query in queries:
            start = time.process_time()
            model.rerank(page, **query)
            times.append(time.process_time() - start)
        print_row(name, f"{1000 * np.median(times):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--model")
    given = parser.parse_args()
    train, test = retail(given.path, given.dev)
    model = suchlike.load(given.model) if given.model else suchlike.fit(train, basket="basket")
    recent = train.filter(pl.col("time") > pl.col("time").max() - timedelta(days=28))
    audience(model, train, recent, test)
    rerank(model, train, recent, test)


if __name__ == "__main__":
    main()
