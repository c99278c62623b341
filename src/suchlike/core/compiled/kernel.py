"""Decorators that compile a function with Numba, once per machine.

Kernels allocate nothing and check no bounds: their Python callers do both. They take arrays,
numbers, None and tuples of those, and see each array as read-only: they write through `simd.at`.

Importing Numba takes longer than most queries, so only compiling does it. What it makes is plain
machine code, which later processes load by themselves.
"""

import functools
import inspect
import re
import threading
import zlib
from collections.abc import Callable
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from suchlike import progress
from suchlike.core.compiled.arguments import signature
from suchlike.core.nonblocking import may_block

if TYPE_CHECKING:
    from suchlike.core.compiled.machine_code import Entry

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(rb"^from suchlike\.(core\.compiled|engine)\b", re.MULTILINE)
_loading = threading.Lock()
before_compiling: ContextVar[Callable[[], None]] = ContextVar("before", default=lambda: None)


class Deferred:
    """Stands for a function of Numba's, which is made when a kernel that calls it is compiled."""

    def __init__(self, name: str, make: Callable[[Any], object]) -> None:
        self._name, self._make = name, make

    def __repr__(self) -> str:
        return self._name

    def __call__(self, *_: Any) -> NoReturn:
        raise TypeError(f"Only compiled code can call {self}.")

    @functools.cached_property
    def _numba_type_(self) -> Any:  # Numba asks each value that it does not know for this.
        self._function = self._make(_compiler())  # Its type holds it only weakly.
        return _compiler().type_of_function(self._function)


def inner(function: Function) -> Function:
    """A compiled function that only kernels call."""
    return cast(Function, Deferred(_name(function), lambda compiler: compiler.inner(function)))


def inlined(function: Function) -> Function:
    """An inner function that is always inlined, since a call costs as much as a short row."""
    make = lambda compiler: compiler.inner(function, forceinline=True)  # noqa: E731
    return cast(Function, Deferred(_name(function), make))


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL and is cached on disk."""
    digest = _digest(Path(inspect.getfile(function)).parent)
    entries: list[Entry] = []  # one for each set of types that it has been given

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        tried = len(entries)
        for entry in entries:
            if (result := entry(*arguments)) is not NotImplemented:
                return result
        may_block()
        with _loading:
            if len(entries) == tried:  # or another thread may have loaded this very one
                entries.append(_load(function, digest, arguments))
        return call(*arguments)

    return cast(Function, call)


def aligned_zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that no vector straddles two."""
    return aligned(np.zeros, size, dtype)


def aligned(allocate: Callable[..., NDArray[Any]], size: int, dtype: DTypeLike) -> NDArray[Any]:
    """An array from `np.zeros` or `np.empty` that begins on a cache line."""
    length = size * np.dtype(dtype).itemsize
    memory = allocate(length + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:length].view(dtype)


def _load(function: Callable[..., Any], digest: str, arguments: tuple[Any, ...]) -> "Entry":
    from suchlike.core.compiled.machine_code import Cache

    cache = Cache(function, f"{_name(function)} {digest} {signature(arguments)}")
    if (code := cache.read()) is None:
        before_compiling.get()()
        if progress.is_watched():
            _announce(cache.is_writable())
        cache.write(code := _compiler().compile_kernel(function, arguments))
    elif code.lacks_symbols():
        _compiler().provide_symbols()
    return code.load(function.__name__, arguments)


def _compiler() -> Any:
    return import_module("suchlike.core.compiled.compiler")


@functools.cache
def _announce(is_kept: bool) -> None:
    progress.note(
        "Compiling the engine for this machine. This happens once."
        if is_kept
        else "Compiling the engine. To keep the result, set NUMBA_CACHE_DIR to a folder."
    )


def _name(function: Callable[..., Any]) -> str:
    """What tells a function from the others of its package, and from others of one factory."""
    code, cells = function.__code__, function.__closure__ or ()
    captured = [cell.cell_contents for cell in cells]
    return f"{function.__module__}.{code.co_qualname}:{code.co_firstlineno}{captured}"


@functools.cache
def _digest(package: Path) -> str:
    """A checksum of the sources of a package, and of those that its compiled code imports."""
    compiled = (text for text in _sources(package) if b"@kernel" in text or b"@inner" in text)
    imported = {
        name.decode().replace(".", "/") for text in compiled for name in _IMPORT.findall(text)
    }
    packages = sorted({package, *(Path(__file__).parents[2] / name for name in imported)})
    return f"{zlib.crc32(b''.join(text for each in packages for text in _sources(each))):08x}"


@functools.cache
def _sources(package: Path) -> list[bytes]:
    return [source.read_bytes() for source in sorted(package.glob("*.py"))]
