import numpy as np
import pytest

from suchlike import neighbors, score_pairs
from suchlike.measures import mutual
from tests.brute_force import as_lists, random_matrix, ranked


@pytest.mark.parametrize("measure", ["cosine", "conditional_probability", "hamming"])
def test_equals_the_definition(measure, monkeypatch):
    monkeypatch.setattr(mutual, "DEPTH", 20)
    matrix = random_matrix(0, 90, 40)
    ranks = np.full((90, 90), 21, np.float32)
    for query, listed in enumerate(as_lists(neighbors(matrix, 20, measure))):
        ranks[query, [candidate for candidate, _ in listed]] = np.arange(len(listed)) + 1
    scores = np.where(ranks <= 20, 1 / np.sqrt(ranks * ranks.T), np.nan)

    found = neighbors(matrix, 7, measure, mutual=True)
    assert as_lists(found) == ranked(scores, np.diff(matrix.indptr), 7)
    pairs = np.random.default_rng(0).integers(90, size=(500, 2))
    np.testing.assert_array_equal(
        score_pairs(matrix, pairs, measure, mutual=True), scores[*pairs.T]
    )
