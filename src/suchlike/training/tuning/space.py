"""What the automatic choice may try: where it starts, and the steps that it takes from there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from suchlike.engine.statistics import column_sizes
from suchlike.measures import MEASURES, InteractionMatrix, KNNConfig, MeasureConfig
from suchlike.measures.graph.method import Method
from suchlike.measures.mutual import DEPTH
from suchlike.measures.registry import FAMILIES
from suchlike.measures.sizes import fewest_entries

DEFAULT_K = 100
_MAX_NEIGHBOURS = 40_000_000  # in a table of recommendations: 320 MB
_MAX_MUTUAL = 60_000_000  # entries in the lists that mutual rank re-scores: 1.4 GB at its peak
_MAX_PAIRS = 2e10  # postings that comparing every user would meet
_MAX_SECONDS, _MAX_BYTES = 2.0, 300e6  # of a costly measure, as it estimates them

_SIZES = (10, 20, 50, 100, 300, 1000)
_SHRINKS = (0, 1, 3, 10, 30, 100)
_GRIDS: dict[str, dict[str, Sequence[float]]] = {
    "asymmetric_cosine": {"alpha": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)},
    "bm25": {"b": (0.25, 0.5, 0.75, 0.9, 1), "k1": (0.5, 1.2, 4, 20, 100)},
    "ease": {"l2": (10, 30, 80, 250, 750, 2500)},
    "tversky": {"beta": (0.02, 0.1, 0.3, 1, 3)},
    "walk": {
        "beta": (0, 0.1, 0.25, 0.35, 0.5, 0.6, 0.7, 0.85, 1),
        "gamma": (0, 0.25, 0.5, 0.75, 1, 1.25),
        "alpha": (0, 0.25, 0.5, 0.7, 0.85, 1),
    },
}
# These also score avoidance highly; and Tversky's default is Jaccard.
_UNSUITED = {"pearson_1", "stiles", "llr", "goodman_kruskal", "anderberg", "peirce", "tversky"}
_BALANCED_WALK = {"alpha": 0.5, "beta": 0.5, "gamma": 0.5}
_Named = list[tuple[str, Mapping[str, float]]]
_WEIGHTED: _Named = [("tfidf", {}), ("bm25", {}), ("walk", _BALANCED_WALK)]
_BY_ITEMS: _Named = [
    ("asymmetric_cosine", {"alpha": 0.7}),
    ("jaccard", {}),
    ("signed_llr", {}),
    ("walk", {}),
    ("walk", {"alpha": 1, "beta": 0.6, "gamma": 1}),
    *_WEIGHTED,
]


@dataclass(frozen=True)
class SearchSpace:
    """The objects are those of the whole log, since the winner must fit that."""

    items: InteractionMatrix
    users: InteractionMatrix | None  # for recommendations, if people's neighbours may be followed
    recommends: bool
    are_ratings: bool
    fixed: Mapping[str, Any]  # the settings of `MeasureConfig` that the user gave
    only_formulas: bool = False
    _deep_entries: dict[tuple[InteractionMatrix, int], float] = field(
        default_factory=dict, init=False
    )

    def default(self) -> KNNConfig:
        return self.config("cosine", {})

    def starts(self) -> list[KNNConfig]:
        cosine = self.default()
        named = _BY_ITEMS
        if not self.recommends:
            # A shelf is only an order, so one measure stands for all that rank alike.
            classes = (*FAMILIES["binary"], *FAMILIES["association"])
            named = [(m.name, {}) for m in classes if not m.ranks_like and m.name not in _UNSUITED]
            named += [("asymmetric_cosine", {"alpha": 0.4}), ("tversky", {"beta": 0.3}), *_WEIGHTED]
        starts = [cosine, *(self.config(*each) for each in named)]
        if (
            self.recommends
            and not self.only_formulas
            and _is_cheap(MeasureConfig("ease"), self.items)
        ):
            starts.append(self.config("ease", {}))
        plain = [cosine]
        if self.users is not None and _pairs_met(self.users) <= _MAX_PAIRS:
            plain.append(self.config("cosine", {}, by="users"))
            starts += [plain[-1], *(self.config(*each, by="users") for each in _WEIGHTED)]
        starts += [mutual for config in plain for mutual in self._with(config, "mutual", [True])]
        if self.are_ratings and not self.recommends and self._values_are_free:
            starts += [
                self._changed(self.config(name, {}), binary=False)
                for name in ("cosine", "pearson", "adjusted_cosine")
            ]
        return list(dict.fromkeys(filter(self._fits, starts)))

    def config(self, measure: str, params: Mapping[str, float], by: Any = "items") -> KNNConfig:
        """The measure on presence. Items are paired, at first, only if two people share them."""
        settings = {"binary": "normalize" not in self.fixed, "min_overlap": 2, **self.fixed}
        if not MEASURES[measure].valued:
            settings |= {"binary": False, "normalize": None}
        if (by == "users" or MEASURES[measure].build) and "min_overlap" not in self.fixed:
            settings["min_overlap"] = 0
        return KNNConfig(
            MeasureConfig(measure, params, **settings), DEFAULT_K if self.recommends else None, by
        )

    def axes(self, config: KNNConfig) -> Iterator[str]:
        """The settings worth changing, the most promising first."""
        yield from ["k"] * self.recommends
        if config.similarity.declaration.build:  # every step costs a whole fit
            yield from _GRIDS[config.similarity.measure]
            return
        yield "mutual"
        yield from _GRIDS.get(config.similarity.measure, {})
        yield from ["values", "shrink"]
        yield from ["min_overlap", "k"] * self.recommends

    def steps(self, config: KNNConfig, axis: str) -> list[list[KNNConfig]]:
        """The ways to go along an axis from a config, each with its nearest step first."""
        similarity = config.similarity
        if axis == "k":
            ways = [[replace(config, k=k) for k in way] for way in _outwards(_SIZES, config.k or 0)]
        elif axis == "mutual":
            ways = [self._with(config, axis, [not similarity.mutual])]
        elif axis == "min_overlap":
            ways = [self._with(config, axis, [2 - similarity.min_overlap])]
        elif axis == "shrink":
            ways = [self._with(config, axis, way) for way in _outwards(_SHRINKS, similarity.shrink)]
        elif axis == "values":
            ways = [[other] for other in self._with_other_values(config)]
        elif axis == "alpha" and similarity.measure == "walk" and not self._scale_matters(config):
            ways = []
        else:
            ways = [
                [self._changed(config, params={**similarity.params, axis: value}) for value in way]
                for way in _outwards(_GRIDS[similarity.measure][axis], similarity.params[axis])
            ]
        return [list(filter(self._fits, way)) for way in ways]

    @property
    def _values_are_free(self) -> bool:
        return self.items.rows.values is not None and not {"binary", "normalize"} & {*self.fixed}

    def _with_other_values(self, config: KNNConfig) -> list[KNNConfig]:
        declared = config.similarity.declaration
        if not (self._values_are_free and declared.valued):
            return []
        if declared.needs_nonnegative and self.items.rows.values_or_ones().min(initial=0) < 0:
            return []
        scales = [None, "log"] + ["centered"] * (
            self.are_ratings and not declared.needs_nonnegative
        )
        return [self._changed(config, binary=False, normalize=scale) for scale in scales]

    def _with(self, config: KNNConfig, setting: str, values: Sequence[Any]) -> list[KNNConfig]:
        return [
            self._changed(config, **{setting: value})
            for value in values
            if setting not in self.fixed
        ]

    def _changed(self, config: KNNConfig, **settings: Any) -> KNNConfig:
        return replace(config, similarity=replace(config.similarity, **settings))

    def _scale_matters(self, config: KNNConfig) -> bool:
        """Whether multiplying one query's scores by a number can change any result."""
        return self.recommends and config.by == "items" and not config.similarity.mutual

    def _fits(self, config: KNNConfig) -> bool:
        if config.similarity.counts_presence and self.fixed.get("binary") is False:
            return False  # events have weights, which it would ignore
        objects = self.users if config.by == "users" else self.items
        assert objects is not None
        k, similarity = config.k or 0, config.similarity
        if k * len(objects) > _MAX_NEIGHBOURS and (config.by == "users" or k > DEFAULT_K):
            return False
        if not similarity.mutual or "mutual" in self.fixed or DEPTH * len(objects) <= _MAX_MUTUAL:
            return True
        # How long a list is depends on the least overlap, and hardly on the measure.
        if (key := (objects, similarity.min_overlap)) not in self._deep_entries:
            plain = MeasureConfig(binary=True, min_overlap=similarity.min_overlap).fit(objects)
            self._deep_entries[key] = fewest_entries(plain, len(objects), DEPTH, 1)
        return self._deep_entries[key] <= _MAX_MUTUAL


def _is_cheap(similarity: MeasureConfig, objects: InteractionMatrix) -> bool:
    build = similarity.declaration.build
    assert isinstance(build, Method)
    cost = build.cost(objects.rows, **similarity.params)
    return cost.seconds <= _MAX_SECONDS and cost.bytes <= _MAX_BYTES


def _outwards(grid: Sequence[Any], here: float) -> list[list[Any]]:
    return [[v for v in grid if v > here], [v for v in reversed(grid) if v < here]]


def _pairs_met(objects: InteractionMatrix) -> float:
    return float((column_sizes(objects.rows).astype(float) ** 2).sum())
