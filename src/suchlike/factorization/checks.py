"""Checks of an estimator's parameters."""

import math
from collections.abc import Sequence

from suchlike.core.errors import InputError, finite, suggestion
from suchlike.data.reading.table import listed


def number(value: object, *, name: str, positive: bool = False, below: float = math.inf) -> float:
    checked = finite(value)
    if not 0 <= checked < below or (positive and checked == 0):
        least = "above 0" if positive else "0 or more"
        most = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{name} must be a number, {least}{most}, not {value!r}.")
    return checked


def one_of(value: object, known: Sequence[str], *, name: str) -> str:
    if not isinstance(value, str) or value not in known:
        raise InputError(
            f"{name} must be one of {listed(known)}, not {value!r}.{suggestion(str(value), known)}"
        )
    return value
