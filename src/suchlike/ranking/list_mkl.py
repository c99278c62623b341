"""SimListMKL: LambdaMART on exact changes in average precision. LightGBM grows the trees."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import Any

from suchlike import progress
from suchlike.core import forks
from suchlike.core.compiled import pool
from suchlike.core.csr import Floats
from suchlike.core.errors import InputError
from suchlike.ranking.inference.forest import Forest, ForestPredictor, Node
from suchlike.ranking.lists import Lists, Matrix, Vector
from suchlike.ranking.objective import Objective, Validation
from suchlike.ranking.ranker import Ranker
from suchlike.ranking.settings import Monotone, rising_signals


def import_lightgbm() -> Any:
    # OpenMP's threads otherwise spin while they wait, which all but halts them on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            "SimListMKL's trees need LightGBM, which needs the system's OpenMP library. Install "
            "that with `apt-get install libgomp1`, `dnf install libgomp` or `brew install libomp`."
        ) from error
    return lightgbm


@dataclass(eq=False, repr=False)
class SimListMKL(Ranker, ForestPredictor):
    """Boosted regression trees that raise average precision (Bu, Niu, Ma and Long, 2016).

    `rate` shrinks each tree, `min_leaf` is the fewest rows in a leaf, and `l2` damps leaves that
    rest on little evidence. Each tree sees a random `signal_share` of the signals, each cut into at
    most `bins` ranges. With `monotone`, a higher signal never lowers the score.
    """

    tag = "SimListMKL"

    trees: int = 100
    leaves: int = 10
    _: KW_ONLY
    rate: float = 0.1
    min_leaf: int = 20
    l2: float = 1.0
    signal_share: float = 1.0
    bins: int = 255
    monotone: Monotone = False

    def _learn(self, X: Matrix, lists: Lists, validation: Validation | None) -> int:
        booster = self._grow(X, lists, validation)
        described = booster.dump_model()["tree_info"] if booster else []
        trees = [_nodes(tree["tree_structure"]) for tree in described]
        trees = trees[: validation.best_round] if validation else trees
        self.forest_ = tuple(Forest.of(trees))
        return len(trees)

    def _grow(self, X: Matrix, lists: Lists, validation: Validation | None) -> Any:
        """LightGBM's model, or None if no signal varies."""
        lightgbm, threads = import_lightgbm(), pool.thread_count(self.threads)
        settings = self._lightgbm_settings(len(lists.rows), threads)
        data = lightgbm.Dataset(X[lists.rows], params=settings).construct()
        if not any(map(data.feature_num_bin, range(X.shape[1]))):
            return None
        booster, objective = lightgbm.Booster(settings, data), Objective(lists, threads)
        if validation:
            booster.add_valid(data.create_valid(validation.X, params=settings), "validation")

        def derivatives(scores: Floats, _: object) -> tuple[Vector, Vector]:
            objective(scores)
            return objective.gradients, objective.hessians

        def stops(validation: Validation) -> bool:
            results = booster.eval_valid(lambda scores, _: ("", validation.should_stop(scores), 0))
            return bool(results[0][2])

        with progress.task("Growing trees", self.trees) as advance:
            for _ in range(self.trees):
                if booster.update(fobj=derivatives) or (validation and stops(validation)):
                    break
                advance(1)
        return booster

    def _lightgbm_settings(self, rows: int, threads: int) -> dict[str, Any]:
        min_leaf = min(self.min_leaf, rows // 10)  # so that a small example still splits
        rising = rising_signals(self.monotone, self.n_features_in_)
        return {
            "objective": "none",
            "metric": "None",
            "num_leaves": self.leaves,
            "learning_rate": self.rate,
            "min_data_in_leaf": min_leaf,
            "max_bin": self.bins,
            "min_data_in_bin": 3 if min_leaf > 2 else 1,
            "bin_construct_sample_cnt": min(max(rows // 10, 20_000), 200_000),
            "feature_fraction": min(self.signal_share, 1),
            "lambda_l2": self.l2,
            "feature_pre_filter": False,
            # Each signal's histogram is then summed by one thread, in one order.
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": forks.openmp_threads(threads),
            "seed": self.seed % 2**31,
            "verbosity": -1,
            **({"monotone_constraints": rising.astype(int).tolist()} if rising.any() else {}),
        }


def _nodes(tree: dict[str, Any]) -> list[Node]:
    if "leaf_value" in tree:
        return [Node(tree["leaf_value"])]
    branches = tree["left_child"], tree["right_child"]
    left, right = map(_nodes, branches)
    rows = [
        max(branch.get("leaf_count", 0), branch.get("internal_count", 1)) for branch in branches
    ]
    mean = (left[0].value * rows[0] + right[0].value * rows[1]) / sum(rows)
    # Where training saw no NaN, LightGBM reads it as 0.
    missing_right = (
        not tree["default_left"] if tree["missing_type"] == "NaN" else tree["threshold"] < 0
    )
    split = Node(mean, tree["split_feature"], tree["threshold"], missing_right, len(left))
    return [split, *left, *right]
