"""Evaluates factorisation machines on held-out rows."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import log_loss, roc_auc_score

from suchlike.core.errors import InputError, whole_number
from suchlike.evaluation.splits import per_user
from suchlike.factorization.estimator import Machine
from suchlike.factorization.tables import Sample

TEST_SHARE = 0.3
Doubles = NDArray[np.float64]


def predictions(machine: Machine, X: Any) -> Doubles:
    """The probability of the second class, or the rating."""
    return np.asarray(
        machine.predict_proba(X)[:, 1] if machine.target == "binary" else machine.predict(X)
    )


def quality(machine: Machine, y: NDArray[Any], answers: Doubles) -> dict[str, float]:
    """RMSE and MAE, or AUC and logloss. Empty unless y has just the model's two classes."""
    if machine.target == "rating":
        errors = answers - y
        return {"RMSE": float(np.sqrt(np.mean(errors**2))), "MAE": float(np.abs(errors).mean())}
    if np.unique(y).tolist() != machine.classes_.tolist():
        return {}
    y = y == machine.classes_[1]
    return {"AUC": roc_auc_score(y, answers), "logloss": log_loss(y, answers)}


def trials(
    machines: Mapping[str, Machine], sample: Sample, y: NDArray[Any], repeats: int, seed: int
) -> dict[str, dict[str, Doubles]]:
    """Fit each machine on each of several splits, and return its metrics on each."""
    figures: dict[str, list[dict[str, float]]] = {name: [] for name in machines}
    whole_number(seed, name="--seed", least=0)
    for repeat in range(whole_number(repeats, name="--repeats")):
        is_test = _held_out(sample.X, len(y), seed + repeat)
        train, test = sample.take(~is_test), sample.take(is_test)
        if len(np.unique(y[is_test])) < 2:
            raise InputError("The held-out rows have one target value, or none. Give more rows.")
        for name, machine in machines.items():
            start = time.perf_counter()
            machine.fit(train.X, y[~is_test])
            seconds = time.perf_counter() - start
            found = quality(machine, y[is_test], predictions(machine, test.X))
            figures[name].append(found | {"seconds": seconds})
    return {
        name: {what: np.array([split[what] for split in splits]) for what in splits[0]}
        for name, splits in figures.items()
    }


def _held_out(X: Any, rows: int, seed: int) -> NDArray[np.bool_]:
    if isinstance(X, pl.DataFrame) and {"user", "item"} <= set(X.columns):
        user, item = (
            X[name].rank("dense").fill_null(0).to_numpy().astype(np.int64)
            for name in ("user", "item")
        )
        if (is_test := per_user(user, item, TEST_SHARE, seed)).any():
            return is_test
    return np.random.default_rng(seed).random(rows) < TEST_SHARE
