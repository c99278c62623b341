"""Why an item is on a list, in words and numbers.

A reason never names a user, and counts people only where there are two or more.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from suchlike.core.csr import CSR, Integers
from suchlike.model.contents import Contents
from suchlike.model.match import Reason
from suchlike.model.recommendations import has_stage, stage_user
from suchlike.model.rules.compiled import CompiledRules, RankedList
from suchlike.model.sums import sources

if TYPE_CHECKING:
    from suchlike.blending.evidence import Scores

_MAX_CAUSES = 3
_NOTABLE = 0.05  # share of a score
_WORDS = {
    "events": None,  # the count of people says it
    "popularity": "popular",
    "labels": "close in the editors' lists",
    "all text": "similar wording",
    "overall likeness": None,
    "blend": None,
    "factor vectors": "people of like taste take both",
}
_KINDS = {name: name for name in ("events", "popularity", "labels", "blend")}
_KINDS["factor vectors"] = "events"
_PINNED = Reason("pinned by a rule", "rule")


def for_shelf(
    contents: Contents, item: int, listed: RankedList, plan: CompiledRules
) -> list[Reason]:
    people = _people_sharing(contents, np.full(len(listed.items), item), listed.items, shelved=True)
    signals: dict[str, tuple[Scores, Scores]] = {}
    if "blend" in contents.facts and not contents.shelves_only and len(listed.items):
        signals = contents.scorers.blend.shares(item, listed.items)
    reasons = []
    for place, other in enumerate(listed.items.tolist()):
        shares = {name: float(share[place]) for name, (_, share) in signals.items()}
        shares = _notable(shares) if signals else {_only_signal(contents): 1.0}
        words = (
            [f"{people[place]:,} {_who(contents)} {_both(contents)}"] if people[place] >= 2 else []
        )
        words += filter(None, (_likeness(contents, name, item, other) for name in shares))
        text = "; ".join(list(dict.fromkeys(words))[: _MAX_CAUSES + 1]) or "similar overall"
        reasons.append(
            Reason(text, _source(contents, shares), shares, people=_shown(people[place]))
        )
    return _under_rules(reasons, listed, plan)


def for_record(listed: RankedList, plan: CompiledRules) -> list[Reason]:
    reason = Reason("its catalogue entry is like the record", "catalogue", {"catalogue": 1.0})
    return _under_rules([reason] * len(listed.items), listed, plan)


def for_stranger(contents: Contents, listed: RankedList, plan: CompiledRules) -> list[Reason]:
    counts = contents.popularity[listed.items].tolist()
    reasons = [
        Reason(f"popular: {n:,} {_who(contents)} took it", "popularity", {"popularity": 1.0}, (), n)
        for n in counts
    ]
    return _under_rules(reasons, listed, plan)


def for_person(
    contents: Contents, user: int | None, basket: list[int], listed: RankedList, plan: CompiledRules
) -> list[Reason]:
    found = sources(contents, user, basket)
    own, shape = found.own, (len(listed.items), len(found.own))
    pairs = np.tile(own, len(listed.items)), listed.items.repeat(len(own))
    people = _people_sharing(contents, *pairs, shelved=False).reshape(shape)
    # Where no stored neighbour says which of their items led here, cosine does.
    pulls = people / np.sqrt(np.maximum(contents.popularity[own], 1)) * 1e-30
    if found.rows is own:
        pulls += _table_scores(found.table.take(own), listed.items) * found.weights
    if not contents.width:  # with no events, that table is the shelves
        pulls[:] = 0
    alike = _table_scores(contents.shelves.take(own), listed.items)
    alike *= contents.has_blend or not contents.width
    # Without the events there are no counts, but the table may hold only shared pairs.
    is_shared = (people >= 2) | (
        contents.facts["baskets"]["similarity"]["min_overlap"] >= 2 and contents.shelves_only
    )
    parts = {"events": np.ones(len(listed.items))}
    if has_stage(contents, plan) and len(listed.items):
        parts = _stage_shares(contents, own, stage_user(user, basket), listed.items, plan)

    reasons = []
    for place, item in enumerate(listed.items.tolist()):
        shares = _notable({name: float(share[place]) for name, share in parts.items()})
        pull = pulls[place] * is_shared[place] * (own != item)
        source = "events" if pull.any() or not alike[place].any() else _beside_events(contents)
        pull = pull if source == "events" else alike[place]
        leading = [
            at for at in np.argsort(-pull, kind="stable")[:_MAX_CAUSES].tolist() if pull[at] > 0
        ]
        words = [
            _name(contents, own[at])
            + f" ({people[place, at]:,} {_who(contents)} took both)" * bool(people[place, at] >= 2)
            for at in leading
        ]
        text = f"{'goes with' if source == 'events' else 'is like'} {', '.join(words)}"
        text = "taken before; " * (item in own) + (text if words else "fits the history as a whole")
        because = tuple(contents.items.texts.take(own[leading].tolist()))
        count = _shown(people[place, leading[0]]) if leading else None
        reasons.append(
            Reason(text, source, shares if source == "events" else {source: 1.0}, because, count)
        )
    return _under_rules(reasons, listed, plan)


def _stage_shares(
    contents: Contents, own: Integers, user: int, items: Integers, plan: CompiledRules
) -> dict[str, np.ndarray]:
    has_events = items < contents.width
    known = own[own < contents.width]
    row = CSR.from_sizes(np.array([len(known)]), known, None, contents.width)
    allowed = None if plan.allowed is None else plan.allowed[: contents.width]
    found = contents.scorers.stage.shares(row, user, items[has_events], allowed)
    parts = {name: np.zeros(len(items)) for name in found}
    for name, share in found.items():
        parts[name][has_events] = share
    return parts


def _people_sharing(
    contents: Contents, queries: Integers, others: Integers, *, shelved: bool
) -> Integers:
    counts, known = np.zeros(len(queries), np.int64), np.maximum(queries, others) < contents.width
    if known.any() and not contents.shelves_only:
        matrices = contents.scorers.matrices
        items = matrices.by_basket if shelved else matrices.anonymous
        counts[known] = items.people_sharing(queries[known], others[known])
    return counts


def _table_scores(rows: CSR, items: Integers) -> np.ndarray:
    """Items × rows: the score that each row gives each item, or 0."""
    scores, order = np.zeros((len(items), len(rows))), np.argsort(items)
    rows = rows.where(np.isin(rows.indices, items))
    scores[order[items[order].searchsorted(rows.indices)], rows.row_of_entries()] = (
        rows.values_or_ones()
    )
    return scores


def _likeness(contents: Contents, signal: str, item: int, other: int) -> str | None:
    """What a signal saw in a pair."""
    if signal in _WORDS:
        return _WORDS[signal]
    described = {
        each["name"]: each for each in contents.facts.get("columns", {}).get("signals", ())
    }
    column = described.get(signal, {})
    if column.get("kind") in ("category", "tags", "path", "ordinal"):
        facet = contents.facets[column["columns"][0]]
        if shared := facet.shared(item, other):
            return f"same {facet.name}: {', '.join(shared[:_MAX_CAUSES])}"
    return f"similar {signal}"


def _notable(shares: dict[str, float]) -> dict[str, float]:
    ranked = sorted(shares, key=lambda name: -shares[name])
    return {name: round(shares[name], 3) for name in ranked if shares[name] >= _NOTABLE}


def _only_signal(contents: Contents) -> str:
    return contents.facts["request"]["column"] or ("blend" if contents.has_blend else "events")


def _source(contents: Contents, shares: dict[str, float]) -> str:
    """The kind of signal with the largest share."""
    totals: dict[str, float] = {}
    for name, share in shares.items():
        kind = _KINDS.get(name) or _beside_events(contents)
        totals[kind] = totals.get(kind, 0) + share
    return max(totals, key=lambda kind: totals[kind], default=_beside_events(contents))


def _beside_events(contents: Contents) -> str:
    return "catalogue" if "catalog" in contents.arrays else "labels"


def _under_rules(reasons: list[Reason], listed: RankedList, plan: CompiledRules) -> list[Reason]:
    factors = np.ones(len(reasons)) if plan.boosts is None else plan.boosts[listed.items]
    boosted = [
        reason if factor == 1 else replace(reason, text=f"{reason.text}; boosted ×{factor:g}")
        for reason, factor in zip(reasons, factors.tolist(), strict=True)
    ]
    return [_PINNED] * listed.pinned + boosted[listed.pinned :]


def _who(contents: Contents) -> str:
    return "people" if contents.facts["counts"]["users"] else "orders"


def _both(contents: Contents) -> str:
    if "events.type" in contents.arrays:  # some only looked
        return "took both"
    if contents.facts["shelves"]["by_basket"]:
        return "took both together"
    return {"rating": "rated both", "quantity": "bought both"}.get(
        contents.facts["values"], "took both"
    )


def _name(contents: Contents, item: int) -> str:
    return (contents.titles and contents.titles[item]) or contents.items.texts[item]


def _shown(people: int) -> int | None:
    return int(people) if people >= 2 else None
