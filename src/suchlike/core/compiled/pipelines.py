"""Numba's compiler, made to optimise each kernel once and as a whole.

Left alone, Numba optimises an inner function and makes machine code of it, both by itself and
in each function above it, which is a third of the time that compiling takes.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler
from numba.core.typed_passes import NopythonRewrites


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel's LLVM code, with a private copy of each function that it calls."""

    def _optimize_functions(self, _: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        # LLVM drops the unused arguments of private functions, and a tuple of arrays has dozens.
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class EntryLibrary(_KernelLibrary):
    """The code that unpacks a kernel's arguments, which is too little work to optimise."""

    def _optimize_final_module(self) -> None:
        pass


class _InnerLibrary(EntryLibrary):
    """An inner function's LLVM code, which becomes machine code only as part of a kernel."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    library_class = _KernelLibrary

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        # That pass only fuses expressions of whole arrays, which kernels cannot allocate.
        pipeline.passes = [each for each in pipeline.passes if each[0] is not NopythonRewrites]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)


class InnerCompiler(KernelCompiler):
    library_class = _InnerLibrary
