"""A kernel's machine code: where it is kept, and how it becomes a function, without Numba."""

import ctypes
import functools
import inspect
import marshal
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
from llvmlite import binding as llvm

from suchlike.core.compiled.arguments import classes

# It gives NotImplemented for arguments of other types than it was compiled for.
Entry = Callable[..., Any]
CONSTANTS = (
    NotImplemented,
    RuntimeError,
)  # an entry's `self` holds these, then the classes to expect

_METH_VARARGS = 1
_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class MachineCode(NamedTuple):
    objects: list[bytes]  # object files
    entry: str  # the symbol of the function that Python calls
    imports: list[str]  # the symbols that the process must have

    def lacks_symbols(self) -> bool:
        """Whether it calls something that neither Python nor the C library has."""
        _engine().close()  # The first one tells LLVM to search the process.
        return not all(map(llvm.address_of_symbol, self.imports))

    def load(self, name: str, arguments: tuple[Any, ...]) -> Entry:
        engine = _engine()  # its own, since two processes may have named their symbols alike
        for each in self.objects:
            engine.add_object_file(llvm.ObjectFileRef.from_data(each))
        engine.finalize_object()
        method = _PyMethodDef(name.encode(), engine.get_function_address(self.entry), _METH_VARARGS)
        engine.detach()  # A daemon thread may run this code while Python exits.
        owned = (*CONSTANTS, *classes(arguments), method)
        entry: Entry = _new_function(ctypes.addressof(method), owned, None)
        return entry


class Cache:
    """One file, in the first of some folders that has it or that can take it."""

    def __init__(self, function: Callable[..., Any], key: str) -> None:
        self._key, source = f"{key} {_machine()}", Path(inspect.getfile(function))
        name = function.__name__.strip("_<>")
        self._name = f"{source.stem}.{name}.{zlib.crc32(self._key.encode()):08x}.kernel"
        given = os.environ.get("NUMBA_CACHE_DIR")
        self._folders = [Path(given)] if given else []
        self._folders.append(source.parent / "__pycache__")
        with suppress(RuntimeError):  # a user with no home
            caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
            self._folders.append(Path(caches, "suchlike"))

    def read(self) -> MachineCode | None:
        for folder in self._folders:
            # zlib's checksum refuses a file that a full disk cut short, or that two wrote at once.
            with suppress(OSError, zlib.error):
                key, *code = marshal.loads(zlib.decompress((folder / self._name).read_bytes()))
                if key == self._key:
                    return MachineCode(*code)
        return None

    def is_writable(self) -> bool:
        return any(map(_is_writable, self._folders))

    def write(self, code: MachineCode) -> None:
        for folder in filter(_is_writable, self._folders):
            with suppress(OSError):
                (folder / self._name).write_bytes(zlib.compress(marshal.dumps((self._key, *code))))
                return


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False


@functools.cache
def _machine() -> str:
    """All else that machine code depends on. Each llvmlite goes with one release of Numba."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")}
    settings.pop("NUMBA_CACHE_DIR", None)
    features = ""
    with suppress(RuntimeError):  # LLVM cannot list them on every system.
        features = llvm.get_host_cpu_features().flatten()
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), features
    python = sys.implementation.cache_tag, object.__basicsize__
    return f"{python} {llvmlite.__version__} {processor} {sorted(settings.items())}"


def _engine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
