"""The period in which some rules hold."""

import math
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, NamedTuple, Self

from suchlike.core.errors import InputError
from suchlike.core.options import invalid

_DAY = 86_400


class Period(NamedTuple):
    """Each end is an ISO date, which counts in full, or a time. With no zone, either is in UTC."""

    start: str | None
    end: str | None

    @classmethod
    def of(cls, start: Any, end: Any) -> Self:
        period = cls(_iso("from", start), _iso("until", end))
        if period == (None, None):
            raise InputError("Scheduled rules need a date in `from`, in `until`, or in both.")
        if period.is_over(period._begins):
            raise InputError(f"Rules from {period.start} until {period.end} would never hold.")
        return period

    def as_table(self) -> dict[str, str]:
        return {name: end for name, end in zip(("from", "until"), self, strict=True) if end}

    def holds(self, now: float) -> bool:
        """`now` is in seconds since 1970."""
        return self._begins <= now and not self.is_over(now)

    def is_over(self, now: float) -> bool:
        return self.end is not None and now >= _seconds(self.end) + _DAY * ("T" not in self.end)

    @property
    def _begins(self) -> float:
        return -math.inf if self.start is None else _seconds(self.start)


def _iso(name: str, value: Any) -> str | None:
    if value is None:
        return None
    for kind in date, datetime:
        with suppress(ValueError):
            return kind.fromisoformat(str(value)).isoformat()
    raise invalid(name, "a date like 2026-11-27, or a time like 2026-11-27T09:00:00+01:00", value)


def _seconds(iso: str) -> float:
    moment = datetime.fromisoformat(iso)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
