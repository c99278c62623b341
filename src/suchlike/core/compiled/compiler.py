"""Compiles a kernel with Numba, to machine code that runs without it.

This package is the only one that uses Numba's private API, and the reason for its version cap.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from suchlike.core.compiled import intrinsics as intrinsics
from suchlike.core.compiled.arguments import layout
from suchlike.core.compiled.entry import emit_entry
from suchlike.core.compiled.machine_code import MachineCode
from suchlike.core.compiled.pipelines import EntryLibrary, InnerCompiler, KernelCompiler

# Without the runtime there are no reference counts, which cost an atomic operation per array
# per call, or 10 to 20 % of a search. The NumPy error model divides by zero as IEEE 754 does.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_OPTIONS |= {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}


def inner(function: Callable[..., Any], forceinline: bool = False) -> Any:
    options = {"pipeline_class": InnerCompiler, "forceinline": forceinline, **_OPTIONS}
    dispatcher = numba.njit(**options)(function)
    # Numba would compile it again for each constant that it is given, such as a count's first 0.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template(
        [*map(types.unliteral, kinds)], named
    )
    return dispatcher


def type_of_function(function: object) -> Any:
    cpu_target.typing_context.refresh()  # It learns of new intrinsics only now.
    return cpu_target.typing_context.resolve_value_type(function)


@global_compiler_lock  # type: ignore[untyped-decorator]
def compile_kernel(function: Callable[..., Any], arguments: tuple[Any, ...]) -> MachineCode:
    dispatcher = numba.njit(pipeline_class=KernelCompiler, **_OPTIONS)(function)
    with _without_collection():
        dispatcher.compile(kinds := tuple(map(_type_of, arguments)))
    compiled = dispatcher.overloads[kinds]
    if compiled.library.has_dynamic_globals:
        raise TypeError(f"{function.__name__} holds an address, which only this process can use.")
    name = f"entry.{compiled.fndesc.mangled_name}"
    entry = EntryLibrary(compiled.target_context.codegen(), name)
    entry.enable_object_caching()
    emit_entry(module := entry.create_ir_module(name), name, compiled, kinds)
    entry.add_ir_module(module)
    entry.finalize()
    libraries = compiled.library, entry
    imports = {
        symbol.name
        for module in (library._final_module for library in libraries)
        for symbol in (*module.functions, *module.global_variables)
        if symbol.is_declaration and not symbol.name.startswith("llvm.")
    }
    objects = [library._get_compiled_object() for library in libraries]
    return MachineCode(objects, name, sorted(imports - {compiled.fndesc.mangled_name}))


@global_compiler_lock  # type: ignore[untyped-decorator]
def provide_symbols() -> None:
    """Make Numba's own C functions known to LLVM."""
    cpu_target.target_context.refresh()


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes many objects, and looking for garbage among them is a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _type_of(value: object) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([*map(_type_of, value)], type(value))
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), value.ndim, layout(value), readonly=True)
    return types.int64 if type(value) is int else numba.typeof(value)
