import numpy as np
import pytest

from suchlike import neighbors
from suchlike.core import memory
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.measures import InteractionMatrix, MeasureConfig
from suchlike.measures.sizes import all_nearest
from suchlike.training.tuning import space
from tests.brute_force import as_lists, random_matrix

ITEMS = InteractionMatrix(CSR.from_scipy(random_matrix(0, 400, 300, density=0.02)))


@pytest.fixture(autouse=True)
def no_table_is_small(monkeypatch):
    monkeypatch.setattr("suchlike.measures.sizes._SMALL", 0)


@pytest.mark.parametrize(
    ("mutual", "entry_bytes", "remedy"), [(False, 8, "a smaller -k"), (True, 24, "--no-mutual")]
)
def test_only_a_table_that_will_not_fit_is_refused(monkeypatch, mutual, entry_bytes, remedy):
    similarity = MeasureConfig(mutual=mutual)
    table = similarity.fit(ITEMS).top_k(300)
    assert len(table.indices) < 400 * 300 / 4  # so items × k would overstate it
    monkeypatch.setattr(memory, "available", lambda: entry_bytes * len(table.indices))
    assert as_lists(all_nearest(similarity, ITEMS, 300, 1)) == as_lists(table)
    monkeypatch.setattr(memory, "available", lambda: 0.9 * entry_bytes * len(table.indices))
    with pytest.raises(InputError, match=f"300 neighbours for each of 400 items .* {remedy}"):
        all_nearest(similarity, ITEMS, 300, 1)


def test_neighbors_refuses_lists_that_will_not_fit(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 10**5)
    with pytest.raises(InputError, match="1,000,000,000 neighbours for each of 200"):
        neighbors(np.ones((200, 3)), 10**9)


def test_mutual_rank_is_tried_only_where_its_lists_fit(monkeypatch):
    def overlaps(fixed):
        starts = space.SearchSpace(ITEMS, ITEMS, True, False, fixed).starts()
        return {recipe.similarity.min_overlap for recipe in starts if recipe.similarity.mutual}

    assert overlaps({}) == {0, 2}
    shared = (ITEMS.rows.to_scipy() @ ITEMS.rows.to_scipy().T).toarray()
    monkeypatch.setattr(space, "_MAX_MUTUAL", np.count_nonzero(shared) // 2)
    assert overlaps({}) == {2}
    assert overlaps({"mutual": True}) == {0, 2}
