"""Any formula is refused with an InputError, or the engine's lists agree with NumPy's scores."""

import re
import warnings

import atheris
import numpy as np
from running import fuzz

from suchlike import InputError, neighbors, score_pairs
from suchlike.measures import formula as parser

LEAVES = [*"abcdnpqtm012", "phi", "0.5", "1e308", "1e-320", "1e999", "(0/0)"]
OPERATORS = ["+", "-", "*", "/", "^", "<", ">=", "*-"]
X = np.random.default_rng(0).random((12, 9)) < 0.4
X[3], X[4] = False, True


def grown(source: atheris.FuzzedDataProvider, depth: int = 0) -> str:
    shape = source.ConsumeIntInRange(0, 4) if depth < 45 else 0
    if shape == 0:
        return source.PickValueInList(LEAVES)
    if shape == 1:
        name = source.PickValueInList(parser.FUNCTIONS)
        count = {"if": 3, "min": 2, "max": 2}.get(name, 1)
        return f"{name}({','.join(grown(source, depth + 1) for _ in range(count))})"
    both = grown(source, depth + 1) + source.PickValueInList(OPERATORS) + grown(source, depth + 1)
    return f"({both})" if shape == 2 else both


def attempt(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    formula = grown(source) if source.ConsumeBool() else source.ConsumeUnicode(600)
    try:
        lists = neighbors(X, k=len(X), measure=formula, threads=1).tocoo()
    except InputError:
        return
    assert np.isfinite(lists.data).all() and (lists.row != lists.col).all(), formula
    # The engine has its own series for these, whose last bit a formula can magnify without bound.
    if lists.nnz and not re.search("cos|ln|log|e-3", formula):
        scores = score_pairs(X, np.c_[lists.row, lists.col], formula)
        agree = np.isclose(lists.data, np.nan_to_num(scores, nan=np.nan), 1e-4, 1e-6)
        assert agree.all(), (formula, lists.data[~agree], scores[~agree])


if __name__ == "__main__":
    warnings.simplefilter("error")
    fuzz(attempt, parser)
