"""Emits the C function through which Python calls a kernel.

It checks and unpacks the arguments by itself, where Numba's would call into Numba. It reads an
array's fields as NumPy's own C macros do, so their places are fixed in NumPy 2's binary interface.
"""

import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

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


class _Checker:
    """Emits checks of Python objects. The first that fails leaves for the block `refusal`."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.ir, self.refusal = context, builder, builder.append_basic_block()

    def expect(self, found: Any, wanted: Any, comparison: str = "==") -> None:
        wanted = found.type(wanted) if isinstance(wanted, int) else wanted
        rest = self.ir.append_basic_block()
        self.ir.cbranch(self.ir.icmp_unsigned(comparison, found, wanted), rest, self.refusal)
        self.ir.position_at_end(rest)

    def expect_class(self, given: Any, wanted: Any) -> None:
        # An object's class is the last field of its head.
        last = self.ir.gep(given, [_SIZE(object.__basicsize__ - _SIZE.width // 8)])
        self.expect(self.ir.load(self.ir.bitcast(last, _OBJECT.as_pointer())), wanted)

    def fields(self, address: Any, fields: dict[str, Any]) -> Callable[[str], Any]:
        struct = self.ir.load(
            self.ir.bitcast(address, ir.LiteralStructType(fields.values()).as_pointer())
        )
        return lambda name: self.ir.extract_value(struct, [*fields].index(name))


class _Unpacker(_Checker):
    """Turns Python objects into Numba's values, or returns NotImplemented for other types."""

    def __init__(self, context: Any, builder: Any, own: Any) -> None:
        super().__init__(context, builder)
        self._own, self._python = own, context.get_python_api(builder)
        self._places = itertools.count(len(CONSTANTS))  # in `own`, of each class in turn
        self._reader = functools.cache(functools.partial(_array_reader, context, builder.module))
        with builder.goto_block(self.refusal):
            answer = self._python.tuple_getitem(own, CONSTANTS.index(NotImplemented))
            self._python.incref(answer)
            builder.ret(answer)

    def parts(self, given: Any, kinds: Any) -> list[Any]:
        self.expect_class(given, self._next_class())
        self.expect(self._python.tuple_size(given), len(kinds))
        return [self._value(self._python.tuple_getitem(given, i), k) for i, k in enumerate(kinds)]

    def _value(self, given: Any, kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return self.context.make_tuple(self.ir, kind, self.parts(given, kind))
        if isinstance(kind, types.Array):
            array = self.ir.call(self._reader(kind), [given, self._next_class()])
            itemsize = self.context.data_model_manager[kind].get(self.ir, array, "itemsize")
            self.expect(itemsize, 0, "!=")
            return array
        self.expect_class(given, self._next_class())
        native = self._python.to_native_value(kind, given)
        with self.ir.if_then(native.is_error, likely=False):  # an integer past 64 bits
            self.ir.ret(self._python.get_null_object())
        return native.value

    def _next_class(self) -> Any:
        return self._python.tuple_getitem(self._own, next(self._places))


def _array_reader(context: Any, module: Any, kind: Any) -> Any:
    """A function of an object and its expected class. It gives Numba's array, or else zeros.

    A kernel may take dozens of arrays of one type, and checks written out for each compile slowly.
    """
    model = context.data_model_manager[kind]
    array, element = model.get_value_type()(None), context.get_data_type(kind.dtype)
    signature = ir.FunctionType(array.type, [_OBJECT, _OBJECT])
    function = ir.Function(module, signature, module.get_unique_name("read_array"))
    function.linkage = "internal"
    check = _Checker(context, builder := ir.IRBuilder(function.append_basic_block()))
    with builder.goto_block(check.refusal):
        builder.ret(array)

    size, (mask, flags) = context.get_abi_sizeof(element), _LAYOUTS[kind.layout]
    check.expect_class(*function.args)
    given = check.fields(function.args[0], _ARRAY)
    check.expect(given("ndim"), kind.ndim)
    check.expect(builder.and_(given("flags"), _INT(mask)), flags)
    dtype = check.fields(given("dtype"), _DTYPE)
    check.expect(dtype("kind"), ord(kind.dtype.name[0]))
    check.expect(dtype("itemsize"), size)
    check.expect(dtype("byteorder"), ord(_SWAPPED), "!=")

    axes = ir.ArrayType(_SIZE, kind.ndim).as_pointer()
    parts = {
        name: builder.load(builder.bitcast(given(name), axes)) for name in ("shape", "strides")
    }
    count = functools.reduce(builder.mul, cgutils.unpack_tuple(builder, parts["shape"]), _SIZE(1))
    data = builder.bitcast(given("data"), element.as_pointer())
    for name, part in (parts | {"nitems": count, "itemsize": _SIZE(size), "data": data}).items():
        array = model.set(builder, array, part, name)
    builder.ret(array)
    return function
