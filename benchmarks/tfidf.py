"""suchlike's TF-IDF beside scikit-learn's, on a catalogue's text and on its titles.

    python benchmarks/tfidf.py CATALOG LABELS

P@10 is on the 70 % of labelled items that are not kept for tests. Times are CPU times on one
thread. The first record is timed in a new process, with the imports and the loading that it needs.
"""

import pickle
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import polars as pl

UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"


def stems(text):
    """Nearly suchlike's terms: words cut to 6 letters, and characters and pairs for Chinese."""
    words = re.findall(r"[^\W_]+", re.sub(UNSPACED, " ", text))
    unspaced = re.findall(UNSPACED, text) + re.findall(f"(?=({UNSPACED}{{2}}))", text)
    return [word if word[-1].isdigit() else word[:6] for word in words] + unspaced


class Ours:
    def __init__(self, kind):
        self.kind = kind

    def fit(self, texts):
        from suchlike.content.encoder import Context
        from suchlike.content.images import ImageSource
        from suchlike.content.kinds import ColumnSpec
        from suchlike.content.tfidf import TfidfEncoder

        self.context = Context(1, ImageSource())
        self.encoder = TfidfEncoder.fit(texts, ColumnSpec(self.kind), self.context)
        return self.encoder.item_features

    def stored(self):
        return self.context, type(self.encoder)(self.encoder.metadata, self.encoder.arrays)

    def scores(self, queries):
        size = len(rows := self.encoder.item_features)
        pairs = queries.repeat(size), np.tile(np.arange(size), len(queries))
        return np.nan_to_num(self.encoder.score(rows, *pairs, 1)).reshape(-1, size)

    @staticmethod
    def encode(stored, text):
        return stored[1].encode(pl.Series([text]), stored[0])


class ScikitLearn:
    def __init__(self, **options):
        self.options = options | {"sublinear_tf": True, "dtype": np.float32}

    def fit(self, texts):
        from sklearn.feature_extraction.text import TfidfVectorizer

        self.vectorizer = TfidfVectorizer(**self.options)
        self.rows = self.vectorizer.fit_transform(texts.fill_null(""))

    def stored(self):
        return self.vectorizer, self.rows

    def scores(self, queries):
        return (self.rows[queries] @ self.rows.T).toarray()

    @staticmethod
    def encode(stored, text):
        return stored[0].transform([text])


def cpu_seconds(work, repeats):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def first_record(path):
    import suchlike.content.signals  # noqa: F401 (any record needs these, whoever counts its terms)

    def work():
        encode, stored, text = pickle.loads(Path(path).read_bytes())
        encode(stored, text)

    warm_up_compiled_loops()
    print(cpu_seconds(work, 1))


def warm_up_compiled_loops():
    """The search that follows starts Numba either way."""
    from suchlike.core.csr import CSR
    from suchlike.engine.postings import transpose

    transpose(CSR.from_sizes(np.array([1]), np.array([0]), np.ones(1, np.float32), 1), 1)


def costs(method, texts):
    method.fit(texts.head(50))
    seconds = cpu_seconds(lambda: method.fit(texts), 2)
    tracemalloc.start()
    method.fit(texts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    stored, text = method.stored(), texts.drop_nulls()[0]
    with tempfile.NamedTemporaryFile() as file:
        size = file.write(pickle.dumps((method.encode, stored, text)))
        file.flush()
        first = float(subprocess.check_output([sys.executable, __file__, file.name]))
    later = cpu_seconds(lambda: method.encode(stored, text), 20)
    return (f"{each:.2f}" for each in (seconds, peak / 1e6, size / 1e6, first, later * 1e3))


def main(catalog_path, labels_path):
    from harness import print_header, print_row

    from suchlike.content import ALL_TEXT, Kind, fit_signals
    from suchlike.content.signals import joined
    from suchlike.data import read_catalog

    catalog = read_catalog(catalog_path)
    number_of = {id: number for number, id in enumerate(catalog.items)}
    labels = pl.read_csv(labels_path, infer_schema=False).select("item", "similar_item").rows()
    listed = {}
    for item, other in labels:
        if zlib.crc32(item.encode()) % 10 >= 3:
            listed.setdefault(number_of[item], []).append(number_of[other])
    random = np.random.default_rng(0)
    queries, shuffled = random.permutation(list(listed))[:2000], random.permutation(len(catalog))

    def precisions(method):
        for batch in np.array_split(queries, 20):
            for query, scores in zip(batch, method.scores(batch), strict=True):
                scores[query] = -np.inf
                best = shuffled[np.argpartition(-scores[shuffled], 10)[:10]]
                yield np.isin(best, listed[query]).mean()

    text = joined([catalog.table[name] for name in fit_signals(catalog)[ALL_TEXT].columns])
    plain, grams = {"strip_accents": "unicode"}, {"analyzer": "char_wb", "ngram_range": (3, 4)}
    contests = {
        "all text": (text, Kind.LONG_TEXT, {"words": {}, "stems": {"tokenizer": stems}}),
        "titles": (catalog.titles, Kind.SHORT_TEXT, {"letter runs": grams}),
    }
    print_header(
        *("Text", "TF-IDF", "P@10", "Beside ours (95 %)", "Fit, s", "Peak, MB", "Stored, MB"),
        *("First record, s", "Later records, ms"),
    )
    for title, (texts, kind, rivals) in contests.items():
        methods, ours = {"suchlike": Ours(kind)}, None
        for name, options in rivals.items():
            options |= {"token_pattern": None} if "tokenizer" in options else {}
            methods[f"scikit-learn, {name}"] = ScikitLearn(**plain, **options)
        for name, method in methods.items():
            cost, found = list(costs(method, texts)), np.fromiter(precisions(method), float)
            gaps = found - (ours := found if ours is None else ours)
            gap = f"{gaps.mean():+.4f} ± {1.96 * gaps.std() / len(gaps) ** 0.5:.4f}"
            print_row(title, name, f"{found.mean():.4f}", gap if gaps.any() else "", *cost)


if __name__ == "__main__":
    (main if len(sys.argv) > 2 else first_record)(*sys.argv[1:])
