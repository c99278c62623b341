"""Finds writes past an array's ends, which kernels do not check.

Each array that the package allocates gets guard bytes, which are read when it is freed. A test asks
for the fixture `guarded`. To guard the whole suite, run `pytest -o usefixtures=guarded`.
"""

import gc
import sys
import weakref

import numpy as np
import pytest

_SIZE, _BYTE = 256, 0xA5
_ALLOCATORS = "empty", "zeros", "ones", "full", "empty_like", "zeros_like", "arange"


@pytest.fixture
def guarded(monkeypatch):
    overrun, full = set(), np.full

    def check(memory, line):
        if (memory[:_SIZE] != _BYTE).any() or (memory[-_SIZE:] != _BYTE).any():
            overrun.add(line)

    def with_guards(allocate):
        def guarding(*arguments, **keywords):
            array, caller = allocate(*arguments, **keywords), sys._getframe(1)
            module = caller.f_globals.get("__name__", "")
            is_plain = array.dtype.kind in "biuf" and array.flags.c_contiguous
            if not (module.startswith("suchlike.") and is_plain and array.ndim):
                return array
            memory = full(array.nbytes + 2 * _SIZE, _BYTE, np.uint8)
            inside = np.frombuffer(memory.data, array.dtype, array.size, _SIZE)
            inside[:] = array.ravel()
            weakref.finalize(inside, check, memory, f"{module}:{caller.f_lineno}")
            return inside.reshape(array.shape)

        return guarding

    for name in _ALLOCATORS:
        monkeypatch.setattr(np, name, with_guards(getattr(np, name)))
    yield
    gc.collect(1)
    assert not overrun, "Something wrote past the arrays that these lines allocate."
