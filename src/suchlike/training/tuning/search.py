"""Finds the best recipe for a task in few trials.

Every start runs a heat on a few queries. The best few run on all of them, and the leaders then
change one setting at a time for as long as that helps. The number of trials is fixed, not
their time, so the same data gives the same winner on any machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from suchlike import progress
from suchlike.core.csr import Floats
from suchlike.evaluation.significance import Estimate, paired
from suchlike.measures import KNNConfig
from suchlike.training.tuning.space import SearchSpace
from suchlike.training.tuning.tasks import Task

MIN_QUERIES = 100  # with fewer, differences are mostly luck
_HEAT = 800  # queries
_FINALISTS = 3
_CLIMBERS = 3
_HOPELESS = 0.07  # a start that is surely this far behind, relatively, does not climb
_MAX_STEPS = 16  # of each climber


@dataclass
class HyperparameterSearch:
    task: Task
    space: SearchSpace
    tried: dict[KNNConfig, Floats] = field(default_factory=dict)  # NDCG for each query so far

    def winner(self) -> KNNConfig:
        with progress.task("Trying measures", 1 + _CLIMBERS) as advance:
            heat = self.ranked(self.space.starts(), _HEAT)
            # Items and users respond to k so differently that each side keeps its best start.
            sides = {recipe.by: recipe for recipe in reversed(heat)}
            entrants = [*heat[:_FINALISTS], *sides.values(), self.space.default()]
            finalists = self.ranked(entrants, len(self.task))
            advance(1)
            climbers = _best_of_families(finalists)
            sides = {recipe.by: recipe for recipe in reversed(climbers)}
            best = finalists[0]
            climbers.sort(key=lambda recipe: recipe not in sides.values())
            for start in climbers[:_CLIMBERS]:
                if self._lead(best, start).low <= _HOPELESS * self.tried[start].mean():
                    best = self.ranked([best, self._climb(start)], len(self.task))[0]
                advance(1)
            return self._climb(best)  # once more, since its settings bear on one another

    def ranked(self, recipes: Sequence[KNNConfig], count: int) -> list[KNNConfig]:
        """The recipes, best first, by the first `count` queries."""
        recipes, count = list(dict.fromkeys(recipes)), min(count, len(self.task))
        new = [recipe for recipe in recipes if len(self.tried.get(recipe, ())) < count]
        for recipe, lists in zip(new, self.task.lists(new, count), strict=True):
            self.tried[recipe] = self.task.judge(lists)["ndcg"]
        return sorted(recipes, key=lambda recipe: -self.tried[recipe][:count].mean())

    def leaders(self, most: int | None = None) -> list[KNNConfig]:
        """The best recipe tried of each family; those that went the whole way come first."""
        order = sorted(self.tried, key=lambda r: (-len(self.tried[r]), -self.tried[r].mean()))
        return _best_of_families(order)[:most]

    def _climb(self, best: KNNConfig) -> KNNConfig:
        limit = len(self.tried) + _MAX_STEPS
        for axis in self.space.axes(best):
            start = best
            for way in self.space.steps(start, axis):
                for step in way:
                    if len(self.tried) >= limit or not self._beats(step, best):
                        break
                    best = step
                if best != start and axis != "values":
                    break  # the other way leads downhill
        return best

    def _beats(self, challenger: KNNConfig, holder: KNNConfig) -> bool:
        self.ranked([challenger], _HEAT)
        if self._lead(challenger, holder).high < 0:
            return False
        self.ranked([challenger], len(self.task))
        lead = self._lead(challenger, holder)
        # Values can be nonsense in ways that a sample hides, so they must win clearly.
        adds_values = holder.similarity.counts_presence > challenger.similarity.counts_presence
        return (lead.low if adds_values else lead.mean) > 0

    def _lead(self, first: KNNConfig, second: KNNConfig) -> Estimate:
        count = min(len(self.tried[first]), len(self.tried[second]))
        return paired(self.tried[first][:count], self.tried[second][:count])


def _best_of_families(ranked: Sequence[KNNConfig]) -> list[KNNConfig]:
    best: dict[tuple[str, str], KNNConfig] = {}
    for recipe in ranked:
        best.setdefault((recipe.similarity.measure, recipe.by), recipe)
    return list(best.values())
