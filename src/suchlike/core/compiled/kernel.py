"""Decorators that compile a function with Numba, once per machine.

Kernels allocate nothing and check no bounds: their Python callers do both.

This is the only module that uses Numba's private API, and the reason for its version cap. The
public `cache=True` adds 0.3 s to a process's first query, and the reference counts that `_nrt`
turns off add 10 to 20 % to a search.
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
    """An inner function that is always inlined, since a call costs as much as a short row."""
    compile_inline = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Function, compile_inline(function))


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
        arguments = tuple(map(read_only, arguments))
        if compiled.overloads:
            return compiled(*arguments)
        with event.install_listener("numba:compile", _CompileNotice(message)):
            return compiled(*arguments)

    vars(call)["compiled"] = compiled
    return cast(Function, call)


def bound(function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
    """Bind a kernel to its arguments, to convert them only once. Their contents may change.

    The kernel is called once here, so that it is compiled.
    """
    function(*arguments)
    compiled, arguments = vars(function)["compiled"], read_only(arguments)
    return functools.partial(compiled, *arguments)


def aligned_zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that no vector straddles two."""
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros(length + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:length].view(dtype)


def read_only(argument: Result) -> Result:
    """Make every array read-only, as a model's are, or Numba would compile each kernel twice.

    Kernels write through `simd.at`. A call is quicker with arguments that are read-only already.
    """
    if isinstance(argument, np.ndarray):
        if argument.flags.writeable:
            (view := argument.view()).setflags(write=False)
            return view
    elif isinstance(argument, tuple):
        return tuple.__new__(type(argument), map(read_only, argument))
    return argument


@functools.cache
def _digest(package: Path) -> str:
    """A checksum of the sources of a package, and of those that its compiled code imports."""
    compiled = (text for text in _sources(package) if b"@kernel" in text or b"@inner" in text)
    imported = {
        name.decode().replace(".", "/") for text in compiled for name in _IMPORT.findall(text)
    }
    packages = sorted({package, *(Path(__file__).parents[2] / name for name in imported)})
    return f"{zlib.crc32(b''.join(text for each in packages for text in _sources(each))):08x}"


def _sources(package: Path) -> list[bytes]:
    return [source.read_bytes() for source in sorted(package.glob("*.py"))]


class _CacheLocations(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Numba's cache locations, less the folder named ~ that it makes for a user with no home."""

    _has_home = "XDG_CACHE_HOME" in os.environ or os.path.expanduser("~") != "~"  # noqa: PTH111
    _locator_classes = (
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        *[caching.UserWideCacheLocator] * _has_home,
    )


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Loads machine code without first setting up the compiler, which imports half of SciPy.

    That also skips starting Numba's runtime, so it is safe only with `_nrt` off.
    """

    _impl_class = _CacheLocations

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # With the disk full, it is compiled again next time.
            super().save_overload(signature, compiled)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):  # Likewise if the cache cannot be read.
            return self._load_overload(signature, context)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    is_shown = False

    def __init__(self, message: str) -> None:
        self.message = message

    def on_start(self, _: object) -> None:
        if not _CompileNotice.is_shown and progress.is_watched():
            _CompileNotice.is_shown = True
            progress.note(self.message)

    def on_end(self, _: object) -> None:
        pass
