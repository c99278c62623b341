"""How well default shelves match a store's own lists, and how fast.

python benchmarks/shelves.py quality CATALOG LABELS [--events FILE] [--modes MODE...] [--dev]
python benchmarks/shelves.py speed [--items N]
"""

import argparse
import functools
import time
import zlib

import numpy as np
import polars as pl
from catalogs import niches, shop_catalog
from harness import in_fresh_process, print_header, print_row

import suchlike

CUT = 10
MODES = ("cold", "warm", "no-labels")


def split(labels, mode, dev):
    """The labels that `fit` gets, and each held-out item's list.

    With `dev` the test items' lists are dropped, and other items are held out in their place.
    """

    def digit(column):
        return pl.col(column).map_elements(lambda id: zlib.crc32(id.encode()) % 10, pl.Int8)

    held = [3, 4] if dev else [0, 1, 2]
    given = labels.filter(digit("item") > max(held))
    if mode == "cold":
        given = given.filter(~digit("similar_item").is_in(held))
    answers = labels.filter(digit("item").is_in(held)).group_by("item").agg("similar_item")
    return None if mode == "no-labels" else given, dict(answers.rows())


def timed_fit(*arguments, **options):
    start, busy = time.perf_counter(), time.process_time()
    model = suchlike.fit(*arguments, **options)
    return model, (f"{time.perf_counter() - start:.0f}", f"{time.process_time() - busy:.0f}")


def precision(model, answers):
    hits = [
        len({match.id for match in model.similar(item, n=CUT)} & set(listed))
        for item, listed in answers.items()
    ]
    margin = 1.96 * np.std(hits, ddof=1) / np.sqrt(len(hits))
    return f"{np.mean(hits) / CUT:.3f} ± {margin / CUT:.3f}"


def quality(catalog, labels, events, modes, dev, threads):
    labels = pl.read_csv(labels, schema_overrides={"item": pl.String, "similar_item": pl.String})
    print_header("Mode", "Queries", f"P@{CUT}", "Most shelves", "Fit, s", "CPU, s")
    for mode in modes:
        given, answers = split(labels, mode, dev)
        model, seconds = timed_fit(events, catalog=catalog, labels=given, threads=threads)
        most = model.to_frame(n=CUT)["similar_item"].value_counts()["count"].max()
        print_row(mode, len(answers), precision(model, answers), most, *seconds)


def speed(items, threads):
    """A seeded catalogue alone. The right answers are the items of the query's niche."""
    model, seconds = timed_fit(catalog=shop_catalog(items), threads=threads)
    niche = niches(items)
    answers = {
        str(item): np.flatnonzero(niche == niche[item]).astype(str).tolist() for item in range(500)
    }
    print_header("Items", f"P@{CUT}", "Fit, s", "CPU, s")
    print_row(f"{items:,}", precision(model, answers), *seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    of_quality, of_speed = commands.add_parser("quality"), commands.add_parser("speed")
    of_quality.add_argument("catalog")
    of_quality.add_argument("labels")
    of_quality.add_argument("--events")
    of_quality.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    of_quality.add_argument("--dev", action="store_true")
    of_speed.add_argument("--items", type=int, default=200_000)
    for command, run in (of_quality, quality), (of_speed, speed):
        command.add_argument("--threads", type=int)
        command.set_defaults(run=run)
    options = vars(parser.parse_args())
    _, peak = in_fresh_process(functools.partial(options.pop("run"), **options))
    print(f"\nPeak memory: {peak:,.0f} MB.")
