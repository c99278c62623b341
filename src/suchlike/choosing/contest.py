"""Finds the best recipe for a task in few trials.

Every start runs a heat on a few queries. The best few run on all of them, and the leaders then
change one setting at a time for as long as that helps. The number of trials is fixed, not
their time, so the same data gives the same winner on any machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from suchlike import progress
from suchlike.choosing.space import Space
from suchlike.choosing.tasks import Task
from suchlike.evaluation.significance import Estimate, paired
from suchlike.measures import Recipe
from suchlike.rows import Floats

FEWEST_QUERIES = 100  # with fewer, differences are mostly luck
_HEAT = 800  # queries
_FINALISTS = 4
_CLIMBERS = 3
_MOST_STEPS = 16  # of each climber


@dataclass
class Contest:
    task: Task
    space: Space
    tried: dict[Recipe, Floats] = field(default_factory=dict)  # NDCG for each query so far

    def winner(self) -> Recipe:
        starts = self.space.starts()
        with progress.task("Trying measures", 1 + _CLIMBERS) as advance:
            finalists = self.ranked(starts, _HEAT)[:_FINALISTS]
            finalists = self.ranked([*finalists, self.space.default()], len(self.task))
            advance(1)
            best, families = finalists[0], set()
            for start in finalists:
                family = start.similarity.measure, start.by
                hopeless = self._lead(best, start).low > 0.04 * self.tried[best].mean()
                if family not in families and len(families) < _CLIMBERS and not hopeless:
                    families.add(family)
                    best = self.ranked([best, self._climb(start)], len(self.task))[0]
                    advance(1)
        return best

    def ranked(self, recipes: Sequence[Recipe], count: int) -> list[Recipe]:
        """The recipes, best first, by the first `count` queries."""
        recipes, count = list(dict.fromkeys(recipes)), min(count, len(self.task))
        new = [recipe for recipe in recipes if len(self.tried.get(recipe, ())) < count]
        for recipe, lists in zip(new, self.task.lists(new, count), strict=True):
            self.tried[recipe] = self.task.judge(lists)["ndcg"]
        return sorted(recipes, key=lambda recipe: -self.tried[recipe][:count].mean())

    def _climb(self, best: Recipe) -> Recipe:
        limit = len(self.tried) + _MOST_STEPS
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

    def _beats(self, challenger: Recipe, holder: Recipe) -> bool:
        self.ranked([challenger], _HEAT)
        if self._lead(challenger, holder).high < 0:
            return False
        self.ranked([challenger], len(self.task))
        lead = self._lead(challenger, holder)
        # Values can be nonsense in ways that a sample hides, so they must win clearly.
        adds_values = holder.similarity.counts_presence > challenger.similarity.counts_presence
        return (lead.low if adds_values else lead.mean) > 0

    def _lead(self, first: Recipe, second: Recipe) -> Estimate:
        count = min(len(self.tried[first]), len(self.tried[second]))
        return paired(self.tried[first][:count], self.tried[second][:count])
