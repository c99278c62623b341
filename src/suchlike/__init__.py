"""Similar items, similar users and recommendations from your own event log."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from suchlike.errors import InputError
    from suchlike.fitting import fit
    from suchlike.measures import neighbors
    from suchlike.model import Match, Model, load

__all__ = ["InputError", "Match", "Model", "fit", "load", "neighbors"]

# Each name is imported on first use, so that reading a shelf loads neither Numba nor polars.
_HOMES = {
    "InputError": "errors",
    "Match": "model",
    "Model": "model",
    "fit": "fitting",
    "load": "model",
    "neighbors": "measures",
}

if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
