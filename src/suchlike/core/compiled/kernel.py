"""Decorators that compile a function with Numba, once per machine.

Kernels allocate nothing and check no bounds: their Python callers do both.
"""

import functools
import inspect
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event
from numpy.typing import DTypeLike, NDArray

from suchlike import progress

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Without the runtime there are no reference counts, which cost an atomic operation per array
# per call. The NumPy error model divides by zero as IEEE 754 does.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(rb"^from suchlike\.(core\.compiled|engine)\b", re.MULTILINE)


def inner(function: Function) -> Function:
    """A compiled function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """An inner function that is never a call, which would cost as much as a short row does."""
    compiled = inner(function)
    cast(Any, compiled).targetoptions["forceinline"] = True
    return compiled


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL and is cached on disk."""
    # Numba watches only the function's own file, but names the cache after the function. With
    # a digest in that name, a change to anything that it calls gives a new cache.
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)).parent)
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
        message = "Compiling the engine for this machine. This happens once."
    except RuntimeError:
        message = "Compiling the engine. To keep the result, set NUMBA_CACHE_DIR to a folder."

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        arguments = tuple(map(_read_only, arguments))
        if compiled.overloads:
            return compiled(*arguments)
        with event.install_listener("numba:compile", _Announcer(message)):
            return compiled(*arguments)

    vars(call)["compiled"] = compiled
    return cast(Function, call)


def bound(function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
    """A kernel with its arguments, which are looked at only now. Their contents may change.

    It is called once, so that it is compiled.
    """
    function(*arguments)
    compiled, arguments = vars(function)["compiled"], _read_only(arguments)
    return functools.partial(compiled, *arguments)


def aligned_zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that no vector straddles two."""
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros(length + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:length].view(dtype)


def _read_only(argument: Any) -> Any:
    """Numba compiles apart for read-only arrays, such as a model's, so make them all so.

    Kernels write through `simd.at`.
    """
    if isinstance(argument, np.ndarray):
        if argument.flags.writeable:
            (argument := argument.view()).setflags(write=False)
    elif isinstance(argument, tuple):
        return tuple.__new__(type(argument), map(_read_only, argument))
    return argument


@functools.cache
def _digest(package: Path) -> str:
    """Of its sources, and those of the packages that its compiled code draws on."""
    compiled = (text for text in _sources(package) if b"@kernel" in text or b"@inner" in text)
    drawn_on = {
        name.decode().replace(".", "/") for text in compiled for name in _IMPORT.findall(text)
    }
    packages = sorted({package, *(Path(__file__).parents[2] / name for name in drawn_on)})
    return f"{zlib.crc32(b''.join(text for each in packages for text in _sources(each))):08x}"


def _sources(package: Path) -> list[bytes]:
    return [source.read_bytes() for source in sorted(package.glob("*.py"))]


class _Places(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """For a user with no home, Numba would make a folder named ~ in the working one."""

    _has_home = "XDG_CACHE_HOME" in os.environ or os.path.expanduser("~") != "~"  # noqa: PTH111
    _locator_classes = (
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        *[caching.UserWideCacheLocator] * _has_home,
    )


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Loads machine code without first setting up the compiler, which imports half of SciPy."""

    _impl_class = _Places

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # With the disk full, it is compiled again next time.
            super().save_overload(signature, compiled)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def __init__(self, message: str) -> None:
        self.message = message

    def on_start(self, _: object) -> None:
        if not _Announcer.announced and progress.is_watched():
            _Announcer.announced = True
            progress.note(self.message)

    def on_end(self, _: object) -> None:
        pass
