"""Finds the best configuration for a task in few trials.

Every starting configuration is screened on a few queries. The best few run on all of them, and
coordinate ascent then changes one setting of the leaders at a time. The number of trials is fixed,
not their time, so the same data gives the same winner on any machine.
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
BRIEF_QUERIES, _SCREENING = 3000, 800
_FINALISTS = 3
_ASCENTS = 3
_HOPELESS = 0.07  # a start that is surely this far behind, relatively, is not refined
_MAX_STEPS = 16  # of each ascent


@dataclass
class HyperparameterSearch:
    task: Task
    space: SearchSpace
    tried: dict[KNNConfig, Floats] = field(default_factory=dict)  # NDCG for each query so far

    def winner(self) -> KNNConfig:
        with progress.task("Trying measures", 1 + _ASCENTS) as advance:
            screened = self.ranked(self.space.starts(), _SCREENING)
            # Items and users respond to k so differently that each side keeps its best start.
            sides = {config.by: config for config in reversed(screened)}
            candidates = [*screened[:_FINALISTS], *sides.values(), self.space.default()]
            finalists = self.ranked(candidates, len(self.task))
            advance(1)
            starts = _best_of_families(finalists)
            sides = {config.by: config for config in reversed(starts)}
            best = finalists[0]
            starts.sort(key=lambda config: config not in sides.values())
            for start in starts[:_ASCENTS]:
                if self._lead(best, start).low <= _HOPELESS * self.tried[start].mean():
                    best = self.ranked([best, self._ascend(start)], len(self.task))[0]
                advance(1)
            return self._ascend(best)  # once more, since its settings bear on one another

    def brief_winner(self) -> KNNConfig:
        """One ascent from the best start, in about a quarter of the time."""
        with progress.task("Trying measures"):
            screened = self.ranked(self.space.starts(), _SCREENING)
            return self._ascend(self.ranked(screened[:_FINALISTS], len(self.task))[0])

    def ranked(self, configs: Sequence[KNNConfig], count: int) -> list[KNNConfig]:
        """The configs, best first, by the first `count` queries."""
        configs, count = list(dict.fromkeys(configs)), min(count, len(self.task))
        new = [config for config in configs if len(self.tried.get(config, ())) < count]
        for config, lists in zip(new, self.task.lists(new, count), strict=True):
            self.tried[config] = self.task.judge(lists)["ndcg"]
        return sorted(configs, key=lambda config: -self.tried[config][:count].mean())

    def leaders(self, most: int | None = None) -> list[KNNConfig]:
        """The best config tried of each family; those that went the whole way come first."""
        order = sorted(self.tried, key=lambda r: (-len(self.tried[r]), -self.tried[r].mean()))
        return _best_of_families(order)[:most]

    def _ascend(self, best: KNNConfig) -> KNNConfig:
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
        if len(self.task) > BRIEF_QUERIES:  # or screening costs more than it saves
            self.ranked([challenger], _SCREENING)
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
    for config in ranked:
        best.setdefault((config.similarity.measure, config.by), config)
    return list(best.values())
