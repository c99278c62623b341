"""`fit --thorough` beside the default fit, implicit's tuned ALS and BM25, and bestsellers.

    uv run --group peers python benchmarks/recommendations.py DATA ml-latest-small online-retail

DATA holds a folder for each data set. docs/benchmarks.md describes the files and the splits.
"""

import argparse
import itertools
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from harness import in_fresh_process, print_header, print_row

CUT, THREADS, HELD_OUT = 20, 2, 0.2


def movielens(folder):
    """Few of its users ever come back, so the liked among each one's latest items are held out."""
    events = pl.read_csv(folder / "ratings.csv").select(
        user="userId", item="movieId", rating="rating", time=pl.from_epoch("timestamp")
    )

    def split(events):
        events = events.sample(fraction=1, shuffle=True, seed=0)  # for ties in time
        place = pl.col("time").rank("ordinal").over("user") / pl.len().over("user")
        is_later, is_liked = place > 1 - HELD_OUT, pl.col("rating") >= 3
        return events.filter(~is_later), events.filter(is_later, is_liked)

    return events, split, pl.read_csv(folder / "movies.csv").rename({"movieId": "item"})


def retail(folder):
    """Known customers' purchases, of which the latest are held out."""
    lines = pl.read_csv(
        folder / "retail.csv.gz", schema_overrides={"InvoiceNo": pl.String, "StockCode": pl.String}
    )
    lines = lines.filter(pl.col("CustomerID").is_not_null(), pl.col("Quantity") > 0)
    events = lines.select(
        user=pl.col("CustomerID").cast(int),
        item="StockCode",
        quantity="Quantity",
        time=pl.col("InvoiceDate").str.to_datetime(),
    )

    def split(events):
        is_early = pl.col("time") < events["time"].sort()[int(len(events) * (1 - HELD_OUT))]
        return events.filter(is_early), events.filter(~is_early)

    catalog = lines.select(item="StockCode", title="Description")
    return events, split, catalog.unique("item", keep="first", maintain_order=True)


def ours(train, test, catalog, thorough):
    """Each user's metrics, and the costs."""
    import suchlike

    start = time.perf_counter()
    model = suchlike.fit(train, catalog=catalog, thorough=thorough, threads=THREADS)
    costs = {"fit s": time.perf_counter() - start, "fit CPU s": time.process_time()}
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model")
        model = suchlike.load(path)
        costs["file MB"] = path.stat().st_size / 1e6
        scored = suchlike.evaluate(model, test=test, n=CUT, threads=THREADS).per_query
        # Also those who liked nothing in the training events, as for the peers.
        scored, calls = scored.filter(pl.col("id").is_in(model.events().users.implode())), []
        for user in scored["id"].sample(500, with_replacement=True, seed=0):
            start = time.perf_counter()
            model.recommend(user, CUT)
            calls.append(1000 * (time.perf_counter() - start))
    costs |= {"recommend ms": np.median(calls), "95th percentile": np.quantile(calls, 0.95)}
    return scored.select("id", "recall", "ndcg"), costs, model.info()["recommendations"]


def peers():
    """For each peer, a function from a matrix and settings to scores, and the settings to try."""
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import BM25Recommender

    warnings.filterwarnings("ignore", "Method expects CSR")  # BM25 passes itself another format

    def als(known, **settings):
        model = AlternatingLeastSquares(**settings, random_state=0, num_threads=THREADS)
        model.fit(known, show_progress=False)
        return model.user_factors @ model.item_factors.T

    def bm25(known, **settings):
        model = BM25Recommender(**settings, num_threads=THREADS)
        model.fit(known.astype(float), show_progress=False)
        return (known @ model.similarity).toarray()

    def bestsellers(known):
        return np.asarray(known.sum(axis=0)).repeat(known.shape[0], axis=0)

    return {
        "implicit ALS": (
            als,
            {"factors": (16, 64, 128), "regularization": (1, 30, 100), "alpha": (1, 4, 16)},
        ),
        "implicit BM25": (bm25, {"K": (20, 100, 500), "K1": (0.3, 1.2, 100), "B": (0.25, 0.75, 1)}),
        "bestsellers": (bestsellers, {}),
    }


def judged(scorer, settings, train, test):
    """As `suchlike.evaluate` does it: known users, new pairs, and unknown items as misses."""
    from scipy.sparse import csr_matrix

    from suchlike.core.csr import CSR
    from suchlike.evaluation.metrics import of_lists

    train, test = (part.select("user", "item").unique() for part in (train, test))
    test = test.join(train, on=["user", "item"], how="anti").join(train, on="user", how="semi")
    users, items = train["user"].unique().sort(), train["item"].unique().sort()
    every_item = pl.concat([items, test["item"].unique().sort()]).unique(maintain_order=True)

    def matrix(pairs, columns):
        row = pairs["user"].replace_strict(users, range(len(users)))
        column = pairs["item"].replace_strict(columns, range(len(columns)), return_dtype=pl.Int32)
        return csr_matrix(
            (np.ones(len(pairs), np.float32), (row, column)), (len(users), len(columns))
        )

    known, wanted = matrix(train, items), CSR.from_scipy(matrix(test, every_item))
    scores = scorer(known, **settings)
    scores[known.nonzero()] = -np.inf
    best = np.argsort(-scores, kind="stable")[:, :CUT]
    lists = CSR.from_sizes(np.full(len(users), CUT), best.ravel(), None, wanted.width)
    found = pl.DataFrame({"id": users.cast(pl.String), **of_lists(lists, wanted, CUT)})
    return found.filter(wanted.sizes() > 0).select("id", "recall", "ndcg")


def tuned(scorer, grid, train, split):
    """The settings with the best NDCG on the same kind of split within the training events."""
    inner = split(train)
    options = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    return max(options, key=lambda settings: judged(scorer, settings, *inner)["ndcg"].mean())


def compare(name, folder):
    from threadpoolctl import threadpool_limits

    from suchlike.evaluation.significance import paired

    if name == "gowalla":
        train, test, catalog = folder / "train.csv.gz", folder / "test.csv.gz", None
    else:
        events, split, catalog = {"ml-latest-small": movielens, "online-retail": retail}[name](
            folder
        )
        train, test = split(events)
    (best, costs, _), peak = in_fresh_process(ours, train, test, catalog, True)
    print(
        f"\n{name}, {len(best):,} users:",
        *(f"{k} {v:.1f}," for k, v in costs.items()),
        f"peak MB {peak:.0f}\n",
    )
    print_header(
        "Method", "Recall@20", "NDCG@20", "Thorough's lead in recall", "In NDCG", "Settings"
    )
    print_row(
        "`fit --thorough`", f"{best['recall'].mean():.4f}", f"{best['ndcg'].mean():.4f}", "", "", ""
    )

    def show(method, scored, settings):
        both = best.join(scored, on="id", validate="1:1")
        assert len(both) == len(best) == len(scored)
        metrics = "recall", "ndcg"
        leads = [paired(both[m].to_numpy(), both[f"{m}_right"].to_numpy()) for m in metrics]
        intervals = [f"{lead.mean:+.4f} ({lead.low:+.4f} to {lead.high:+.4f})" for lead in leads]
        print_row(method, *(f"{scored[m].mean():.4f}" for m in metrics), *intervals, settings)

    scored, _, chosen = ours(train, test, catalog, False)
    show("`fit`", scored, chosen)
    if name != "gowalla":  # which has published figures instead
        with threadpool_limits(1, "blas"):
            for peer, (scorer, grid) in peers().items():
                settings = tuned(scorer, grid, train, split)
                described = ", ".join(f"{key}={value}" for key, value in settings.items())
                show(peer, judged(scorer, settings, train, test), described)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="+", choices=["gowalla", "ml-latest-small", "online-retail"])
    arguments = parser.parse_args()
    for name in arguments.names:
        compare(name, arguments.data / name)
