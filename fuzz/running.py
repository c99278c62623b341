"""Starts a fuzzer, and spoils JSON for it."""

import copy
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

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


def with_odd_part(value: Any, odd: list[Any], source: atheris.FuzzedDataProvider) -> Any:
    """A copy of a JSON value, with one of `odd` in place of some part of it."""
    if not isinstance(value, (dict, list)) or not value or not source.ConsumeIntInRange(0, 9):
        return source.PickValueInList(odd)
    value = copy.copy(value)
    key = source.PickValueInList([*(value if isinstance(value, dict) else range(len(value)))])
    value[key] = with_odd_part(value[key], odd, source)
    return value
