"""Seeded catalogues of any size, and the speed and quality of a catalogue's signals.

python benchmarks/catalogs.py speed [ITEMS]
python benchmarks/catalogs.py vectors [ITEMS]
python benchmarks/catalogs.py quality CATALOG LABELS
"""

import sys
import time
import zlib
from pathlib import Path

import numpy as np
import polars as pl


def shop_catalog(items=200_000, seed=0):
    """Products in niches of about 40, which lie in aisles of about 1,000.

    Words follow Zipf's law. A description has about 80, of which a tenth belong to its niche and
    a tenth to its aisle. Ids are the row numbers, and `niches` tells which items are alike.
    """
    rng, niche = np.random.default_rng(seed), niches(items, seed)
    aisle = niche // 25
    syllables = np.array([c + v for c in "bcdfghjklmnprstvwz" for v in "aeiou"])
    words = np.array(["".join(word) for word in rng.choice(syllables, (100_000, 3))], object)

    def text(lengths, of_niche, of_aisle, separator=" "):
        owner = np.arange(items).repeat(lengths)
        source = rng.random(len(owner), np.float32)
        word = (len(words) ** rng.random(len(owner), np.float32)).astype(int) - 1
        for share, group, choices in ((of_niche + of_aisle, aisle, 60), (of_niche, niche, 15)):
            own = np.flatnonzero(source < share)
            place = group[owner[own]] * choices + rng.integers(choices, size=len(own))
            word[own] = 300 + place * 7919 % (len(words) - 300)
        parts = np.split(words[word], lengths.cumsum()[:-1])
        return pl.Series([separator.join(part.tolist()) for part in parts])

    return pl.DataFrame(
        {
            "item": np.arange(items).astype(str),
            "title": text(rng.integers(3, 8, items), 0.4, 0.2),
            "description": text(rng.integers(30, 130, items), 0.1, 0.1),
            "category": [f"Floor {a // 15} > Aisle {a}" for a in aisle.tolist()],
            "brand": words[(aisle * 20 + rng.integers(30, size=items)) % len(words)].tolist(),
            "tags": text(rng.integers(1, 7, items), 0.3, 0.4, "|"),
            "price": np.exp(niche % 7 / 2 + rng.normal(1, 0.5, items)).round(2),
            "stars": rng.integers(1, 6, items),
        }
    )


def niches(items, seed=0):
    return np.random.default_rng([seed, 1]).integers(items // 40 + 1, size=items)


def speed(items=200_000, vectors=False):
    from harness import best_time, print_header, print_row

    from suchlike.content import fit_signals
    from suchlike.data import read_catalog

    items, rng = int(items), np.random.default_rng(0)
    if vectors:
        niche = niches(items)
        centres = rng.normal(size=(niche.max() + 1, 128))
        centres += rng.normal(size=centres.shape)[np.arange(len(centres)) // 25]
        points = centres[niche] + 1.5 * rng.standard_normal((items, 128), np.float32)
        frame = pl.DataFrame({"item": np.arange(items), "embedding": points.astype(np.float32)})
    else:
        frame = shop_catalog(items)
    catalog, start = read_catalog(frame), time.perf_counter()
    signals = fit_signals(catalog)
    megabytes = sum(array.nbytes for array in signals.pack()[1].values()) / 1e6
    print(f"Fitted in {time.perf_counter() - start:.1f} s; {megabytes:.0f} MB to store.\n")
    queries, others = np.arange(min(items, 5000)).repeat(200), rng.integers(items, size=10**6)
    print_header("Signal", "Kind", "Top 50 of all, s", "Recall", "ns a pair")
    for name, signal in signals.items():
        searched = "", ""
        if signal.proposes:
            seconds, lists = best_time(lambda s=signal: s.top_k(50), most=1)
            searched = f"{seconds:.1f}", f"{signal.recall(lists):.2f}"
        seconds, _ = best_time(lambda s=signal: s.score(queries, others[: len(queries)]), most=2)
        print_row(name, signal.kind, *searched, f"{seconds * 1e9 / len(queries):.0f}")
    record = frame.head(1).to_dicts()
    seconds, new = best_time(lambda: signals.for_records(record))
    searching, _ = best_time(lambda: [each.top_k(50) for each in new.values() if each.proposes])
    print(f"\nOne record: {seconds * 1e3:.1f} ms to encode, {searching * 1e3:.1f} ms to search.")


def quality(catalog_path, labels_path):
    """P@10 over the whole catalogue, on the 70 % of labelled items that are not kept for tests."""
    from harness import print_header, print_row
    from sklearn.feature_extraction.text import TfidfVectorizer

    from suchlike.content import Kind, fit_signals
    from suchlike.content.signals import joined
    from suchlike.data import read_catalog

    catalog, start = read_catalog(catalog_path), time.perf_counter()
    signals = fit_signals(catalog, image_folder=Path(catalog_path).parent)
    print(f"Fitted in {time.perf_counter() - start:.1f} s.\n")
    number_of, size = {id: number for number, id in enumerate(catalog.items)}, len(catalog)
    labels = pl.read_csv(labels_path, infer_schema=False).select("item", "similar_item").rows()
    pairs = [(number_of[a], number_of[b]) for a, b in labels if zlib.crc32(a.encode()) % 10 >= 3]
    queries, rows = np.unique(np.array(pairs)[:, 0], return_inverse=True)
    listed = np.zeros((len(queries), size), bool)
    listed[rows, np.array(pairs)[:, 1]] = True
    shuffled = np.random.default_rng(0).permutation(size)  # so that ties flatter nobody

    def precision(scores):
        scores[np.arange(len(queries)), queries] = -np.inf
        best = shuffled[np.argpartition(-scores[:, shuffled], 10)[:, :10]]
        return f"{np.take_along_axis(listed, best, 1).mean():.3f}"

    print_header("Signal", "Weight", "P@10")
    blend, everyone = np.zeros(listed.shape), np.tile(np.arange(size), len(queries))
    for name, weight in signals.prior_weights().items():
        scores = np.nan_to_num(signals[name].score(queries.repeat(size), everyone))
        blend += weight * scores.reshape(listed.shape)
        print_row(name, f"{weight:.3f}", precision(scores.reshape(listed.shape)))
    print_row("the general rule", "", precision(blend))
    worded = (Kind.SHORT_TEXT, Kind.LONG_TEXT, Kind.TAGS, Kind.CATEGORY)
    columns = [c for c in catalog.table if c.name in signals and signals[c.name].kind in worded]
    text = joined(columns).str.replace_all(r"(\p{Han})", " $1 ")
    matrix = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+").fit_transform(text)
    print_row("scikit-learn's TF-IDF", "", precision((matrix[queries] @ matrix.T).toarray()))


def vectors(items=200_000):
    speed(items, vectors=True)


if __name__ == "__main__":
    from harness import in_fresh_process

    run = {"speed": speed, "vectors": vectors, "quality": quality}[sys.argv[1]]
    print(f"Peak memory: {in_fresh_process(run, *sys.argv[2:])[1]:,.0f} MB.")
