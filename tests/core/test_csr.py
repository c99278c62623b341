import numpy as np
import pytest

from suchlike.core.csr import CSR
from tests.brute_force import as_lists, random_matrix

MATRIX = random_matrix(0, 12, 9, [0, 1, 2], density=0.5)
ROWS, LISTS = CSR.from_scipy(MATRIX), as_lists(MATRIX)


def test_take():
    assert as_lists(ROWS.take(np.array([5, 1, 5]))) == [LISTS[5], [], LISTS[5]]


def test_head():
    assert as_lists(ROWS.head(2)) == [entries[:2] for entries in LISTS]


def test_where():
    kept = [[(column, value) for column, value in entries if value] for entries in LISTS]
    assert as_lists(ROWS.where(ROWS.values > 0)) == kept


def test_stored_zeros_survive_scipy():
    assert as_lists(ROWS.transposed().transposed().to_scipy()) == LISTS


@pytest.mark.parametrize("rows", [ROWS, ROWS.with_values(None), CSR.blank(12, 9)])
def test_transposed_and_plus_agree_with_dense_arithmetic(rows):
    other = CSR.from_scipy(random_matrix(1, 12, 9, [1, 3], density=0.4))
    dense, total = rows.to_scipy().toarray(), rows.plus(other).to_scipy()
    assert (rows.transposed().to_scipy().toarray() == dense.T).all()
    assert (rows.transposed().values is None) == (rows.values is None)
    assert (total.toarray() == dense + other.to_scipy()).all() and total.has_canonical_format
