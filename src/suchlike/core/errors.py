"""The one error that bad input raises, and the checks that many callers share."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """A fault that the user can fix. The message names the cause and the fix."""


class UnknownId(InputError):
    """A query names an item or a user that the model does not have."""


class NoEvents(InputError):
    """A log has its columns, but no rows."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean …?' with the nearest of the known names, or nothing if none is near."""
    by_folded = {other.casefold(): other for other in known}
    nearest = difflib.get_close_matches(name[:200].casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def finite(value: object) -> float:
    """The value if it is a finite number, or else NaN, which lies in no range."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return math.nan
    try:
        return float(value) if math.isfinite(value) else math.nan
    except OverflowError:
        return math.nan


def whole_number(value: object, *, name: str, least: int = 1) -> int:
    # `int` comes first because the abstract check is slow enough to show in a shelf look-up.
    if not isinstance(value, (int, Integral)) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
