"""The compiled splitter gives what polars gives, or leaves the text to it."""

import random

import numpy as np
import pytest

from suchlike.core.errors import InputError
from suchlike.data import read_events
from suchlike.data.formats import fast_csv

IDS = ["a", "007", "é", "exactly8", "longer than sixteen bytes", "x\0", "-1", "users"]
VALUES = ["1", "-2", "3.5", "0.1", "007", "12345678", "12345678.9", "123456789012345678"]
TIMES = [
    ["1600000000", "1700000001"],
    ["2024-01-02 10:00"],
    ["20240131"],
    ["1/2/2024", "13/2/2024"],
]
ODD_CELLS = [
    "",
    " a",
    "1 ",
    "1\t",
    '"q"',
    "1e3",
    "+1",
    ".5",
    "5.",
    "1.2.3",
    "-",
    "1.500",
    "1234567:",
    "NA",
]
ODD_CELLS += ["9" * 19, "0.12345678901234567", "1234567é", "4,5"]


def random_log(draw):
    header = ["user", "item", "rating", "time", "title", "order"][: draw.randint(2, 6)]
    cells = [IDS, IDS, VALUES, draw.choice(TIMES), IDS, IDS][: len(header)]
    rows = [[draw.choice(column) for column in cells] for _ in range(draw.randint(1, 14))]
    for _ in range(draw.choice([0, 1, 1, 2])):
        draw.choice(rows)[draw.randrange(len(header))] = draw.choice(ODD_CELLS)
    if draw.random() < 0.3:
        odd_rows = [header, [], rows[0][:-1], [*rows[0], ""], [*rows[0], "x"], [""] * len(header)]
        odd_rows += [[first, *rows[0][1:]] for first in ("# by me", "#1", "Subtotal", "Total")]
        odd_rows += [[name.upper() for name in header], header[::-1], ["--"] * len(header)]
        rows.insert(draw.randint(1, len(rows)), draw.choice(odd_rows))
    separator = draw.choice([",", ";", "\t", "::"])
    layout = {"basket": "order"} if "order" in header else {}
    layout |= draw.choice([{}, {}, {}, {"decimal": ","}, {"title": "item"}])
    return "".join(separator.join(row) + "\n" for row in [header, *rows]), layout


def outcome(path, layout):
    try:
        fields = vars(read_events(path, **layout))
    except InputError as error:
        return str(error)
    return {name: list(f) if np.iterable(f) else f for name, f in fields.items()}


@pytest.mark.parametrize("seed", range(8))
def test_events_and_errors_match_the_general_parser(write, tiny_blocks, monkeypatch, seed):
    draw = random.Random(seed)
    for _ in range(25):
        text, layout = random_log(draw)
        path = write(text)
        with monkeypatch.context() as patch:
            patch.setattr(fast_csv, "split", lambda *_: None)
            expected = outcome(path, layout)
        assert outcome(path, layout) == expected, text


def test_the_padding_is_not_taken_for_separators(write):
    for length in range(50, 54):  # the last line ends near the end of a vector
        events = read_events(
            write(f"1\x002\x003\n4\0{'x' * (length + 2)}\x005\n"), separator="\0", encoding="utf-8"
        )
        assert events.items.to_list() == ["2", "x" * (length + 2)]


def test_plain_text_is_split_in_place():
    users, items = fast_csv.split("u1,é\n,a b\n".encode(), 2, 2, ",")
    assert users.to_series().to_list() == ["u1", None]
    assert items.to_series().to_list() == ["é", "a b"]


@pytest.mark.parametrize("scale", [0, 1, 7])
def test_numbers_are_rounded_as_python_rounds_them(scale):
    rng = np.random.default_rng(scale)
    wholes = rng.integers(-(10**15), 10**15, 2000) // 10 ** rng.integers(15, size=2000)
    texts = [f"{whole / 10**scale:.{scale}f}" for whole in wholes]
    (cells,) = fast_csv.split("\n".join([*texts, ""]).encode(), len(texts), 1, ",")
    assert fast_csv.numbers_or_text(cells, with_points=True).to_list() == list(map(float, texts))
