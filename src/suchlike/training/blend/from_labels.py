"""Learns a blend from labels.

A query is met twice in training. Once the graph lacks only some lists, the query's among them.
Once a third of the items are hidden from it, the query among them: that teaches the blend what to
do with items that no label names, as queries and as candidates.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers
from suchlike.core.storage.estimators import pack_estimator, unpack_estimator
from suchlike.evaluation.significance import paired
from suchlike.ranking import LEARNERS, SimListMKL, default_learner, learner_named
from suchlike.recommenders.blend import Blend
from suchlike.recommenders.features.labels import LabelFeatures
from suchlike.recommenders.features.names import LABELS, OWN_LIST, VALUE
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.recommender import TwoStage
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.recommenders.two_stage.trainer import as_arrays
from suchlike.training.blend.learning import learn
from suchlike.training.blend.validation import (
    FROM_LABELS,
    MIN_QUERIES,
    K,
    Validated,
    untested,
    validated,
)

_MAX_QUERIES = 3000
_WARM_FOLDS, _COLD_FOLDS = 6, 3
_PARTS = 5  # of the queries, of which one at a time is held out
_ENOUGH_HELD_OUT, _MAX_HELD_OUT = 90, 150
_UNJUDGED_KEPT, _MAX_UNJUDGED = 0.4, 500_000  # candidates to learn from: their share, and in all


@dataclass(frozen=True, eq=False)
class LabelTrainer:
    blend: Blend
    graph: LabelFeatures  # the blend's
    labels: CSR  # above 0 is alike, and 0 is judged not alike
    k: int
    threads: int

    def fit(self, learner: str | None, rival: Scorer | None) -> Validated | None:
        """None unless it surely beats the `rival`, a scorer that needs no labels."""
        links, random = self.graph.links, np.random.default_rng(self.blend.seed)
        listers = random.permutation(self.graph.items_with_lists())[:_MAX_QUERIES]
        default = self.graph.combined.recommender.scorer
        default = replace(default, weights={**default.weights, (LABELS, VALUE): 1.0})
        if len(listers) < MIN_QUERIES:
            sample = self._examples(links, random.permutation(len(links))[:200])
            why = f"learning needs the lists of {MIN_QUERIES} items, and there are {len(listers)}"
            return untested(default, sample, why)

        folds = random.integers(_WARM_FOLDS * _COLD_FOLDS, size=len(links))
        kind = learner_named(learner) if learner else default_learner()
        both = not learner and kind is SimListMKL

        def trained(items: Integers, known: CSR) -> Scorer:
            examples = self._training(items, known, folds, random)
            inputs = [key for key in examples[0].features if key != OWN_LIST]
            return (
                learn(self.blend, examples, inputs, kind, self.threads, with_network=both)
                or default
            )

        # With few queries several parts are held out in turn, and the blend then learns from all.
        tests, scores = [], []
        rounds = -(-_ENOUGH_HELD_OUT * _PARTS // len(listers))
        for part in np.array_split(listers, _PARTS)[:rounds]:
            held = part[:_MAX_HELD_OUT]
            known = links.where(~np.isin(links.row_of_entries(), held))
            learned = trained(listers[~np.isin(listers, held)], known)
            tests.append(self._examples(known, held))
            scores.append(learned(tests[-1].features, self.threads))
        test = RankingExamples.stacked(tests)
        by_learning, by_default = test.judge(np.concatenate(scores), K), test.judge(default, K)
        best = max(by_default, by_learning, key=lambda results: results["ndcg"].mean())
        if rival and paired(best["ndcg"], test.judge(rival, K)["ndcg"]).low <= 0:
            return None
        if best is by_default:
            return validated(default, test, by_default, FROM_LABELS)
        final = trained(listers, links) if len(tests) > 1 else learned
        return validated(final, test, by_learning, FROM_LABELS)

    def continued(self, scorer: Scorer, items: Integers) -> Scorer:
        """After an online learner's pass over the lists of these items."""
        links, random = self.graph.links, np.random.default_rng(self.blend.seed)
        folds = random.integers(_WARM_FOLDS * _COLD_FOLDS, size=len(links))
        examples = self._training(items, links, folds, random)
        # A stored learner only scores, so it is read again as one that learns.
        stored = pack_estimator("learner", scorer.learners[0])
        learner: Any = unpack_estimator(stored, "learner", LEARNERS.values())
        return replace(scorer, learners=[learner.partial_fit(*as_arrays(scorer, examples))])

    def _training(
        self, items: Integers, links: CSR, folds: Integers, random: np.random.Generator
    ) -> list[RankingExamples]:
        owners, named = links.row_of_entries(), links.sizes() + links.column_sizes() > 0
        draws = random.spawn(_WARM_FOLDS + _COLD_FOLDS)

        def examples(fold: int) -> RankingExamples:
            # Whole folds lose their lists. If each query lost only its own, a count of one less
            # than usual would give away the items on it.
            is_cold = fold < _COLD_FOLDS
            out = (
                folds // _WARM_FOLDS == fold
                if is_cold
                else folds % _WARM_FOLDS == fold - _COLD_FOLDS
            )
            known = links.where(~out[owners] & ~(out[links.indices] & is_cold))
            recommender, asked = self._recommender(known), items[out[items]]
            query, judged = Query.of_items(asked, len(links)), self.labels.take(asked)
            pairs = recommender.candidates(query, self.k)
            if is_cold:  # An item that no label names is no wrong answer: perhaps no editor met it.
                pairs = pairs.where(named[pairs.indices])
            count, most = len(pairs.indices), _MAX_UNJUDGED * len(asked) / (2 * len(items))
            is_drawn = draws[fold].random(count) * count < min(_UNJUDGED_KEPT * count, most)
            pairs = pairs.where(pairs.also_in(judged) | is_drawn)
            return RankingExamples.of(recommender, query, pairs, judged)

        return [*pool.each(examples, range(len(draws)), self.threads)]

    def _examples(self, links: CSR, items: Integers) -> RankingExamples:
        """The items as queries, with all their candidates."""
        recommender, query = self._recommender(links), Query.of_items(items, len(links))
        pairs = recommender.candidates(query, self.k, None, self.threads)
        return RankingExamples.of(recommender, query, pairs, self.labels.take(items), self.threads)

    def _recommender(self, links: CSR) -> TwoStage:
        """On a graph of only these links."""
        graph = LabelFeatures(links, self.graph.combined)
        return replace(self.blend, labels=graph).recommender(derived=True)
