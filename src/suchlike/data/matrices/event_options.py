"""The settings that turn an event log into matrices."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class EventOptions:
    weights: Mapping[str, float] | None = None  # by event type
    half_life: float | None = None  # days
    visit_gap: float | None = None  # minutes of silence that end a visit
    max_history: int | None = None
    # Events with a named measure keep their low ratings and, but for `max_history`, their sizes.
    values_as_given: bool = False
    # Whether refunds, dislikes, low ratings, stray dates and crowds of crawlers are looked for.
    clean: bool = True

    @property
    def weighs_events(self) -> bool:
        return self.weights is not None or self.half_life is not None

    @property
    def drops_low_ratings(self) -> bool:
        return self.clean and not self.values_as_given

    @property
    def guards_sizes(self) -> bool:
        return self.max_history is not None or not self.values_as_given
