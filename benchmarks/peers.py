"""What people write by hand for each feature. Each imports its libraries as a script would."""

import os
from functools import cache


def prepare(matrix, folder):
    """Leave in the folder what the others read, given items × users. Ids are row numbers."""
    from implicit.nearest_neighbours import CosineRecommender
    from scipy import sparse

    histories = sparse.csr_matrix(matrix.T, dtype=float)
    sparse.save_npz(f"{folder}/histories.npz", histories, compressed=False)
    model = CosineRecommender(K=100)
    model.fit(histories, show_progress=False)
    model.save(f"{folder}/implicit.npz")


def load(folder):
    from implicit.nearest_neighbours import CosineRecommender

    return CosineRecommender.load(f"{folder}/implicit.npz")


_model = cache(load)


@cache
def _histories(folder):
    from scipy import sparse

    return sparse.load_npz(f"{folder}/histories.npz")


@cache
def _unit_histories(folder):
    from implicit.nearest_neighbours import normalize

    unit = normalize(_histories(folder)).tocsr()
    return unit, unit.T.tocsr()


def _results(numbers, scores):
    pairs = zip(numbers.tolist(), scores.tolist(), strict=True)
    return [{"id": str(number), "score": score} for number, score in pairs]


def similar(folder, item, *excluded):
    barred = [int(id) for id in excluded] or None
    found, scores = _model(folder).similar_items(int(item), N=11, filter_items=barred)
    return _results(found[1:], scores[1:])  # the first is the item itself


def recommend(folder, user):
    return _results(*_model(folder).recommend(int(user), _histories(folder)[int(user)], N=10))


def similar_users(folder, user):
    unit, by_item = _unit_histories(folder)
    row = unit[int(user)] @ by_item
    best = (-row.data).argsort()[1:11]
    return _results(row.indices[best], row.data[best])


def service():
    """implicit behind FastAPI, with either kind of handler."""
    from fastapi import FastAPI

    app, folder = FastAPI(), os.environ["PEER_FOLDER"]

    def of_item(item: str):
        return {"item": item, "results": similar(folder, item)}

    async def of_item_on_the_loop(item: str):
        return of_item(item)

    async def for_user(user: str):
        return {"user": user, "results": recommend(folder, user)}

    of_item("0")
    app.get("/v1/similar")(of_item if os.environ.get("IN_THREADS") else of_item_on_the_loop)
    app.get("/v1/recommend")(for_user)
    app.get("/ready")(lambda: {"warm": True})
    return app


def export(folder, what, name):
    """Ten results for each item or user, through pandas."""
    import sqlite3

    import numpy as np
    import pandas as pd
    import similaripy

    options = {"k": 10, "verbose": False, "format_output": "csr", "num_threads": 2}
    if what == "items":
        lists = _model(folder).similarity
    elif what == "users":
        lists = similaripy.cosine(_histories(folder), **options | {"k": 11})
    else:
        own = _histories(folder)
        lists = similaripy.dot_product(own, _model(folder).similarity, filter_cols=own, **options)
    pairs = lists.tocoo()
    order = np.lexsort((-pairs.data, pairs.row))
    rank = np.arange(len(order)) - lists.indptr[pairs.row] + (what == "recommendations")
    kept = (rank >= 1) & (rank <= 10)
    query, answer, score = (part[order[kept]] for part in (pairs.row, pairs.col, pairs.data))
    frame = pd.DataFrame({"query": query, "rank": rank[kept], "answer": answer, "score": score})
    frame, path = frame.astype({"query": str, "answer": str}), f"{folder}/peer-{name}"
    if name.endswith(".db"):
        frame.set_index(["query", "rank"]).to_sql(what, sqlite3.connect(path), if_exists="replace")
    elif name.endswith(".jsonl"):
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_csv if name.endswith(".csv") else frame.to_parquet)(path, index=False)


def fit(events, folder):
    import pipeline

    pipeline.theirs(events, f"{folder}/peer")


def tfidf(catalog):
    """The 100 nearest by all of an item's text."""
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sparse_dot_topn import sp_matmul_topn

    text = pd.read_csv(catalog).select_dtypes(exclude="number").agg(" ".join, axis=1)
    matrix = TfidfVectorizer(sublinear_tf=True, dtype="float32").fit_transform(text)
    return sp_matmul_topn(matrix, matrix.T.tocsr(), 101, n_threads=2)


def evaluate(folder):
    from implicit.evaluation import ranking_metrics_at_k, train_test_split
    from implicit.nearest_neighbours import CosineRecommender

    train, test = train_test_split(_histories(folder), random_state=0)
    model = CosineRecommender(K=100, num_threads=2)
    model.fit(train, show_progress=False)
    return ranking_metrics_at_k(model, train, test, show_progress=False, num_threads=2)
