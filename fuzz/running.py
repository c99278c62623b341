"""Starts a fuzzer."""

import inspect
import sys
from collections.abc import Callable
from types import ModuleType

import atheris


def fuzz(attempt: Callable[[bytes], None], *watched: ModuleType) -> None:
    """Steer by the coverage of these modules alone: Numba cannot compile instrumented code."""
    for module in watched:
        classes = inspect.getmembers(module, inspect.isclass)
        for holder in module, *(kind for _, kind in classes):
            for function in (getattr(each, "__func__", each) for each in vars(holder).values()):
                if inspect.isfunction(function) and function.__module__ == module.__name__:
                    atheris.instrument_func(function)
    atheris.Setup(sys.argv, atheris.instrument_func(attempt))
    atheris.Fuzz()
