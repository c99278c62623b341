"""Sets a blend beside each single signal on held-out items, and says what came of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from suchlike.core.csr import CSR
from suchlike.evaluation import metrics
from suchlike.evaluation.metrics import PerQuery
from suchlike.evaluation.validation import ValidationResult, share_notes
from suchlike.recommenders.features.names import COMBINED, LABELS, NOT_COLUMNS, VALUE
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.recommenders.two_stage.validation import compare, signal_shares
from suchlike.training.tuning.leaderboard import BESTSELLERS

K = 10
MIN_QUERIES = 40  # with fewer, a learner learns noise and its test is luck
FROM_LABELS = "the labels"
_COPIES_LABELS = 0.9  # NDCG at which a column is the labels in another form


class Validated(NamedTuple):
    scorer: Scorer
    result: ValidationResult


def validated(blend: Scorer, test: RankingExamples, results: PerQuery, source: str) -> Validated:
    """The blend, if its `results` beat every single signal's. If not, the best signal leads it."""
    keys = {key[0]: key for key in test.features if key[1] == VALUE and key[0] != COMBINED}
    keys |= {"most listed": (LABELS, "mentions")} if LABELS in keys else {}
    values = {name: test.features[key] for name, key in keys.items()}
    singles = {name: test.judge(np.where(v > 0, v, np.nan), K) for name, v in values.items()}
    comparison = compare(results, singles, K, "items")
    best = comparison.best_baseline
    scorer = blend if comparison.wins else replace(blend, lead=keys[best])
    shares = signal_shares(scorer, test.pairs, test.features)
    learners = " and ".join(learner.tag for learner in blend.learners)
    how = f"{learners} learned a blend from" if learners else "Fixed weights did best on"
    notes = [f"{how} {source}.", comparison.sentence("precision", "the best single signal")]
    if comparison.wins:
        notes += share_notes(shares)
    else:
        notes.append(f"The blend is no better, so {best} ranks and the blend only fills the gaps.")
    notes += [
        f"Column {name!r} alone reproduces the labels. If it was made from them, leave it out: "
        f"--kind {name}=ignore."
        for name, means in comparison.baselines.items()
        if source == FROM_LABELS and keys[name][0] not in NOT_COLUMNS
        if means["ndcg"] >= _COPIES_LABELS
    ]
    if test.popularity.any():  # for the report. They are no signal, and so never lead the blend.
        popular = compare(results, {BESTSELLERS: _bestsellers(test)}, K, "items").baselines
        comparison = replace(comparison, baselines={**comparison.baselines, **popular})
    return Validated(scorer, ValidationResult(notes=notes, comparison=comparison, shares=shares))


def _bestsellers(test: RankingExamples) -> PerQuery:
    best = CSR.of_row(np.argsort(-test.popularity, kind="stable")[:K], None, test.relevant.width)
    return metrics.of_lists(best.take(np.zeros(len(test.relevant), np.intp)), test.relevant, K)


def untested(scorer: Scorer, sample: RankingExamples, why: str) -> Validated:
    shares = signal_shares(scorer, sample.pairs, sample.features)
    notes = [f"Shelves follow the default weights: {why}.", *share_notes(shares)]
    return Validated(scorer, ValidationResult(notes=notes, shares=shares))
