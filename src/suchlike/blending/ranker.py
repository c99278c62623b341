"""Answers what the stored shelves cannot: longer lists, narrow filters, new records and why."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.blending.evidence import FACTORS, VALUE, Evidence, Mask, Queries, Scores, among
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import DEPTH, NEAR, Signals
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR, Integers, union
from suchlike.core.errors import InputError
from suchlike.core.storage import Array
from suchlike.engine.lists import look_up


@dataclass(frozen=True, eq=False)
class BlendRanker:
    """Follows `engine.Signal`. A pair that is not on the stored shelf scores below all that are."""

    signals: Signals
    scorer: Scorer
    shelves: CSR
    seed: int

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: Mask | None = None,
        threads: int | None = None,
    ) -> CSR:
        signals, asked = self._using(threads), self.signals.evidence.queries(queries)
        pool = signals.propose(asked, max(k, DEPTH), allowed)
        found = signals.ranked(self.scorer, asked, pool, None, allowed)
        stored = self.shelves.take(asked.items)
        pairs = union([found, among(stored, allowed)])
        scores = _in_agreement(stored, pairs, look_up(found, pairs, np.nan, threads))
        return signals.best(pairs.with_values(scores), k)

    def score(self, queries: Integers, candidates: Integers, threads: int | None = None) -> Scores:
        signals, size = self._using(threads), self.signals.evidence.size
        items, rows = np.unique(queries, return_inverse=True)
        asked, order = signals.evidence.queries(items), np.argsort(rows, kind="stable")
        others = signals.evidence.queries(candidates).items
        pairs = CSR.from_sizes(np.bincount(rows), others[order], None, size)
        found = signals.ranked(self.scorer, asked, union([pairs]), None, grow=False)
        scores = np.empty(len(queries), np.float32)
        stored = self.shelves.take(items)
        scores[order] = _in_agreement(stored, pairs, look_up(found, pairs, np.nan, threads))
        return scores

    def for_records(
        self,
        records: Any,
        k: int,
        allowed: Mask | None = None,
        threads: int | None = None,
        **images: Any,
    ) -> CSR:
        """Shelves for dicts, or a frame, of the catalogue's columns.

        `images` are `image_folder` and `fetch_images`, as for `CatalogSignals.for_records`.
        """
        signals = self._using(threads)
        if not signals.evidence.columns:
            raise InputError("This model has no catalogue to compare a record with. Fit with one.")
        columns = signals.evidence.columns.for_records(records, threads=threads, **images)
        _, count = next(iter(columns.values())).records or (None, 0)
        asked = Queries(np.full(count, -1), np.arange(count), columns)
        if signals.labelled:
            plain = replace(signals, labelled=None)
            near = plain.ranked(signals.labelled.rule, asked, plain.propose(asked, DEPTH), NEAR)
            asked = replace(asked, near=near)
        pool = signals.propose(asked, max(k, DEPTH), allowed)
        return signals.ranked(self.scorer, asked, pool, k, allowed)

    def shares(self, query: int, candidates: Integers) -> dict[str, tuple[Scores, Scores]]:
        """Each signal's value for each candidate (NaN if missing), and its share of the score.

        A share is that of the evidence in favour, so a candidate's add up to 1, or are all 0.
        """
        evidence = self.signals.evidence
        others = evidence.queries(candidates).items
        pairs = CSR.from_sizes(np.array([len(others)]), others, None, evidence.size)
        _, features = self.signals.features(
            evidence.queries(np.array([query])), pairs, aspects=self.scorer.needs_aspects
        )
        parts = {name: part.clip(min=0) for name, part in self.scorer.parts(features).items()}
        total = np.sum(list(parts.values()), axis=0).clip(min=1e-30)
        return {name: (features[name, VALUE], part / total) for name, part in parts.items()}

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        scorer, arrays = self.scorer.pack("learner")
        facts = {"scorer": scorer, "seed": self.seed, "rule": None, "factors": None}
        events = self.signals.events
        if events and events.vectors is not None and self.scorer.uses(FACTORS):
            facts["factors"], arrays["vectors"] = events.vectors.shape[1], events.vectors.ravel()
        if self.signals.labelled:
            rule, near, _ = self.signals.labelled
            facts["rule"], of_rule = rule.pack("rule")
            arrays |= of_rule | {"near.indptr": near.indptr, "near.indices": near.indices}
            arrays["near.values"] = near.values_or_ones()
        return facts, arrays

    def _using(self, threads: int | None) -> Signals:
        return replace(self.signals, threads=thread_count(threads))


def unpack(
    facts: Mapping[str, Any], arrays: Mapping[str, Array], evidence: Evidence, shelves: CSR
) -> BlendRanker:
    """The ranker, from `Blend.pack()`, the evidence that it was fitted on and `Blend.shelves`."""
    signals = Signals.of(evidence, facts["seed"], thread_count(None))
    if signals.events and facts["factors"]:
        signals.events.vectors = arrays["vectors"][:].reshape(-1, facts["factors"])
    if facts["rule"]:
        indptr, indices, values = (arrays[f"near.{n}"][:] for n in ("indptr", "indices", "values"))
        near = CSR(indptr, indices, values, evidence.size)
        signals = signals.with_labels(Scorer.unpack(facts["rule"], arrays), near)
    return BlendRanker(signals, Scorer.unpack(facts["scorer"], arrays), shelves, facts["seed"])


def _in_agreement(stored: CSR, pairs: CSR, scores: Scores) -> Scores:
    """A deeper search can find what the fit missed. Such a pair goes just below the shelf."""
    lowest = np.full(len(stored), np.inf, np.float32)
    np.minimum.at(lowest, stored.row_of_entries(), stored.values_or_ones())
    ceiling = np.nextafter(lowest, -np.inf).repeat(pairs.sizes())
    shelved = look_up(stored, pairs, np.nan, 1)
    return np.where(np.isnan(shelved), np.minimum(scores, ceiling), shelved)
