import numpy as np
import pytest
import pytrec_eval

from suchlike.core.csr import CSR
from suchlike.evaluation import metrics

METRICS = ("precision", "recall", "map", "ndcg", "hit_rate", "mrr")


def rows(lists, values=None, width=50):
    flat = None if values is None else np.concatenate(values)
    return CSR.from_sizes(np.array([len(x) for x in lists]), np.concatenate(lists), flat, width)


def test_an_item_beyond_the_lists_width_is_no_hit_for_the_next_query():
    lists, relevant = rows([[1], [0]], width=2), rows([[2], [1]], width=3)
    assert metrics.grades_of(lists, relevant).tolist() == [0, 0]


@pytest.mark.parametrize("k", [1, 5, 20])
def test_agrees_with_trec_eval(k):
    rng = np.random.default_rng(k)
    lists = [rng.permutation(50)[: rng.integers(1, k + 1)] for _ in range(200)]
    wanted = [rng.permutation(50)[: rng.integers(1, 30)] for _ in range(200)]
    grades = [rng.integers(0, 4, len(items)) for items in wanted]
    judged = {
        str(q): {str(item): int(grade) for item, grade in zip(wanted[q], grades[q], strict=True)}
        for q in range(200)
    }
    run = {str(q): {str(item): -float(i) for i, item in enumerate(lists[q])} for q in range(200)}
    names = ["P", "recall", "map_cut", "ndcg_cut", "success"]
    evaluator = pytrec_eval.RelevanceEvaluator(judged, {f"{n}.{k}" for n in names} | {"recip_rank"})
    theirs = evaluator.evaluate(run)
    ours = metrics.of_lists(rows(lists), rows(wanted, grades), k)
    for own, name in zip(METRICS, [f"{n}_{k}" for n in names] + ["recip_rank"], strict=True):
        assert ours[own] == pytest.approx([theirs[str(q)][name] for q in range(200)])


def test_precision_divides_by_k_and_recall_by_the_relevant():
    found = metrics.of_lists(rows([[2, 1, 4]]), rows([[1, 5]]), 3)
    assert [found[name][0] for name in ("precision", "recall", "ndcg")] == pytest.approx(
        [0.3333, 0.5, 0.3869], abs=1e-4
    )


def test_ties_do_not_flatter():
    listed = metrics.of_lists(rows([[0, 1, 2, 3]], [np.ones(4)]), rows([[0]]), 4)
    grouped = metrics.of_groups(np.ones(4), np.array([1.0, 0, 0, 0]), np.array([4]))
    assert listed["mrr"] == grouped["mrr"] == [0.25]


def test_lists_in_any_order_score_as_if_each_were_sorted():
    rng = np.random.default_rng(0)
    groups = [rng.integers(3, size=(size, 2)) for size in rng.integers(1, 5, 300)]
    scores, grades = np.concatenate(groups).T * 1.0
    found = metrics.of_groups(scores, grades, np.array(list(map(len, groups))), 3)
    for query, group in enumerate(groups):
        gains = [grade for _, grade in sorted(group.tolist(), key=lambda x: (-x[0], x[1]))]
        dcg, ideal = (
            sum(gain / np.log2(rank) for rank, gain in enumerate(order[:3], 2))
            for order in (gains, sorted(gains, reverse=True))
        )
        assert found["ndcg"][query] == pytest.approx(dcg / (ideal or 1))


def test_groups_are_ranked_by_score_and_cut():
    scores, grades = np.array([1.0, 3, 2, 5, 4]), np.array([1.0, 0, 1, 0, 0])
    assert metrics.of_groups(scores, grades, np.array([3, 2]))["map"] == pytest.approx([7 / 12, 0])
    assert metrics.of_groups(scores, grades, np.array([3, 2]), 2)["recall"].tolist() == [0.5, 0]


def test_an_empty_list_scores_nothing():
    found = metrics.of_lists(rows([[], [1]]), rows([[1], [1]]), 1)
    assert all(found[name].tolist() == [0, 1] for name in METRICS)


def test_coverage_and_popularity_bias():
    lists = rows([[0, 1], [], [0]], width=4)
    assert metrics.coverage(lists, 4) == 0.5
    assert metrics.popularity_bias(lists, np.array([9, 5, 2, 1])).tolist() == [0.75, 0.875]
