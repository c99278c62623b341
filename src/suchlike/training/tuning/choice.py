"""Which similarity serves shelves, which recommendations, and which similar users."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from suchlike import progress
from suchlike.core.csr import CSR
from suchlike.data.dataset import Dataset, alike
from suchlike.data.matrices.interactions import Interactions
from suchlike.measures import InteractionMatrix, KNNConfig, MeasureConfig
from suchlike.model.format import ModelFile
from suchlike.model.options import FitOptions
from suchlike.training.tuning.leaderboard import Leaderboard, leaderboard
from suchlike.training.tuning.search import BRIEF_QUERIES, MIN_QUERIES, HyperparameterSearch
from suchlike.training.tuning.space import DEFAULT_K, SearchSpace
from suchlike.training.tuning.tasks import Recommendations, Shelves, Task

PURPOSES = ("shelves", "recommendations")


@dataclass(frozen=True, kw_only=True)
class TuningResult:
    shelves: MeasureConfig
    recommendations: KNNConfig  # for a known user
    baskets: KNNConfig  # for a list of items, which anyone may ask about
    similar_users: MeasureConfig
    # By purpose, where a trial decided.
    leaderboards: Mapping[str, Leaderboard] = field(default_factory=dict)

    @classmethod
    def recorded(cls, file: ModelFile) -> Self:
        return cls(
            shelves=file.knn_config("shelves").similarity,
            recommendations=file.knn_config("recommendations"),
            baskets=file.knn_config("baskets"),
            similar_users=file.knn_config("similar_users").similarity,
            leaderboards=file.metadata.leaderboards,
        )


@dataclass(frozen=True)
class TuningTasks:
    """The searches that a log allows. Each use sets one up anew, so that none outlives its use."""

    matrices: Interactions
    labels: CSR | None  # items × items: grades above 0
    options: FitOptions
    threads: int
    on_spark: bool = False  # so only a formula on items may win

    @classmethod
    def of(
        cls, dataset: Dataset, interactions: Interactions, options: FitOptions, threads: int
    ) -> Self:
        grades = dataset.grades
        labels = None if grades is None else alike(grades, len(dataset.events.items))
        return cls(interactions, labels, options, threads)

    @property
    def shelves(self) -> HyperparameterSearch:
        given, seed = self.matrices, self.options.seed
        task = None
        if self.labels is not None and len(given.by_basket):
            task = Shelves.from_labels(given.by_basket, self.labels, seed, self.threads)
            if len(task) < MIN_QUERIES:
                progress.note(
                    f"The labels cover {len(task)} items with events, and choosing a measure "
                    f"takes {MIN_QUERIES}, so held-out people are the judge."
                )
        if task is None or len(task) < MIN_QUERIES:
            task = Shelves.from_behaviour(*given.groups, given.are_ratings, seed, self.threads)
        return self._search(task, given.by_basket, None)

    @property
    def recommendations(self) -> HyperparameterSearch:
        given = self.matrices
        task = Recommendations.of_the_future(given, self.options.seed, self.threads)
        if task is None or len(task) < MIN_QUERIES:
            rows, owners = (given.users.rows, None) if given.has_users else given.groups
            task = Recommendations.at_random(rows, owners, self.options.seed, self.threads)
        users = given.users if given.has_users and not self.on_spark else None
        return self._search(task, given.personalized, users)

    def _search(
        self, task: Task, items: InteractionMatrix, users: InteractionMatrix | None
    ) -> HyperparameterSearch:
        given, recommends = self.matrices, isinstance(task, Recommendations)
        given.keep_only(items)
        fixed = self.options.fixed
        space = SearchSpace(items, users, recommends, given.are_ratings, fixed, self.on_spark)
        return HyperparameterSearch(task, space)


def tune(trials: TuningTasks, *, brief: bool = False) -> TuningResult:
    """A named measure serves every purpose, exactly as asked. Otherwise trials decide.

    `brief` shortens those for recommendations, where a learned ranker is likely to serve instead.
    """
    options, leaderboards = trials.options, dict[str, Leaderboard]()
    if options.names_measure:
        return named_choice(options)
    shelves = _ranking(trials, "shelves", leaderboards, False)
    recommendations = _ranking(trials, "recommendations", leaderboards, brief)
    return TuningResult(
        shelves=shelves[0].similarity,
        recommendations=recommendations[0],
        baskets=_for_anyone(recommendations, options),
        similar_users=MeasureConfig("cosine", binary=not options.weighs_events),
        leaderboards=leaderboards,
    )


def in_full(trials: TuningTasks, brief: TuningResult) -> TuningResult:
    """With the whole search's choice for known users."""
    leaderboards = {**brief.leaderboards}
    winner = _ranking(trials, "recommendations", leaderboards, False)[0]
    return replace(brief, recommendations=winner, leaderboards=leaderboards)


def _ranking(
    trials: TuningTasks, purpose: str, leaderboards: dict[str, Leaderboard], brief: bool
) -> list[KNNConfig]:
    """The winner, then the best of each family. It adds the purpose's leaderboard."""
    search: HyperparameterSearch = getattr(trials, purpose)
    if len(search.task) < MIN_QUERIES:
        return [search.space.default()]
    if brief:
        search.task.keep(BRIEF_QUERIES)
    winner = search.brief_winner() if brief else search.winner()
    leaderboards[purpose] = leaderboard(search, [winner, *search.leaders(3)], winner)
    return [winner, *search.leaders()]


def named_choice(options: FitOptions) -> TuningResult:
    asked = options.similarity()
    config = KNNConfig(asked, options.k)
    return TuningResult(shelves=asked, recommendations=config, baskets=config, similar_users=asked)


def _for_anyone(ranking: list[KNNConfig], options: FitOptions) -> KNNConfig:
    """The best config by items, with no pair that rests on one person's history."""
    winner = next(
        config
        for config in ranking
        if config.by == "items" and not config.similarity.declaration.build
    )
    if options.min_overlap is not None or winner.similarity.min_overlap >= 2:
        return winner
    return KNNConfig(
        replace(winner.similarity, min_overlap=2), min(winner.k or DEFAULT_K, DEFAULT_K)
    )
