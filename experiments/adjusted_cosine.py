"""Li & Deng's experiment: do FM+, FFM+ and DeepFM+ beat FM, FFM and DeepFM?

    python experiments/adjusted_cosine.py RATINGS_FILE --out FOLDER
    python experiments/adjusted_cosine.py --download FOLDER --out FOLDER      # MovieLens-10M

A rating above 2.5 is positive, and each of five repeats splits every user's rows 70/30. Every
choice is made on a fifth of the first repeat's training rows. Finished fits are kept, so a run
that is stopped goes on from where it was. docs/papers.md has the results.
"""

import argparse
import hashlib
import json
import shutil
import sys
import tempfile
import time
import urllib.request
import zipfile
import zlib
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from suchlike import factorization
from suchlike.core.errors import InputError
from suchlike.core.storage import replacing
from suchlike.data import read_events
from suchlike.evaluation.significance import estimate
from suchlike.evaluation.splits import per_user

ML_10M = "https://files.grouplens.org/datasets/movielens/ml-10m.zip"
ML_10M_SHA256 = "813c411ccb6122564edfe752e7f80c4dcc5aa25fa94c93622f6877a7ba252862"
MODELS = ("FM", "FFM", "DeepFM")
REPEATS = 5
WEIGHTS = (1e-4, 1e-3, 1e-2, 0.1, 1, 10)
# Masking the pairs of a repeated user gives the gradient of keeping them: their cosine is fixed.
READINGS = {
    "users": {},
    "items": {"fields": [1]},
    "users and items": {"fields": [0, 1]},
    "joined fields": {"fields": [0, 1], "form": "joined"},
    "repeats kept": {"form": "rows"},
    "column centring": {"centre": "column"},
    "row centring": {"centre": "row"},
    "no centring": {"centre": "none"},
    "batches of 10,000": {"batch_size": 10_000},  # most users at once
}
FIXED = {"l2": 0, "epochs": 10, "validation": 0}
# For each condition: its rows, and the settings that are not tuned.
CONDITIONS = {
    "paper": ("ratings", {"learning_rate": 0.01, **FIXED}),
    "tuned": ("ratings", {}),
    "unregularised": ("ratings", {"learning_rate": 0.2, **FIXED}),
    "sparse-30": (0.3, {}),
    "sparse-10": (0.1, {}),
    "negatives": ("negatives", {}),
}
NEGATIVES = 2  # for each positive


def download(folder, url=ML_10M, sha256=ML_10M_SHA256):
    """The path of the ratings, which are fetched unless they are there."""
    ratings = folder / "ml-10m.dat"
    if ratings.exists():
        return ratings
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as packed:
        with urllib.request.urlopen(url, timeout=60) as response:
            shutil.copyfileobj(response, packed)
        packed.seek(0)
        if hashlib.file_digest(packed, "sha256").hexdigest() != sha256:
            raise InputError(f"{url} does not match its checksum, so it was not kept. Try again.")
        with zipfile.ZipFile(packed) as archive, replacing(ratings, private=False) as file:
            file.write(archive.read("ml-10M100K/ratings.dat"))
    return ratings


class Lab:
    """Fits models on one file of ratings, and remembers each result."""

    def __init__(self, ratings, journal_folder, seconds):
        events = read_events(ratings)
        if events.value is None:
            raise InputError(f"{ratings} has no ratings.")
        self.ids, self.liked = np.column_stack([events.user, events.item]), events.value > 2.5
        checksum = zlib.crc32(self.ids.tobytes() + self.liked.tobytes())
        self.journal = journal_folder / f"suchlike-adjusted-cosine-{checksum:08x}.jsonl"
        lines = self.journal.read_text().splitlines() if self.journal.exists() else []
        self.results = dict(map(json.loads, lines))
        self.deadline = time.monotonic() + seconds
        self.split = lru_cache(1)(self._split)

    def fit(self, rows, repeat, model, settings):
        """AUC, logloss, MSE and CPU seconds. The repeat None is the one for tuning."""
        key = json.dumps([rows, repeat, model, settings], sort_keys=True)
        if key not in self.results:
            if time.monotonic() > self.deadline:
                sys.exit("Out of time. Run the same command to go on.")
            self.results[key] = self._fit(rows, repeat, model, settings)
            with self.journal.open("a") as file:
                print(json.dumps([key, self.results[key]]), file=file)
        return self.results[key]

    def _fit(self, rows, repeat, model, settings):
        train, (ids, y) = self.split(rows, repeat)
        own = {"hidden": (10, 5)} if model == "DeepFM" else {"threads": 1}
        machine = getattr(factorization, model)(factors=8, batch_size=100, seed=repeat or 0, **own)
        start = time.process_time()
        machine.set_params(**settings).fit(*train)
        seconds = time.process_time() - start
        chances = machine.predict_proba(ids)[:, 1].clip(1e-15, 1 - 1e-15)
        logloss = -np.log(np.where(y, chances, 1 - chances)).mean()
        return roc_auc_score(y, chances), logloss, ((chances - y) ** 2).mean(), seconds

    def _split(self, rows, repeat):
        rng, ids, y = np.random.default_rng(repeat or 0), self.ids, self.liked
        if rows == "negatives":
            ids, y = self._with_negatives(rng)
        is_test = per_user(*ids.T, 0.3, repeat or 0)
        is_train = ~is_test
        if isinstance(rows, float):
            is_train &= rng.random(len(y)) < rows
        if repeat is None:
            is_test = is_train & (rng.random(len(y)) < 0.2)
            is_train &= ~is_test
        return (ids[is_train], y[is_train]), (ids[is_test], y[is_test])

    def _with_negatives(self, rng):
        """The liked items, against distinct items that the user did not rate."""
        liked, items = self.ids[self.liked], np.int64(self.ids[:, 1].max() + 1)
        users = liked[:, 0].repeat(NEGATIVES)
        drawn = np.sort(users * items + rng.integers(items, size=len(users)))
        drawn = drawn[np.diff(drawn, prepend=-1) > 0]
        drawn = drawn[~np.isin(drawn, self.ids[:, 0] * items + self.ids[:, 1])]
        ids = np.concatenate([liked, np.column_stack(np.divmod(drawn, items))])
        return ids, np.arange(len(ids)) < len(liked)


def with_plus(settings, reading, weight, model):
    plus = {"weight": weight, **READINGS[reading]}
    batch_size = plus.pop("batch_size", None)
    # A batch is DeepFM's step, so there a larger one would change more than the regulariser.
    scope = {"batch_size": batch_size} if batch_size and model != "DeepFM" else {}
    return {**settings, **scope, "plus": plus}


def tune(lab, condition, model):
    """The plain form's settings, the "+" form's, its label, and each trial's gain in AUC.

    The "+" form starts from the plain form's best settings and has trials of its own on top.
    FM tries every reading. The slower models try the paper's, and the one that suited FM.
    """
    rows, fixed = CONDITIONS[condition]
    if condition == "paper":
        return fixed, with_plus(fixed, "users", 1e-4, model), "users, 0.0001", {}

    def auc(settings):
        return lab.fit(rows, None, model, settings)[0]

    def varied(settings, name, values):
        return settings if name in fixed else max(({**settings, name: v} for v in values), key=auc)

    decays, rates = (0.001, 0.003, 0.01, 0.02, 0.04), (0.05, 0.1, 0.2, 0.4)
    plain = varied({"learning_rate": 0.2, **fixed}, "l2", decays)
    plain = varied(plain, "learning_rate", rates)
    readings = list(READINGS)
    if model != "FM":
        gains_of_fm = tune(lab, condition, "FM")[3]
        readings = dict.fromkeys(["users", max(gains_of_fm, key=gains_of_fm.get)[0]])
    gains = {
        trial: auc(with_plus(plain, *trial, model)) - auc(plain)
        for trial in product(readings, WEIGHTS)
    }
    reading, weight = max(gains, key=gains.get)
    plus = varied(with_plus(plain, reading, weight, model), "l2", decays)
    return varied(plain, "l2", decays), plus, f"{reading}, {weight:g}", gains


def rows_of_table(lab, condition, models):
    rows = CONDITIONS[condition][0]
    tuned = {model: tune(lab, condition, model) for model in models}
    repeats = [
        [[lab.fit(rows, repeat, model, form) for form in tuned[model][:2]] for model in models]
        for repeat in range(REPEATS)
    ]
    results = np.array(repeats).transpose(1, 2, 3, 0)  # model, form, metric, repeat
    unit = results[0, 0, 3].min()  # the shortest, since some repeats pay for compiling
    for model, forms in zip(models, results, strict=True):
        changes = [estimate(100 * (forms[1, at] / forms[0, at] - 1)) for at in (0, 1)]
        about_plus = [f"{c.mean:+.2f} ({c.low:+.2f} to {c.high:+.2f})" for c in changes]
        extras = ["", "", ""], [*about_plus, tuned[model][2]]
        for name, form, extra in zip((model, f"{model}+"), forms, extras, strict=True):
            means = (f"{metric.mean():.4f}" for metric in form[:3])
            yield condition, name, *means, f"{form[3].min() / unit:.2f}", *extra


def plot(gains_by_condition, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2.6 * len(gains_by_condition) + 1.8, 3), layout="constrained")
    panels = figure.subplots(1, len(gains_by_condition), squeeze=False)[0]
    for panel, (condition, gains) in zip(panels, gains_by_condition.items(), strict=True):
        for reading in READINGS:
            panel.semilogx(WEIGHTS, [gains[reading, w] for w in WEIGHTS], ".-", label=reading)
        panel.axhline(0, color="black", linewidth=0.6)
        panel.set(title=condition, xlabel="weight")
    panels[0].set_ylabel("validation AUC, FM+ minus FM")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    figure.savefig(path, dpi=80)


def run(lab, plan, stem):
    """`plan` gives the models for each condition."""
    header = "Condition|Model|AUC|Logloss|MSE|Time|AUC, % (95 %)|Logloss, % (95 %)|Reading, weight"
    table = [header.split("|"), ["---"] * 9]
    for condition, models in plan.items():
        table += rows_of_table(lab, condition, models)
    text = "".join(f"| {' | '.join(row)} |\n" for row in table)
    Path(f"{stem}.md").write_text(text)
    print(text)
    if gains := {name: tune(lab, name, "FM")[3] for name in plan if name != "paper"}:
        plot(gains, f"{stem}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("ratings", nargs="?", type=Path, help="any file of ratings")
    source.add_argument("--download", type=Path, metavar="FOLDER", help="use MovieLens-10M")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the table and plot")
    parser.add_argument("--name", help="of the data, in the outputs' names")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--fm-only", nargs="+", choices=CONDITIONS, default=[], help="to save time")
    parser.add_argument("--journal", type=Path, help="a folder for finished fits; else --out")
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop after about this long")
    given = parser.parse_args()
    plan = {name: MODELS[: 1 if name in given.fm_only else None] for name in given.conditions}
    try:
        ratings, journal = given.ratings or download(given.download), given.journal or given.out
        for folder in given.out, journal:
            folder.mkdir(parents=True, exist_ok=True)
        name = given.name or ratings.name.partition(".")[0]
        run(Lab(ratings, journal, given.seconds), plan, given.out / f"adjusted-cosine-{name}")
    except (InputError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
