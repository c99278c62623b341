import numpy as np
import pytest
from scipy import sparse

from suchlike import neighbors, score_pairs
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.measures import MEASURES, InteractionMatrix, MeasureConfig
from suchlike.measures.scopes import values_as
from tests.brute_force import STRATEGIES, as_lists, assert_best, force, presence, random_matrix

RATINGS = np.array([[5, 3, 0], [4, 0, 2], [1, 2, 5], [2, 5, 4], [0, 0, 3]]).T
GRAPH = np.array([[1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1], [1, 1, 0, 1], [0, 0, 1, 0]]).T


def cosine(x, y):
    return x @ y / np.sqrt((x @ x) * (y @ y))


def correlation(x, y):
    return cosine(x - x.mean(), y - y.mean()) if len(x) and np.ptp(x) and np.ptp(y) else np.nan


# Each takes two rows, and where both have an entry.
DEFINITIONS = {
    "cosine": lambda x, y, both: cosine(x, y),
    "shrunk_cosine": lambda x, y, both: x @ y / (np.sqrt((x @ x) * (y @ y)) + 10),
    "dot_product": lambda x, y, both: x @ y,
    "tanimoto": lambda x, y, both: x @ y / (x @ x + y @ y - x @ y),
    "weighted_jaccard": lambda x, y, both: np.minimum(x, y).sum() / np.maximum(x, y).sum(),
    "corated_cosine": lambda x, y, both: cosine(x[both], y[both]),
    "corated_pearson": lambda x, y, both: correlation(x[both], y[both]),
    "corated_msd": lambda x, y, both: 1 / (1 + ((x - y)[both] ** 2).sum() / both.sum()),
    "pearson": lambda x, y, both: correlation(x, y),
    "euclidean": lambda x, y, both: 1 / (1 + np.sqrt((x - y) @ (x - y))),
    "manhattan": lambda x, y, both: 1 / (1 + abs(x - y).sum()),
}
VALUES = {"stars": [0, 1, 2.5, 4, 5], "signed": [-1.7, -0.1, 0.3, 2.2], "far": [1000.1, 1000.3]}


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("name", DEFINITIONS)
def test_lists_equal_the_definition_on_every_path(name, values, monkeypatch):
    matrix = random_matrix(0, 60, 25, VALUES[values])
    if MEASURES[name].needs_nonnegative:
        matrix = abs(matrix)
    rows = list(zip(matrix.toarray().astype(float), presence(matrix) > 0, strict=True))
    with np.errstate(all="ignore"):
        scores = np.array([[DEFINITIONS[name](x, y, p & q) for y, q in rows] for x, p in rows])
    np.fill_diagonal(scores, np.nan)
    for strategy in STRATEGIES:
        force(monkeypatch, strategy)
        assert_best(neighbors(matrix, 8, name), scores, 8, positive=MEASURES[name].positive)


@pytest.mark.parametrize(
    ("name", "settings", "value"),
    [
        ("cosine", {}, 0.645793),
        ("cosine", {"shrink": 10}, 0.645793 * 3 / 13),
        ("cosine", {"binary": True}, 0.866025),
        ("corated_cosine", {}, 0.799671),
        ("shrunk_cosine", {}, 0.521144),
        ("asymmetric_cosine", {"params": {"alpha": 0.25}}, 0.677387),
        ("adjusted_cosine", {}, -0.427858),
        ("corated_cosine", {"normalize": "centered"}, -0.459334),
        ("adjusted_cosine_item", {}, 0.0487950),
        ("pearson", {}, 0.170499),
        ("corated_pearson", {}, 0.0524142),
        ("corated_msd", {}, 0.176471),
        ("euclidean", {}, 0.154387),
        ("euclidean_smax", {}, 5.70311),
        ("manhattan", {}, 1 / 11),
        ("weighted_jaccard", {}, 0.375),
        ("tanimoto", {}, 0.473684),
    ],
)
def test_known_values(name, settings, value):
    assert score_pairs(RATINGS, [(0, 1)], name, **settings)[0] == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "value"),
    [("adjusted_cosine", 1), ("adjusted_cosine_item", -1), ("adjusted_cosine_overall", -0.8)],
)
def test_centring_follows_users_and_items_when_users_are_compared(name, value):
    users = CSR.from_scipy(sparse.csr_array([[2, 1], [5, 4]]))
    signal = MeasureConfig(name).fit(InteractionMatrix(users, are_users=True))
    assert signal.score(np.array([0]), np.array([1]))[0] == pytest.approx(value)


@pytest.mark.parametrize(
    ("name", "params", "values"),
    [
        ("p3alpha", {}, [0.388889, 0.111111, 0.111111]),
        ("p3alpha", {"alpha": 0.5}, [1.07491, 0.333333, 0.333333]),
        ("rp3beta", {}, [0.194444, 0.0641500, 0.0785674]),
        ("walk", {"alpha": 1, "beta": 0.5}, [0.194444, 0.0641500, 0.0785674]),
        ("adamic_adar", {}, [3.26317, 0.910239, 0.910239]),
        ("resource_allocation", {}, [1.16667, 0.333333, 0.333333]),
        ("lin", {}, [0.898155, 0.178122, 0.312041]),
    ],
)
def test_known_values_on_a_graph(name, params, values):
    found = neighbors(GRAPH * 3, 3, name, params=params).toarray()[0, 1:]
    assert found == pytest.approx(values, rel=1e-5)


@pytest.mark.parametrize("values", [None, [1, 2, 9]])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_weighted_measures_equal_their_definitions(strategy, values, monkeypatch):
    force(monkeypatch, strategy)
    matrix = random_matrix(1, 300, 40, values)
    r, ones = matrix.toarray().astype(float), presence(matrix)
    df, sizes, lengths = ones.sum(axis=0), ones.sum(axis=1), r.sum(axis=1, keepdims=True)
    idf = np.log(300 / (1 + df))
    tfidf, bm25 = (
        np.sqrt(r) * idf,
        idf * r * 2.2 / (r + 1.2 * (0.25 + 0.75 * lengths / lengths.mean())),
    )
    norms = np.linalg.norm(tfidf, axis=1)
    with np.errstate(all="ignore"):
        expected = {
            "tfidf": tfidf @ tfidf.T / np.outer(norms, norms),
            "bm25": bm25 @ bm25.T,
            "rp3beta": (ones / df) @ ones.T / np.outer(sizes, np.sqrt(sizes)),
        }
    for name, scores in expected.items():
        np.fill_diagonal(scores, np.nan)
        assert_best(neighbors(matrix, 10, name), scores, 10, positive=True)


@pytest.mark.parametrize(
    ("normalize", "expected"),
    [
        ("item_zscore", [-0.980581, -0.392232, 1.37281, 0]),
        ("item_minmax", [0, 0.25, 1, 0]),
        ("user_zscore", [-1, 0, 0, 1]),
        ("minmax", [0, 0.25, 1, 0.75]),
        ("zscore", np.array([-2, -1, 2, 1]) / np.sqrt(2.5)),
        ("log", np.log([2, 3, 6, 5])),
    ],
)
def test_normalisation_uses_stored_values_only(normalize, expected):
    objects = InteractionMatrix(CSR.from_scipy(sparse.csr_array([[1, 2, 5], [4, 0, 0]])))
    found = values_as(objects, normalize, present=False).values
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["tfidf", "bm25", "weighted_jaccard"])
def test_negative_values_are_refused_where_they_have_no_meaning(name):
    with pytest.raises(InputError, match="values of 0 or more"):
        neighbors(-RATINGS, measure=name)


@pytest.mark.parametrize("strategy", ["track", "scan"])
def test_baskets_of_one_person_count_as_one_towards_the_overlap(strategy, monkeypatch):
    force(monkeypatch, strategy)
    baskets = random_matrix(2, 80, 25, density=0.25)
    owners = np.random.default_rng(0).integers(6, size=80).astype(np.int32)
    ones = presence(baskets)
    people = sum(ones[owners == owner].T @ ones[owners == owner] > 0 for owner in range(6))
    scores = np.where((people >= 3) & ~np.eye(25, dtype=bool), ones.T @ ones, np.nan)
    objects = InteractionMatrix.from_columns(CSR.from_scipy(baskets), owners)
    signal = MeasureConfig("intersection", min_overlap=3).fit(objects)
    assert_best(signal.top_k(25), scores, 25)
    assert as_lists(signal.top_k(5, np.array([4, 4]))) == [as_lists(signal.top_k(5))[4]] * 2
    queries, candidates = np.nonzero(~np.eye(25, dtype=bool))
    np.testing.assert_array_equal(signal.score(queries, candidates), scores[queries, candidates])
