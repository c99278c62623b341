"""How LLVM does each operation of `simd`. It is imported only when a kernel is compiled."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_I32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"vector({dtype}x{lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


class _Emitter:
    """The LLVM builder, with the types of the call that is being compiled."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.ir, self.types = context, builder, signature.args
        self.result = signature.return_type
        self.llvm_result = context.get_value_type(self.result)

    def spread(self, value: Any, given: Any, vector: Vector) -> Any:
        """The value as a vector: itself if it is one, else a copy in each lane."""
        if isinstance(given, Vector):
            return value
        lane = self.context.cast(self.ir, value, given, vector.dtype)
        blank = ir.Constant(self.context.get_value_type(vector), None)
        return self.shuffle(self.ir.insert_element(blank, lane, _I32(0)), [0] * vector.lanes)

    def shuffle(self, vector: Any, lanes: list[int], other: Any = None) -> Any:
        pattern = ir.Constant(ir.VectorType(_I32, len(lanes)), lanes)
        return self.ir.shuffle_vector(vector, vector if other is None else other, pattern)

    def address(self, pointer: Any, index: Any, vector: Any) -> Any:
        return self.ir.bitcast(self.ir.gep(pointer, [index]), vector.as_pointer())

    def call(self, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        module, name = self.ir.module, f"llvm.{name}"
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self.ir.call(function, arguments, fastmath=flags)


def _emits(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(_Emitter(context, builder, signature), *values)
        return context.get_dummy_value() if result is types.void else value

    return result(*arguments), generate


def _primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    primitive: Callable[..., Any] = intrinsic(prefer_literal=True)(definition)
    return primitive


def _is_float(vector: Vector) -> bool:
    return isinstance(vector.dtype, types.Float)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if _is_float(vector) else 'i'}{vector.dtype.bitwidth}"


@_primitive
def at(_: Any, memory: Any, index: Any) -> Any:
    """at(memory, index): a pointer to that element of a C-ordered array, or past a pointer."""
    is_array = isinstance(memory, types.Array)
    if is_array and memory.layout != "C":
        return None

    def emit(e: _Emitter, start: Any, offset: Any) -> Any:
        if is_array:
            start = e.context.make_array(memory)(e.context, e.ir, start).data
        return e.ir.gep(start, [offset])

    return _emits(types.CPointer(memory.dtype), (memory, types.intp), emit)


@_primitive
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    """reinterpret(value, dtype): the same bits of a pointer, vector or number as another type."""
    result = dtype.instance_type
    if isinstance(value, types.CPointer):
        result = types.CPointer(result)
    elif isinstance(value, Vector):
        result = Vector(result, value.lanes)
    return _emits(result, (value, dtype), lambda e, bits, _: e.ir.bitcast(bits, e.llvm_result))


@_primitive
def same_bits(_: Any, first: Any, second: Any) -> Any:
    """same_bits(first, second): equality of two numbers of one type that tells -0.0 from 0.0."""
    bits = ir.IntType(first.bitwidth)

    def emit(e: _Emitter, x: Any, y: Any) -> Any:
        return e.ir.icmp_unsigned("==", e.ir.bitcast(x, bits), e.ir.bitcast(y, bits))

    return _emits(types.boolean, (first, first), emit)


@_primitive
def prefetch(_: Any, pointer: Any) -> Any:
    """prefetch(pointer): start to bring it into the cache. Any address is safe."""

    def emit(e: _Emitter, address: Any) -> None:
        address = e.ir.bitcast(address, ir.IntType(8).as_pointer())
        e.call("prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return _emits(types.void, (pointer,), emit)


@_primitive
def never_inline(_: Any) -> Any:
    """never_inline(): keep this function apart from its callers, so its loops get the registers."""
    return _emits(types.void, (), lambda e: e.ir.function.attributes.add("noinline"))


@_primitive
def rarely(_: Any, condition: Any) -> Any:
    """rarely(condition): the condition, with a hint to put what it guards out of the way."""
    false = ir.IntType(1)(0)
    return _emits(types.boolean, (condition,), lambda e, x: e.call("expect.i1", x.type, x, false))


@_primitive
def load(_: Any, pointer: Any, index: Any, lanes: Any) -> Any:
    """load(pointer, index, lanes): the vector that starts at pointer[index]."""

    def emit(e: _Emitter, start: Any, offset: Any, _: Any) -> Any:
        return e.ir.load(e.address(start, offset, e.llvm_result), align=1)

    return _emits(Vector(pointer.dtype, lanes.literal_value), (pointer, types.intp, lanes), emit)


@_primitive
def load_before(_: Any, pointer: Any, index: Any, lanes: Any, end: Any) -> Any:
    """load_before(pointer, index, lanes, end): as `load`, with 0 from pointer[end] on."""

    def emit(e: _Emitter, start: Any, offset: Any, _: Any, stop: Any) -> Any:
        left, memory = e.ir.sub(stop, offset), cgutils.alloca_once(e.ir, e.llvm_result)
        source = e.address(start, offset, e.llvm_result)
        is_short, first = e.ir.icmp_signed("<", left, left.type(e.result.lanes)), e.ir.block
        with e.ir.if_then(is_short, likely=False):
            e.ir.store(ir.Constant(e.llvm_result, None), memory)
            cgutils.raw_memcpy(e.ir, memory, source, left, pointer.dtype.bitwidth // 8)
            copied = e.ir.block
        address = e.ir.phi(source.type)
        address.add_incoming(source, first)
        address.add_incoming(memory, copied)
        return e.ir.load(address, align=1)

    vector = Vector(pointer.dtype, lanes.literal_value)
    return _emits(vector, (pointer, types.intp, lanes, types.intp), emit)


@_primitive
def store(_: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """store(pointer, index, vector)"""
    if vector.dtype != pointer.dtype:
        return None

    def emit(e: _Emitter, start: Any, offset: Any, lanes: Any) -> None:
        e.ir.store(lanes, e.address(start, offset, lanes.type), align=1)

    return _emits(types.void, (pointer, types.intp, vector), emit)


@_primitive
def filled(_: Any, number: Any, dtype: Any, lanes: Any) -> Any:
    """filled(number, dtype, lanes): a vector with the number in every lane."""
    vector = Vector(dtype.instance_type, lanes.literal_value)
    return _emits(vector, (number, dtype, lanes), lambda e, x, *_: e.spread(x, number, vector))


@_primitive
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """convert(vector, dtype): between floats, or from booleans or unsigned integers."""
    result = Vector(dtype.instance_type, vector.lanes)

    def emit(e: _Emitter, lanes: Any, _: Any) -> Any:
        if vector == result:
            return lanes
        if not _is_float(vector):
            return (e.ir.uitofp if _is_float(result) else e.ir.zext)(lanes, e.llvm_result)
        wider = result.dtype.bitwidth > vector.dtype.bitwidth
        return (e.ir.fpext if wider else e.ir.fptrunc)(lanes, e.llvm_result)

    return _emits(result, (vector, dtype), emit)


@_primitive
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """where(mask, vector, vector or number), as in NumPy."""

    def emit(e: _Emitter, lanes: Any, first: Any, second: Any) -> Any:
        return e.ir.select(lanes, first, e.spread(second, other, chosen))

    return _emits(chosen, (mask, chosen, other), emit)


@_primitive
def mask_bits(_: Any, mask: Any) -> Any:
    """mask_bits(mask): an integer whose bit i is lane i of a comparison."""

    def emit(e: _Emitter, lanes: Any) -> Any:
        return e.ir.zext(e.ir.bitcast(lanes, ir.IntType(mask.lanes)), e.llvm_result)

    return _emits(types.int64, (mask,), emit)


@_primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """lowest_bit(bits): the position of the lowest bit that is set, or 64."""
    return _emits(types.int64, (types.int64,), lambda e, x: e.ir.cttz(x, ir.IntType(1)(0)))


@_primitive
def bit_count(_: Any, bits: Any) -> Any:
    return _emits(types.int64, (types.int64,), lambda e, x: e.ir.ctpop(x))


@_primitive
def swap_lanes(_: Any, vector: Any, pattern: Any) -> Any:
    """swap_lanes(vector, pattern): lane i becomes lane i ^ pattern."""
    order = [lane ^ pattern.literal_value for lane in range(vector.lanes)]
    return _emits(vector, (vector, pattern), lambda e, lanes, _: e.shuffle(lanes, order))


@_primitive
def shift_lanes(_: Any, vector: Any, by: Any) -> Any:
    """shift_lanes(vector, by): lane i becomes lane i + by, or 0 past the end."""
    order = [lane + by.literal_value for lane in range(vector.lanes)]
    return _emits(vector, (vector, by), lambda e, x, _: e.shuffle(x, order, x.type(None)))


@_primitive
def shifted_copies(_: Any, vector: Any, bits: Any) -> Any:
    """shifted_copies(integers, bits): the vector, the vector >> bits, and so on, end to end."""
    shifts = range(0, vector.dtype.bitwidth, bits.literal_value)

    def emit(e: _Emitter, lanes: Any, _: Any) -> Any:
        copies = e.shuffle(lanes, list(range(vector.lanes)) * len(shifts))
        return e.ir.lshr(copies, copies.type([by for by in shifts for _ in range(vector.lanes)]))

    return _emits(Vector(vector.dtype, vector.lanes * len(shifts)), (vector, bits), emit)


@_primitive
def transpose_tile(_: Any, source: Any, source_row: Any, target: Any, target_row: Any) -> Any:
    """transpose_tile(source, its row length, target, its row length): 8 × 8 elements."""

    def emit(e: _Emitter, start: Any, step: Any, into: Any, into_step: Any) -> None:
        def row(pointer: Any, length: Any, number: int) -> Any:
            vector = e.context.get_value_type(Vector(source.dtype, 8))
            return e.address(pointer, e.ir.mul(length, length.type(number)), vector)

        rows = [e.ir.load(row(start, step, i), align=1) for i in range(8)]
        for bit in 1, 2, 4:  # exchange this bit of the row's number with that of the lane's
            rows = [
                e.shuffle(
                    rows[i & ~bit],
                    [8 * bool(lane & bit) + (lane & ~bit | i & bit) for lane in range(8)],
                    rows[i | bit],
                )
                for i in range(8)
            ]
        for i, lanes in enumerate(rows):
            e.ir.store(lanes, row(into, into_step, i), align=1)

    return _emits(types.void, (source, types.intp, source, types.intp), emit)


@_primitive
def order_pairs(_: Any, vector: Any, pattern: Any) -> Any:
    """order_pairs(vector, pattern): of lanes i and i ^ pattern, the lower gets the larger."""
    firsts = [lane for lane in range(vector.lanes) if lane < lane ^ pattern.literal_value]
    seconds = [lane ^ pattern.literal_value for lane in firsts]
    suffix = _suffix(Vector(vector.dtype, len(firsts)))

    def emit(e: _Emitter, lanes: Any, _: Any) -> Any:
        pairs = e.shuffle(lanes, firsts), e.shuffle(lanes, seconds)
        # Told that there is no NaN, LLVM keeps these as one instruction each.
        high, low = (
            e.call(f"{name}.{suffix}", pairs[0].type, *pairs, flags=("nnan", "nsz"))
            for name in ("maxnum", "minnum")
        )
        return e.shuffle(high, [(firsts + seconds).index(i) for i in range(vector.lanes)], low)

    return _emits(vector, (vector, pattern), emit)


def _add_up_lanes(e: _Emitter, lanes: Any) -> Any:
    """Sum the lanes pairwise, so that the rounding is the same on every processor."""
    count = gap = lanes.type.count
    while gap := gap // 2:
        lanes = e.ir.fadd(lanes, e.shuffle(lanes, [lane ^ gap for lane in range(count)]))
    return lanes


@_primitive
def total_in_each_lane(_: Any, vector: Any) -> Any:
    return _emits(vector, (vector,), _add_up_lanes)


@_primitive
def total(_: Any, vector: Any) -> Any:
    """total(vector): the sum of its floats."""
    return _emits(
        vector.dtype, (vector,), lambda e, x: e.ir.extract_element(_add_up_lanes(e, x), _I32(0))
    )


def _extreme(comparison: str) -> Callable[..., Any]:
    def extreme(_: Any, left: Any, right: Any) -> Any:
        def emit(e: _Emitter, x: Any, y: Any) -> Any:
            y = e.spread(y, right, left)
            return e.ir.select(e.ir.fcmp_ordered(comparison, x, y), x, y)

        return _emits(left, (left, right), emit)

    return _primitive(extreme)


def _across_lanes(name: str, *flags: str) -> Callable[..., Any]:
    def reduce(_: Any, vector: Any) -> Any:
        function = f"vector.reduce.{name}.{_suffix(vector)}"
        emit = lambda e, x: e.call(function, e.llvm_result, x, flags=flags)  # noqa: E731
        return _emits(vector.dtype, (vector,), emit)

    return _primitive(reduce)


@_primitive
def multiply_add(_: Any, vector: Any, factor: Any, addend: Any) -> Any:
    """multiply_add(vector, factor, addend): one instruction, rounded once, where there is one."""

    def emit(e: _Emitter, x: Any, y: Any, z: Any) -> Any:
        name = f"fmuladd.{_suffix(vector)}"
        return e.call(name, e.llvm_result, x, e.spread(y, factor, vector), z)

    return _emits(vector, (vector, factor, addend), emit)


def _in_each_lane(name: str) -> Callable[..., Any]:
    def apply(_: Any, vector: Any) -> Any:
        function = f"{name}.{_suffix(vector)}"
        return _emits(vector, (vector,), lambda e, x: e.call(function, e.llvm_result, x))

    return _primitive(apply)


# One instruction each; where either lane is NaN they give the second argument.
larger, smaller = _extreme(">"), _extreme("<")
largest, smallest = _across_lanes("fmax", "nnan"), _across_lanes("fmin", "nnan")  # with no NaN
integer_total = _across_lanes("add")
absolute, sqrt, rounded = _in_each_lane("fabs"), _in_each_lane("sqrt"), _in_each_lane("rint")


def _define(function: Any, emit: Callable[..., Any], *, compares: bool = False) -> None:
    """Let a Python operator take a vector, and a vector or number, on either side."""

    def typer(left: Any, right: Any) -> Vector | None:
        vectors = {side for side in (left, right) if isinstance(side, Vector)}
        if len(vectors) != 1:
            return None
        vector = vectors.pop()
        return Vector(types.boolean, vector.lanes) if compares else vector

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        e = _Emitter(context, builder, signature)
        vector = next(side for side in e.types if isinstance(side, Vector))
        left, right = (e.spread(x, given, vector) for x, given in zip(values, e.types, strict=True))
        return emit(builder, _is_float(vector), left, right)

    type_callable(function)(lambda _: typer)
    for sides in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *sides)(generate)


def _arithmetic(on_integers: str, on_floats: str) -> Callable[..., Any]:
    def emit(builder: Any, floats: bool, left: Any, right: Any) -> Any:
        if floats:
            return getattr(builder, on_floats)(left, right)
        return getattr(builder, on_integers)(left, right)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, floats: bool, left: Any, right: Any) -> Any:
        return (builder.fcmp_ordered if floats else builder.icmp_unsigned)(symbol, left, right)

    return emit


for _function, _instructions in {
    operator.add: ("add", "fadd"),
    operator.sub: ("sub", "fsub"),
    operator.mul: ("mul", "fmul"),
    operator.truediv: ("", "fdiv"),
    operator.and_: ("and_", ""),
    operator.or_: ("or_", ""),
    operator.xor: ("xor", ""),
    operator.lshift: ("shl", ""),
    operator.rshift: ("lshr", ""),
}.items():
    _define(_function, _arithmetic(*_instructions))
for _function, _symbol in {
    operator.lt: "<",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
}.items():
    _define(_function, _comparison(_symbol), compares=True)
