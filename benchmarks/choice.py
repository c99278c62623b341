"""How good and how costly the automatic choice is. No test data has a say in any fit.

uv run python benchmarks/choice.py DATA_FOLDER published
uv run python benchmarks/choice.py DATA_FOLDER hindsight
"""

import argparse
import tempfile
import time
import zlib
from pathlib import Path

import polars as pl
from harness import in_fresh_process, print_header, print_row

import suchlike

LOGS = {
    "ml-100k": "ml-100k/u.data",
    "ml-latest-small": "ml-latest-small/ratings.csv",
    "online-retail": "online-retail/retail.csv.gz",
    "book-crossing": "book-crossing-partial/BX-Book-Ratings.csv",
    "ml-1m": "ml-1m/ratings.csv.gz",
}


def timed_fit(events, path):
    start = time.perf_counter()
    suchlike.fit(events, threads=2).save(path)
    return time.perf_counter() - start


def published(data, folder):
    labels = pl.read_csv(data / "movies-similar/similar.csv", infer_schema=False)
    labels = labels.filter([zlib.crc32(id.encode()) % 10 < 3 for id in labels["item"]])
    tests = [
        (LOGS["ml-1m"], "precision", {"labels": labels, "n": 10}, "shelves"),
        (
            "gowalla/train.csv.gz",
            "recall",
            {"test": data / "gowalla/test.csv.gz", "n": 20},
            "recommendations",
        ),
    ]
    print_header("Events", "Metric", "Default", "Cosine", "Fit", "Chosen")
    for events, metric, test, purpose in tests:
        seconds, peak = in_fresh_process(timed_fit, data / events, folder / "model")
        models = (
            suchlike.load(folder / "model"),
            suchlike.fit(data / events, measure="cosine", binary=True),
        )
        scores = (suchlike.evaluate(model, **test).metrics[metric].mean for model in models)
        cost = f"{seconds:.0f} s, {peak:,.0f} MB"
        print_row(
            events,
            f"{metric}@{test['n']}",
            *(f"{s:.4f}" for s in scores),
            cost,
            models[0].info()[purpose],
        )


def hindsight(data, logs):
    """The default against whichever single measure does best on the test events themselves."""
    from suchlike.data import read_events
    from suchlike.data.dataset import Dataset, events_frame
    from suchlike.evaluation.significance import paired
    from suchlike.measures import MEASURES
    from suchlike.training.holdout import Split

    slow = ("simrank", "pagerank", "swing", "corated", "euclidean", "manhattan")
    names = [n for n, m in MEASURES.items() if not m.ranks_like and not n.startswith(slow)]
    print_header("Events", "Default, NDCG@20", "Best single measure", "Difference (95 %)")
    for log in logs:
        ((known, held),) = Split("user", seed=1).of(Dataset(read_events(data / LOGS[log])))
        train, test = events_frame(known.events), events_frame(held)

        def ndcg(train=train, test=test, **options):
            found = suchlike.evaluate(train, test=test, n=20, **options)
            return found.per_query.filter("history")["ndcg"].to_numpy()

        default = ndcg()
        singles = {
            name: ndcg(measure=name, binary=True)
            for name in names
            if name != "ease" or log != "book-crossing"
        }
        best = max(singles, key=lambda name: singles[name].mean())
        lead = paired(default, singles[best])
        print_row(
            log,
            f"{default.mean():.4f}",
            f"{singles[best].mean():.4f} ({best}, of {len(singles)})",
            f"{lead.mean:+.4f} ({lead.low:+.4f} to {lead.high:+.4f})",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the public data sets")
    parser.add_argument("part", choices=["published", "hindsight"])
    parser.add_argument("--only", nargs="+", choices=LOGS, default=[*LOGS])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.part == "published":
            published(options.data, Path(folder))
        else:
            hindsight(options.data, options.only)


if __name__ == "__main__":
    main()
