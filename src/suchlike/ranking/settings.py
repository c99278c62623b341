"""One check for each parameter, whichever learner has it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.errors import InputError, finite, whole_number

Monotone = bool | Sequence[bool]

_MINIMUMS = {"seed": 0, "leaves": 2, "bins": 2}
_MINIMUMS |= dict.fromkeys(("trees", "min_leaf", "iterations", "patience"), 1)
_MAXIMUMS = {"leaves": 4096, "bins": 65_535}


def check_settings(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if name in _MINIMUMS:
            whole_number(value, name=name, least=_MINIMUMS[name])
        elif name in {"rate", "C", "tolerance", "l2", "signal_share"}:
            if not (finite(value) > 0 or (finite(value) == 0 and name == "l2")):
                bound = "0 or more" if name == "l2" else "above 0"
                raise InputError(f"{name} must be a number {bound}, not {value!r}.")
        elif name in {"standardize", "average"} and value not in (True, False):
            raise InputError(f"{name} must be true or false, not {value!r}.")
    for name, most in _MAXIMUMS.items():
        if settings.get(name, 0) > most:
            raise InputError(f"{name} must be at most {most:,}, not {settings[name]:,}.")


def rising_signals(monotone: Monotone, signals: int) -> NDArray[np.bool_]:
    """Which signals may only raise the score as they grow."""
    flags = np.asarray(monotone)
    if flags.shape not in {(), (signals,)} or not np.isin(flags, (0, 1)).all():
        raise InputError(
            f"monotone must be true, false, or one of those for each of the {signals} signals, "
            f"not {monotone!r}."
        )
    return np.broadcast_to(flags.astype(bool), signals)
