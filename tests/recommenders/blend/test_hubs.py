"""An item of which little is known must not reach more shelves than the others do."""

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.core.csr import CSR
from suchlike.recommenders.query import Query
from tests.model.test_learned_format import FORMAT_1

SIZE = 400
GENERIC, UNHEARD_OF = SIZE, SIZE + 1  # these two have only a title


@pytest.mark.parametrize("teacher", [None, "events", "OASIS"])
def test_a_title_alone_is_no_hub(shop, teacher):
    rng = np.random.default_rng(0)
    author, words = np.arange(SIZE) % 100, rng.choice(list("abcdefghijklmnop"), (600, 5)).view("U5")
    titles = [" ".join(own) for own in rng.choice(words.ravel(), (SIZE, 3))]
    titles[::3] = [f"{title}: a novel" for title in titles[::3]]
    table = {
        "title": [*titles, "A novel", "Zzz"],
        "author": [*(f"writer{n}" for n in author), None, None],
        "publisher": [*(f"house{n}" for n in author % 25), None, None],
        "year": [*(1900 + author + rng.integers(30, size=SIZE)).tolist(), None, None],
    }
    given = {}
    if teacher == "events":
        taken = rng.random((2000, SIZE)) < 0.01 + 0.5 * (
            author == rng.integers(100, size=(2000, 1))
        )
        given["taken"] = taken
    elif teacher:
        alike = (author == author[:, None]) & (rng.random((SIZE, SIZE)) < 0.3)
        alike[60:] = False
        given["labels"] = alike
    blend = shop.fit(
        shop.dataset_of(table=table, **given),
        k=30,
        learner=None if teacher == "events" else teacher,
    )
    shelved = blend.shelves.column_sizes()
    assert shelved[GENERIC] <= np.median(shelved)

    books, recommender = Query.of_items(np.arange(SIZE), SIZE + 2), blend.blend.recommender()
    blank, stranger = (
        np.nan_to_num(
            recommender.score(books, CSR.from_sizes(np.ones(SIZE, int), others, None, SIZE + 2))
        )
        for others in (np.full(SIZE, UNHEARD_OF), rng.permutation(SIZE))
    )
    assert np.median(blank) <= np.median(stranger)


def test_an_update_replaces_a_learner_that_was_not_told_how_to_read_blanks():
    older = suchlike.load(FORMAT_1)
    newer = suchlike.update(older, catalog=pl.DataFrame({"item": [60], "title": ["Thing"]}))
    before, after = (model.recommenders.blend.scorer for model in (older, newer))
    assert before.learners and not before.imputed
    assert after.learners and after.imputed
