"""Lazy imports, for packages whose public names would load Numba, polars or scikit-learn.

They also keep threads apart. If a package imports its own modules, two threads that come to it by
different modules can each wait for the other, and Python ends that with an error.
"""

from collections.abc import Callable, Mapping
from importlib import import_module


def lazy_exports(
    package: str, names_by_module: Mapping[str, list[str]]
) -> tuple[list[str], Callable[[str], object]]:
    """A package's `__all__`, and a `__getattr__` that imports each name on first use."""
    module_of = {name: module for module, names in names_by_module.items() for name in names}

    def load(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_of[name]}"), name)

    return sorted(module_of), load
