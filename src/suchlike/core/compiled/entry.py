"""Emits the C function through which Python calls a kernel.

It checks and unpacks the arguments by itself, where Numba's would call into Numba. It reads an
array's fields as NumPy's own C macros do, so their places are fixed in NumPy 2's binary interface.
"""

import itertools
import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from suchlike.core.compiled.machine_code import CONSTANTS

_BYTE, _INT, _SIZE = ir.IntType(8), ir.IntType(32), cgutils.intp_t
_OBJECT = _BYTE.as_pointer()
_HEAD = ir.ArrayType(_BYTE, object.__basicsize__)
_SIZES = _SIZE.as_pointer()
# PyArrayObject_fields and PyArray_Descr, as far as they are read.
_ARRAY = {"head": _HEAD, "data": _OBJECT, "ndim": _INT, "shape": _SIZES, "strides": _SIZES}
_ARRAY |= {"base": _OBJECT, "dtype": _OBJECT, "flags": _INT}
_DTYPE = {"head": _HEAD, "type": _OBJECT, "kind": _BYTE, "char": _BYTE, "byteorder": _BYTE}
_DTYPE |= {"unused": _BYTE, "number": _INT, "flags": ir.IntType(64), "itemsize": _SIZE}
_LAYOUTS = {"C": (1, 1), "F": (3, 2), "A": (3, 0)}  # which flags count, and what they must be
_SWAPPED = ">" if sys.byteorder == "little" else "<"


def emit_entry(module: Any, name: str, compiled: Any, arguments: Any) -> None:
    """Define `name(self, arguments)`, which runs a kernel that Numba has `compiled`."""
    context, kernel = compiled.target_context, compiled.fndesc
    function = ir.Function(module, ir.FunctionType(_OBJECT, [_OBJECT, _OBJECT]), name)
    builder = ir.IRBuilder(function.append_basic_block())
    python, (own, given) = context.get_python_api(builder), function.args
    values = _Unpacker(context, builder, own).parts(given, arguments)

    thread = python.save_thread()
    callee = context.declare_function(module, kernel)
    status, result = context.call_conv.call_function(
        builder, callee, kernel.restype, kernel.argtypes, values
    )
    python.restore_thread(thread)
    with builder.if_then(status.is_error, likely=False):
        error = python.tuple_getitem(own, CONSTANTS.index(RuntimeError))
        python.err_set_string(error, f"The kernel {kernel.qualname} failed.")
        builder.ret(python.get_null_object())
    builder.ret(python.from_native_value(kernel.restype, result))


class _Unpacker:
    """Turns Python objects into Numba's values, or returns NotImplemented for other types."""

    def __init__(self, context: Any, builder: Any, own: Any) -> None:
        self._context, self._ir, self._own = context, builder, own
        self._python = context.get_python_api(builder)
        self._places = itertools.count(len(CONSTANTS))  # in `own`, of each class in turn
        self._refusal = builder.append_basic_block()
        with builder.goto_block(self._refusal):
            answer = self._python.tuple_getitem(own, CONSTANTS.index(NotImplemented))
            self._python.incref(answer)
            builder.ret(answer)

    def parts(self, given: Any, kinds: Any) -> list[Any]:
        self._expect_class(given)
        self._expect(self._python.tuple_size(given), len(kinds))
        return [self._value(self._python.tuple_getitem(given, i), k) for i, k in enumerate(kinds)]

    def _value(self, given: Any, kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return self._context.make_tuple(self._ir, kind, self.parts(given, kind))
        self._expect_class(given)
        if isinstance(kind, types.Array):
            return self._array(given, kind)
        native = self._python.to_native_value(kind, given)
        with self._ir.if_then(native.is_error, likely=False):  # an integer past 64 bits
            self._ir.ret(self._python.get_null_object())
        return native.value

    def _array(self, given: Any, kind: Any) -> Any:
        builder, element = self._ir, self._context.get_data_type(kind.dtype)
        size, (mask, flags) = self._context.get_abi_sizeof(element), _LAYOUTS[kind.layout]
        self._expect(self._field(given, _ARRAY, "ndim"), kind.ndim)
        self._expect(builder.and_(self._field(given, _ARRAY, "flags"), _INT(mask)), flags)
        dtype = self._field(given, _ARRAY, "dtype")
        self._expect(self._field(dtype, _DTYPE, "kind"), ord(kind.dtype.name[0]))
        self._expect(self._field(dtype, _DTYPE, "itemsize"), size)
        self._expect(self._field(dtype, _DTYPE, "byteorder"), ord(_SWAPPED), "!=")
        shape, strides = (
            [builder.load(builder.gep(first, [_SIZE(axis)])) for axis in range(kind.ndim)]
            for first in (
                self._field(given, _ARRAY, "shape"),
                self._field(given, _ARRAY, "strides"),
            )
        )
        data = builder.bitcast(self._field(given, _ARRAY, "data"), element.as_pointer())
        array = self._context.make_array(kind)(self._context, builder)
        populate_array(array, data, shape, strides, size, meminfo=None)
        return array._getvalue()

    def _field(self, address: Any, fields: dict[str, Any], name: str) -> Any:
        struct = self._ir.bitcast(address, ir.LiteralStructType(fields.values()).as_pointer())
        return self._ir.load(cgutils.gep_inbounds(self._ir, struct, 0, [*fields].index(name)))

    def _expect_class(self, given: Any) -> None:
        # An object's class is the last field of its head.
        last = self._ir.gep(given, [_SIZE(object.__basicsize__ - _SIZE.width // 8)])
        found = self._ir.load(self._ir.bitcast(last, _OBJECT.as_pointer()))
        self._expect(found, self._python.tuple_getitem(self._own, next(self._places)))

    def _expect(self, found: Any, wanted: Any, comparison: str = "==") -> None:
        wanted = found.type(wanted) if isinstance(wanted, int) else wanted
        rest = self._ir.append_basic_block()
        self._ir.cbranch(self._ir.icmp_unsigned(comparison, found, wanted), rest, self._refusal)
        self._ir.position_at_end(rest)
