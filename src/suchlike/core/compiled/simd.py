"""Raw pointers and fixed-width vectors for kernels. `intrinsics.py` defines each operation.

Numba vectorises simple loops, but cannot keep sums in registers, shuffle lanes or prefetch.
These are LLVM's own vectors, which it maps to AVX2, AVX-512 or NEON as the machine allows.
Vectors take + - * / & | ^ << >> and comparisons; a number beside a vector fills every lane.
Integers compare as unsigned.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from suchlike.core.compiled.kernel import Deferred, inlined

Pointer = Any  # `pointer[i]` reads and writes with no check and no wrap-around
Lanes = Any  # a vector, inside a kernel

if TYPE_CHECKING:
    from suchlike.core.compiled.intrinsics import *  # noqa: F403
else:  # The intrinsics import Numba, so each name is a stand-in until a kernel is compiled.

    def __getattr__(name: str) -> Deferred:
        if name.startswith("_"):
            raise AttributeError(name)
        globals()[name] = Deferred(name, lambda compiler: getattr(compiler.intrinsics, name))
        return globals()[name]

    filled = __getattr__("filled")


@inlined
def zeros() -> Lanes:
    """A vector of eight float32 zeros."""
    return filled(0, np.float32, 8)
