"""How well `together` completes later orders, beside plain co-occurrence and plain cosine.

python benchmarks/together.py retail RETAIL_CSV [--dev]
python benchmarks/together.py ta-feng FOLDER [--dev]

For each item of a later order, a shelf shows ten. Each that the order holds earns -log2 of its
share of the later orders. With --dev, the later orders are the last of the training data.
"""

import argparse
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_header, print_row
from scipy import sparse

import suchlike

CUT = 10


def retail(path, dev):
    lines = pl.read_csv(path, infer_schema=False).select(
        user="CustomerID",
        item="StockCode",
        title="Description",
        basket="InvoiceNo",
        quantity=pl.col("Quantity").cast(int),
        time=pl.col("InvoiceDate").str.to_datetime(),
    )
    lines = lines.filter(pl.col("user").is_not_null(), pl.col("quantity") > 0)
    if dev:
        lines = lines.filter(pl.col("time") < datetime(2011, 11, 9))
    is_later = pl.col("time") >= datetime(2011, 10 if dev else 11, 9)
    return lines.filter(~is_later), lines.filter(is_later)


def ta_feng(folder, dev):
    train, test = (
        pl.read_csv(Path(folder, f"{part}.csv.gz"), schema_overrides={"item": pl.String})
        for part in ("train", "test")
    )
    is_last = pl.col("time") == pl.col("time").max().over("user")
    return (train.filter(~is_last), train.filter(is_last)) if dev else (train, test)


def pairs_in(lines, number):
    """How many orders hold each pair of items, and each item; and the number of orders."""
    lines = lines.unique(["user", "basket", "item"])
    order = lines.select(pl.struct("user", "basket").rank("dense") - 1).to_series()
    entries = order.to_numpy(), lines["item"].replace_strict(number).to_numpy()
    orders = sparse.csr_array((np.ones(len(lines)), entries), (order.max() + 1, len(number)))
    pairs = (orders.T @ orders).tocsr()
    counts = pairs.diagonal()
    pairs.setdiag(0)
    pairs.eliminate_zeros()
    return pairs, counts, orders.shape[0]


def best(scores):
    entries = scores.tocoo()
    frame = pl.DataFrame({"item": entries.row, "other": entries.col, "score": entries.data})
    frame = frame.sort("score", "other", descending=True).group_by("item").head(CUT)
    return frame["item"].to_numpy(), frame["other"].to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["retail", "ta-feng"])
    parser.add_argument("path")
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--save", help="a file for the model")
    given = parser.parse_args()
    train, test = (retail if given.data == "retail" else ta_feng)(given.path, given.dev)
    number = {id: at for at, id in enumerate(sorted({*train["item"], *test["item"]}))}
    known, counts, _ = pairs_in(train, number)
    later, later_counts, orders = pairs_in(test, number)
    bits = -np.log2(later_counts.clip(min=1) / orders)

    start = time.process_time()
    model = suchlike.fit(train, basket="basket")
    print(f"The whole fit took {time.process_time() - start:.1f} s of CPU time.\n")
    if given.save:
        model.save(given.save)

    def exported(what, **rules):
        frame = model.to_frame(what, CUT, **rules)
        return [frame[name].replace_strict(number).to_numpy() for name in ("item", "similar_item")]

    shelves = {
        "co-occurrence": best(known),
        "cosine": best(known / np.sqrt(counts.clip(min=1))),
        "similar": exported("items"),
        "together": exported("together"),
        "together, with any look-alikes and fees": exported(
            "together", look_alikes=CUT, non_products=True
        ),
        "the best lists, in hindsight": best(later * bits),
    }
    earned = {
        name: later[items, others] @ bits[others] / later_counts.sum()
        for name, (items, others) in shelves.items()
    }
    print_header("Shelf", "Bits", "Over co-occurrence", "Over cosine")
    for name, value in earned.items():
        gains = (f"{value / earned[rule] - 1:+.1%}" for rule in ("co-occurrence", "cosine"))
        print_row(name, f"{value:.2f}", *gains)


if __name__ == "__main__":
    main()
