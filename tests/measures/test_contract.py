"""What holds for every declared measure."""

import numpy as np
import pytest
from scipy import sparse

from suchlike import neighbors, score_pairs
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.measures import MEASURES, InteractionMatrix, MeasureConfig
from tests.brute_force import as_lists, random_matrix

MATRIX = random_matrix(3, 40, 30, [1, 2, 3, 5])


@pytest.mark.parametrize("settings", [{}, {"shrink": 2, "min_overlap": 2}])
@pytest.mark.parametrize("name", MEASURES)
def test_lists_are_sound_and_agree_with_pairs_and_filters(name, settings):
    signal = MeasureConfig(name, **settings).fit(InteractionMatrix(CSR.from_scipy(MATRIX)))
    lists = signal.top_k(40)
    queries = lists.row_of_entries()
    assert len(queries)
    assert (queries != lists.indices).all()
    assert np.isfinite(lists.values).all()
    assert (np.diff(lists.values.astype(float))[queries[1:] == queries[:-1]] <= 0).all()
    np.testing.assert_allclose(signal.score(queries, lists.indices), lists.values, 1e-5, 1e-6)

    allowed = np.arange(40) % 3 == 0
    for chosen in np.array([7, 2, 30]), np.array([30]):
        narrow = lists.where(allowed[lists.indices]).take(chosen).head(4)
        np.testing.assert_allclose(
            signal.top_k(4, chosen, allowed).values, narrow.values, 1e-5, 1e-6
        )


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (1, 3), (3, 0), (3, 3)])
def test_matrices_with_nothing_in_them(shape):
    for name in MEASURES:
        result = neighbors(np.zeros(shape), 2, name)
        assert result.shape == (shape[0], shape[0])
        assert np.isfinite(result.data).all()


@pytest.mark.parametrize(
    "form",
    [
        lambda matrix: matrix.toarray(),
        lambda matrix: matrix.toarray().astype(np.int8).tolist(),
        lambda matrix: sparse.csc_matrix(matrix, dtype=np.int64),
        lambda matrix: sparse.lil_array(matrix),
        lambda matrix: matrix[:, ::-1][:, ::-1],
    ],
)
def test_every_form_of_matrix_gives_the_same_lists(form):
    assert as_lists(neighbors(form(MATRIX), 5)) == as_lists(neighbors(MATRIX, 5))


def test_repeated_entries_add_up_and_the_input_is_left_alone():
    for dtype in np.int8, np.float64:
        repeated = sparse.csr_array((np.array([100, 100, 1], dtype), [0, 0, 0], [0, 2, 3]))
        for matrix in repeated, repeated.tocoo():
            assert neighbors(matrix, 1, "dot_product")[0, 1] == 200
            assert matrix.nnz == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"measure": "cosin"}, "Did you mean 'cosine'"),
        ({"measure": "Jacard"}, "Did you mean 'jaccard'"),
        ({"measure": "tversky", "params": {"alfa": 1}}, "Did you mean 'alpha'"),
        ({"measure": "bm25", "params": {"b": 2}}, "b must be a number from 0 up to 1"),
        ({"measure": "jaccard", "normalize": "zscore"}, "ignores the values"),
        ({"normalize": "z-score"}, "Did you mean 'zscore'"),
        ({"shrink": float("nan")}, "shrink must be"),
        ({"min_overlap": 1.5}, "min_overlap must be"),
        ({"k": 0}, "k must be"),
        ({"threads": 0}, "threads must be"),
        ({"X": [[1, np.nan]]}, r"X\[0, 1\] is nan"),
        ({"X": [[1e60]]}, "finite in float32"),
        ({"X": [1, 2]}, "2 dimensions"),
        ({"X": [["a"]]}, "matrix of numbers"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        neighbors(**{"X": MATRIX} | arguments)


@pytest.mark.parametrize("pairs", [[(0, 40)], [(-1, 0)], [(0.5, 1)], [0, 1]])
def test_bad_pairs(pairs):
    with pytest.raises(InputError, match="pairs"):
        score_pairs(MATRIX, pairs)
