"""Lays the results of a fit out as the sections of a model. See docs/model-format.md."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.core.storage import Archive, pack_texts
from suchlike.data.dataset import Dataset, pack_labels
from suchlike.data.interactions import NEVER, Interactions
from suchlike.measures import InteractionMatrix, KNNConfig
from suchlike.model.model import Model
from suchlike.model.options import FitOptions
from suchlike.model.serialize_dataset import pack_catalog, pack_events
from suchlike.model.stored_rows import pack_rows
from suchlike.training.tuning.choice import TuningResult

Section = tuple[dict[str, Any], dict[str, NDArray[Any]]]  # facts and arrays


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that a fit is told beside the data."""

    request: FitOptions
    layout: dict[str, Any] = field(default_factory=dict)  # overrides of guesses about the files
    rules: dict[str, Any] = field(default_factory=dict)
    shelves_only: bool = False
    removed: dict[str, list[str]] = field(default_factory=dict)  # digests of users' and items' ids

    @classmethod
    def recorded(cls, facts: dict[str, Any]) -> "Settings":
        plain = {name: facts[name] for name in ("layout", "rules", "shelves_only", "removed")}
        return cls(request=FitOptions(**facts["request"]), **plain)


@dataclass(kw_only=True, eq=False)
class Results:
    """Neighbours, best first. Several are often the very same object, which is stored once."""

    shelves: CSR
    baskets: CSR
    recommendations: CSR  # of items, or of users
    sections: dict[str, Section] = field(default_factory=dict)  # of what was learned, by name
    verdicts: dict[str, dict[str, Any]] = field(default_factory=dict)  # how each did on validation


@dataclass(frozen=True, kw_only=True)
class Outline:
    """All that a model with no histories says of its log."""

    events: int
    users: int
    popularity: Integers
    last_sold: NDArray[np.int64] | None
    has_baskets: bool


def assemble(
    inputs: Dataset,
    matrices: Interactions,
    settings: Settings,
    choice: TuningResult,
    results: Results,
) -> Model:
    events = inputs.events
    outline = Outline(
        events=len(events),
        users=len(events.users),
        popularity=matrices.popularity(),
        last_sold=matrices.last_sold(),
        has_baskets=matrices.has_baskets,
    )
    facts, arrays = public_sections(inputs, outline, settings, choice, results)
    if len(events) and not settings.shelves_only:
        arrays |= pack_rows("histories", matrices.histories) | pack_events(events)
        if results.recommendations is not results.baskets:
            arrays |= pack_rows("recommendations", results.recommendations)
        if (similarity := choice.recommendations.similarity).normalize:
            everyone = InteractionMatrix(matrices.histories, are_users=True)
            arrays["weights"] = similarity.values_of(everyone).values_or_ones()
    learned = {} if settings.shelves_only else results.sections
    for name, (own_facts, own_arrays) in learned.items():
        facts[name] = own_facts
        arrays |= {f"{name}.{part}": array for part, array in own_arrays.items()}
    return Model(Archive(facts, {**arrays}))


def public_sections(
    inputs: Dataset, outline: Outline, settings: Settings, choice: TuningResult, results: Results
) -> Section:
    """The whole of a --shelves-only model. Of the events, it reads only the items and titles."""
    events, items = inputs.events, inputs.items
    without_events = (0, len(items) - len(events.items))
    arrays = pack_texts("items", items["item"])
    if items["title"].count():
        arrays |= pack_texts("titles", items["title"])
    arrays["popularity"] = np.pad(outline.popularity, without_events)
    if outline.last_sold is not None:
        arrays["last_sold"] = np.pad(outline.last_sold, without_events, constant_values=NEVER)
    arrays |= pack_rows("shelves", results.shelves)
    if results.baskets is not results.shelves:
        arrays |= pack_rows("baskets", results.baskets)
    if inputs.catalog is not None:
        arrays |= pack_catalog(inputs.catalog)
    if inputs.labels is not None:
        arrays |= pack_labels(inputs.labels)

    facts: dict[str, Any] = asdict(settings) | {
        "counts": {
            "events": outline.events,
            "users": outline.users,
            "items": len(items),
            "items_with_events": len(events.items),
            "items_with_shelves": int(np.count_nonzero(results.shelves.sizes())),
            "items_in_catalog": len(inputs.catalog or ()),
            "labels": len(inputs.labels or ()),
        },
        "values": events.kind,
        "k": settings.request.k,
        "shelves": _record(KNNConfig(choice.shelves), by_basket=outline.has_baskets),
        "recommendations": _record(choice.recommendations, by_basket=not outline.users),
        "baskets": _record(choice.baskets, by_basket=not outline.users),
        "similar_users": _record(KNNConfig(choice.similar_users, by="users"), by_basket=False),
        "leaderboards": choice.leaderboards,
        "verdicts": results.verdicts,
    }
    _describe_what_was_learned(facts, settings.request, results)
    return facts, arrays


def _record(recipe: KNNConfig, *, by_basket: bool) -> dict[str, Any]:
    return asdict(recipe) | {
        "description": f"{recipe}, by basket" if by_basket else str(recipe),
        "by_basket": by_basket,
        "uses_values": not recipe.similarity.counts_presence,
    }


def _describe_what_was_learned(
    facts: dict[str, Any], request: FitOptions, results: Results
) -> None:
    shelves, recommendations = facts["shelves"], facts["recommendations"]
    if request.column is not None:
        shelves["description"] = f"{request.measure} on {request.column}"
    if "blend" in results.sections:
        signals = [*results.verdicts["blend"]["shares"]]
        more = f" and {len(signals) - 4} more" * (len(signals) > 4)
        shelves["description"] = f"a blend of {', '.join(signals[:4])}{more}"
    if not facts["counts"]["events"]:
        recommendations["description"] = "the shelves of the items in a basket"
        facts["similar_users"]["description"] = "none"
    if "stage" in results.sections:
        recommendations["description"] = "a learned second stage"
