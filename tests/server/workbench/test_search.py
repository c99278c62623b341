import numpy as np
import polars as pl
import pytest
from rapidfuzz.distance import OSA

from suchlike.core.storage import Texts, pack_texts
from suchlike.core.storage.ids import Ids
from suchlike.server.workbench.search import TitleSearch

# The most popular first.
FILMS = {
    "10": ("Copper Kettle Mystery, The", 1975),
    "11": ("Good Harvest", 1972),
    "12": ("Tin Story 2", 1999),
    "13": ("Destroy the Tin", 1980),
    "14": ("Tin Story", 1995),
    "15": ("Copper", 1976),
    "16": ("Go", 1999),
    "17": ("Salt & Pepper", 1997),
    "18": ("2040: A Harbour Tale", 1968),
    "19": ("Lantern, The", 1948),
    "20": ("Lantern, The", 1996),
    "2040": ("Night Ferry (Le Bac)", 1989),
    "21": ("Moth-Man", 2002),
    "22": ("天气预报", 2010),
    "23": ("Crème brûlée", 2001),
    "24": ("", 2003),
}


def search_of(ids, titles, details=()):
    order = np.argsort(ids)
    texts = Texts(pack_texts("items", pl.Series(ids).gather(order)), "items")
    columns = [pl.Series(column, dtype=pl.String).gather(order) for column in (titles, *details)]
    search = TitleSearch(Ids("item", texts, [0, len(ids)]), columns[0], -order, columns[1:])

    def find(text, n=10):
        numbers, total, is_exact = search.find(text, n)
        return texts.take(numbers), total, is_exact

    return find


@pytest.fixture(scope="module")
def find():
    titles, years = zip(*FILMS.values(), strict=True)
    return search_of([*FILMS], titles, [map(str, years)])


@pytest.mark.parametrize(
    ("text", "expected", "is_exact"),
    [
        ("copper", ["15", "10"], True),
        ("go", ["16", "11"], True),
        ("2040", ["18", "2040"], True),
        ("24", ["24"], True),
        ("the lantern", ["19", "20"], True),
        ("night ferry", ["2040"], True),
        ("salt and pepper", ["17"], True),
        ("CREME  brulee", ["23"], True),
        ("预报", ["22"], True),
        ("tin stroy", ["14", "12", "13"], False),
        ("tin story 1995", ["14"], False),
        ("tin story 2030", ["14", "12"], False),
        ("lantern 1996", ["20"], False),
        ("mothman", ["21"], True),
        ("1996", ["20"], False),
        ("no such (title", [], True),
        ("?!", [], True),
    ],
)
def test_the_best_title_comes_first(find, text, expected, is_exact):
    assert find(text) == (expected, len(expected), is_exact)


def test_it_finds_what_a_scan_finds():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice([*"bcdeo"], rng.integers(4, 8))) for _ in range(300)]
    titles = [" ".join(rng.choice(words[:200], 3)) for _ in range(300)]
    find = search_of([f"#{n}" for n in range(300)], titles)
    for word in words[150:]:
        is_typo = not any(each.startswith(word) for title in titles for each in title.split())
        near = [
            n
            for n, title in enumerate(titles)
            if word in title or (is_typo and min(OSA.distance(word, w) for w in title.split()) < 2)
        ]
        found, total, _ = find(word, 300)
        assert (sorted(found), total) == (sorted(f"#{n}" for n in near), len(near))
        assert find(word, 3)[:2] == (found[:3], total)


def test_titles_without_a_word():
    assert search_of(["-", "+"], ["", "!"], [[None, None]])("tea") == ([], 0, True)
