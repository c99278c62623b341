"""Learns how to weigh the evidence for complements, and tests that on later orders."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.data.dataset import Dataset
from suchlike.data.matrices.orders import Orders
from suchlike.data.titles import Titles
from suchlike.evaluation import splits
from suchlike.evaluation.validation import ValidationResult
from suchlike.model.rules.compiled import CompiledRules
from suchlike.model.shelves import SHELVES
from suchlike.model.together import TOGETHER, TogetherSteps
from suchlike.recommenders.features.history.kernels.sums import sums_at
from suchlike.recommenders.protocols import AnyFeatures, FeatureKey, Scores
from suchlike.recommenders.query import Query
from suchlike.recommenders.together.complements import Complements, default_settings, kinds_of
from suchlike.recommenders.together.names import BASELINES
from suchlike.recommenders.together.table import Settings, StoredComplements
from suchlike.recommenders.two_stage.best import best_of
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.recommenders.two_stage.validation import compare

if TYPE_CHECKING:
    from suchlike.training.learning import Learning

_STORED, _SHOWN = 50, 10  # places of a list
_LATER = 0.15  # of the orders
_MIN_ORDERS = 100  # of those, with two items or more
_QUERIES = 1500  # lines of later orders, to learn from; and as many to test on
_MAX_COLUMNS = 3
_FLOOR = 0.02  # of its default, below which no weight falls: a new item has no other evidence


def learn(learning: "Learning") -> None:
    """Adds the section and its validation. An update keeps the weights that the fit chose."""
    dataset, options, earlier = learning.dataset, learning.options, learning.earlier
    if not len(dataset.events) or options.measure is not None:
        return
    orders = Orders.of(
        learning.interactions.with_guest_orders,
        options.events,
        len(dataset.items),
        learning.threads,
    )
    if orders is None:
        return
    before = earlier.file.metadata.validation.get(TOGETHER) if earlier else None
    old = TogetherSteps(earlier.recommenders).stored if earlier else None
    columns = _kind_columns(learning)
    kinds = kinds_of(dataset, columns, options.kinds)
    if old and before and before.comparison and {*old.settings.columns} == {*columns}:
        settings, result = old.settings, before
    else:
        settings, result = _chosen(orders, kinds, dataset, options.seed)
    k, everything = min(options.k, _STORED), np.arange(len(dataset.items))
    complements = Complements.of(orders, kinds, settings)
    found = complements.lists(everything, k, None, learning.threads)
    if not len(found.lists.indices):
        note = f"Bought together: none. No two people have the same pair in one {orders.noun}."
        result = ValidationResult(notes=[note])
    learning.tables.sections[TOGETHER] = StoredComplements.of(
        found, k, orders.noun, settings
    ).pack()
    learning.validation[TOGETHER] = result


def _kind_columns(learning: "Learning") -> list[str]:
    """The catalogue's columns that sort it into groups, the weightiest first."""
    if not (signals := learning.signals):
        return []
    weights = signals.prior_weights()
    names = [name for name in signals if signals[name].kind in ("category", "path", "tags")]
    names.sort(key=lambda name: -weights[name])
    return [*dict.fromkeys(signals[name].columns[0] for name in names)][:_MAX_COLUMNS]


def _chosen(
    orders: Orders, kinds: Mapping[str, Integers], dataset: Dataset, seed: int
) -> tuple[Settings, ValidationResult]:
    """Some people's later orders set the weights, and the others' test them."""
    default = default_settings([*kinds])
    times = (
        np.random.default_rng(seed).permutation(len(orders))
        if orders.times is None
        else orders.times
    )
    is_later = splits.by_time(times, _LATER)
    later = orders.take(np.flatnonzero(is_later))
    halves = [later.take(rows) for rows in splits.by_person(later.owners, 1, seed)]
    if min(np.count_nonzero(half.lines.sizes() > 1) for half in halves) < _MIN_ORDERS / 2:
        note = f"Bought together: from {orders.noun}s, which are too few to test it on."
        return default, ValidationResult(notes=[note])
    known = Complements.of(orders.take(np.flatnonzero(~is_later)), kinds, default)
    training, test = (_Cases.of(known, half, later, seed) for half in halves)
    weights = training.best_weights()
    weights |= {key: max(weights.get(key, 0), _FLOOR * w) for key, w in default.weights.items()}
    settings = replace(default, weights=weights)

    titles = Titles(dataset.items["title"]) if dataset.items["title"].count() else None

    def judged(scorer: Scorer) -> dict[str, NDArray[np.float64]]:
        return {"bits": test.bits_earned(scorer(test.features, 1), titles)}

    baselines = {name: judged(Scorer(weights={key: 1})) for name, key in BASELINES.items()}
    period = f"{'held-out' if orders.times is None else 'later'} {orders.noun}s"
    comparison = compare(
        judged(Scorer(weights=weights)), baselines, _SHOWN, f"lines of {period}", "bits"
    )
    ours, rule = comparison.ranker["bits"], comparison.best_baseline
    theirs = comparison.baselines[rule]["bits"]
    served, other = f"{ours:.2f} bits", f"{rule} {theirs:.2f}"
    if ours < theirs:
        settings = replace(default, lead=BASELINES[rule])
        served, other = f"{theirs:.2f} bits by {rule}", f"a learned blend {ours:.2f}"
    note = f"Bought together: on {period}, the hits among {_SHOWN} earn {served} ({other})."
    return settings, ValidationResult(notes=[note], comparison=comparison)


@dataclass(frozen=True, eq=False)
class _Cases:
    """Sampled lines of later orders, grouped by item. A hit earns -log2 of its share of orders."""

    items: Integers
    lines: Integers  # of each item
    pairs: CSR
    features: AnyFeatures
    bits: Floats  # that each pair earns, on average over all the later orders of its query
    popularity: Integers

    @classmethod
    def of(cls, known: Complements, orders: Orders, all_later: Orders, seed: int) -> "_Cases":
        sampled = splits.some_of(orders.lines.indices, _QUERIES, seed)
        items, lines = np.unique(sampled, return_counts=True)
        query = Query.of_items(items, orders.lines.width)
        pairs = known.candidates(query, _SHOWN)
        own = orders.by_item.rows.take(items)
        (hits,) = sums_at(own, [own.values_or_ones()], orders.lines, pairs).sums
        rarity = -np.log2(all_later.lines.column_sizes().clip(min=1) / len(all_later))
        bits = hits * rarity[pairs.indices] / own.sizes().repeat(pairs.sizes())
        features = known.stages.features(query, pairs)
        return cls(items, lines, pairs, features, bits, known.stages.popularity)

    def best_weights(self) -> dict[FeatureKey, float]:
        """Non-negative least squares, so a score is the bits to expect, and adds up in carts."""
        keys = [key for key in self.features if key not in BASELINES.values()]
        X = np.array([self.features[key] for key in keys], np.float64)
        weighted = X * self.lines.repeat(self.pairs.sizes())
        # Not by BLAS, whose sums depend on the number of threads.
        gram, target = np.einsum("ip,jp->ij", weighted, X), (weighted * self.bits).sum(axis=1)
        weights = np.zeros(len(keys))
        for at in np.tile(np.flatnonzero(gram.diagonal()), 300).tolist():  # coordinate descent
            weights[at] = max(weights[at] + (target[at] - gram[at] @ weights) / gram[at, at], 0)
        return {key: round(w, 4) for key, w in zip(keys, weights.tolist(), strict=True) if w > 0}

    def bits_earned(self, scores: Scores, titles: Titles | None) -> NDArray[np.float64]:
        """By each line, with the shelf's limit on look-alikes."""
        lists, size = (
            best_of(self.pairs.with_values(scores), _STORED, self.popularity),
            self.pairs.width,
        )
        if titles is not None:
            rules = CompiledRules(
                size=size, titles=titles, look_alikes=SHELVES[TOGETHER].look_alikes
            )
            rows = enumerate(self.items.tolist())
            shown = [rules.arrange(*lists.row(r), [item], _SHOWN, shelf=False) for r, item in rows]
            lists = CSR.of_rows([each[:2] for each in shown], size)
        earned = self.bits * self.pairs.also_in(lists.head(_SHOWN))
        totals = np.bincount(self.pairs.row_of_entries(), earned, len(self.items))
        return totals.astype(np.float64).repeat(self.lines)
