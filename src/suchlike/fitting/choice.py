"""Which similarity serves shelves, which recommendations, and which similar users."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from suchlike.measures import Similarity
from suchlike.model.assembly import Choice


def choose(
    *,
    measure: str | None,
    params: Mapping[str, Any],
    binary: bool,
    shrink: float,
    min_overlap: int | None,
) -> Choice:
    """A named measure serves all three, exactly as asked. Otherwise, cosine on presence."""
    asked = Similarity(
        measure="cosine" if measure is None else measure,
        params=dict(params),
        binary=bool(binary) or measure is None,
        shrink=shrink,
        min_overlap=0 if min_overlap is None else min_overlap,
    )
    # Anyone may see what is listed with an item, so by default no pair rests on one person.
    public = replace(asked, min_overlap=2) if measure is None and min_overlap is None else asked
    return Choice(shelves=public, recommendations=public, similar_users=asked)
