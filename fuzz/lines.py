"""libsvm, libffm and LETOR lines are refused with an InputError, or read as plain Python does."""

import os
import re
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np
from running import fuzz

from suchlike import InputError
from suchlike.data import sparse_files
from suchlike.data.formats import files
from suchlike.ranking import letor

ODD = [*" \t\r\n#:-+.e0", "", "\xa0", "é", "\0", "qid:", "nan", "inf", "1e39", "1e-50", "9" * 20]
ODD += ["2147483646", "2147483647", "9999", "10000", "16777217"]

PATH = Path(tempfile.gettempdir(), f"suchlike-fuzz-{os.getpid()}")


def grown(source: atheris.FuzzedDataProvider) -> str:
    """Sound lines of one form, with a few odd pieces put in."""
    small = lambda: source.ConsumeIntInRange(0, 9)  # noqa: E731
    has_query, has_field, text = source.ConsumeBool(), source.ConsumeBool(), ""
    for _ in range(1 + small()):
        words = [
            f"{small()}:" * has_field + f"{small()}:{small() / 4}" for _ in range(small() // 3)
        ]
        text += " ".join([str(small()), *[f"qid:{small()}"] * has_query, *words]) + "\n"
    for _ in range(small() // 2):
        at = source.ConsumeIntInRange(0, len(text))
        text = text[:at] + source.PickValueInList(ODD) + text[at + source.ConsumeBool() :]
    return text


def slowly(text: str) -> list[tuple]:
    """Each row's label, query and entries. Raises ValueError for what is no such file."""
    rows, forms = [], set()
    for line in re.split("[\r\n]", text):
        if words := re.findall("[^ \t\xa0]+", line.partition("#")[0]):
            label, query = number(words.pop(0)), None
            if words and re.fullmatch("qid:[0-9]+", words[0]):
                query = int(words.pop(0)[4:])
            entries = [(*map(whole, w.split(":")[:-1]), number(w.split(":")[-1])) for w in words]
            forms |= {("query", query is None), *(("parts", len(entry)) for entry in entries)}
            is_sound = (query or 0) < 2**63 and all(
                len(e) in (2, 3) and e[-2] < 2**31 - 1 and (len(e) == 2 or e[0] < 10_000)
                for e in entries
            )
            plain = [entry[0] for entry in entries if len(entry) == 2]
            if not is_sound or len(dict(forms)) < len(forms) or len(set(plain)) < len(plain):
                raise ValueError(line)
            rows.append((label, query, sorted(entries)))
    return rows


def number(word: str) -> float:
    if not abs(float(word)) < 3.4e38:
        raise ValueError(word)
    return float(np.float32(word))


def whole(word: str) -> int:
    if not (float(word) >= 0 and float(word).is_integer()):
        raise ValueError(word)
    return int(float(word))


def quickly() -> list[tuple]:
    read = sparse_files.read_sparse(PATH)
    read.X.check_format()
    parts = [part for part in (read.fields, read.X.indices, read.X.data) if part is not None]
    entries = list(zip(*(part.tolist() for part in parts), strict=True))
    queries = [None] * len(read.y) if read.queries is None else read.queries.tolist()
    bounds = zip(read.y.tolist(), queries, read.X.indptr, read.X.indptr[1:], strict=False)
    return [(label, query, sorted(entries[a:b])) for label, query, a, b in bounds]


def attempt(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    files.BLOCK_BYTES = source.PickValueInList([4096, 4096, 64])
    PATH.write_bytes((text := grown(source)).encode())
    try:
        expected = slowly(text)
    except ValueError:
        expected = []
    try:
        rows = quickly()
    except InputError as error:
        assert not expected or "\0" in text, (text, error)
        return
    assert rows == expected, text
    try:
        lists = letor.Letor.read([PATH])
    except InputError:
        return
    for X, at in zip(lists.X, lists.lines, strict=True):
        assert [(f, X[f]) for f in X.nonzero()[0]] == [e for e in rows[at][2] if e[1]], text


if __name__ == "__main__":
    warnings.simplefilter("error")
    fuzz(attempt, sparse_files, letor)
