"""What a kernel's machine code assumes about its arguments, told without Numba."""

from collections.abc import Iterator
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray


def signature(value: object) -> str:
    """A text that is the same for two arguments if one piece of machine code serves both."""
    name = f"{type(value).__module__}.{type(value).__qualname__}"
    if isinstance(value, tuple):
        return f"{name}{getattr(value, '_fields', '')}({', '.join(map(signature, value))})"
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf" or not value.dtype.isnative:
            raise TypeError(f"A kernel cannot take an array of {value.dtype}.")
        return f"{name}[{value.dtype.name} {value.ndim}{layout(value)}]"
    if not isinstance(value, int | float | np.integer | np.floating | np.bool_ | NoneType):
        raise TypeError(f"A kernel cannot take a {name}.")
    return name


def layout(array: NDArray[Any]) -> str:
    """In Numba's letters: C order, Fortran order, or any strides."""
    return "C" if array.flags.c_contiguous else "F" if array.flags.f_contiguous else "A"


def classes(value: object) -> Iterator[type]:
    """The class of an argument, and then those of its parts."""
    yield type(value)
    for part in value if isinstance(value, tuple) else ():
        yield from classes(part)
