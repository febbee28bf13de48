"""The few low-level operations that Numba lacks. LLVM chooses the instructions for each processor."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

# Callers don't pass an intrinsic's first parameter, which is Numba's typing context.
intrinsic: Callable[[Any], Callable[..., Any]] = _intrinsic

# How many numbers `find_least_key` compares at once.
WINDOW = 16
# How many bytes `find_between` looks at.
SCAN = 32


def _compute_address(context: Any, builder: Any, signature: Any, arguments: Any, items: int) -> Any:
    """The address of `array[index]`. If bounds checks are on, `items` must fit there."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if items and context.enable_boundscheck:
        for reached in (index, builder.add(index, index.type(items - 1))):
            cgutils.do_boundscheck(context, builder, reached, array.nitems)
    return builder.gep(array.data, [index])


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _broadcast(builder: Any, vector: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    int32 = ir.IntType(32)
    first = builder.insert_element(vector(None), builder.trunc(value, vector.element), int32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(int32, vector.count)(None))


@intrinsic
def load_uint64(_: Any, data: Any, index: Any) -> Any:
    """The eight bytes from `data[index]` on as a uint64, the first in its lowest bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _compute_address(context, builder, signature, arguments, 8)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, index), generate


@intrinsic
def copy_16_bytes(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy from `source[start]` on to `target[place]` on. Returns how many items that is."""
    items = 128 // source.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.VectorType(ir.IntType(8), 16).as_pointer()
        read = _compute_address(context, builder, signature, arguments, items)
        write = _compute_address(context, builder, types.void(target, place), arguments[2:], items)
        block = builder.load(builder.bitcast(read, pointer), align=1)
        builder.store(block, builder.bitcast(write, pointer), align=1)
        return ir.IntType(64)(items)

    return types.int64(source, start, target, place), generate


@intrinsic
def add_8(_: Any, source: Any, start: Any, amount: Any, target: Any, place: Any) -> Any:
    """`target[place : place + 8] = source[start : start + 8] + amount`, in 32 bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(32), 8)
        read = _compute_address(context, builder, signature, arguments, 8)
        write = _compute_address(context, builder, types.void(target, place), arguments[3:], 8)
        values = builder.load(builder.bitcast(read, vector.as_pointer()), align=4)
        sums = builder.add(values, _broadcast(builder, vector, arguments[2]))
        builder.store(sums, builder.bitcast(write, vector.as_pointer()), align=4)

    return types.void(source, start, types.int64, target, place), generate


@intrinsic
def find_least_key(_: Any, values: Any, start: Any, count: Any) -> Any:
    """The least `values[start + i] + i` for `i` below both `count` and `WINDOW`, without a branch."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        vector = ir.VectorType(int32, WINDOW)
        address = _compute_address(context, builder, signature, arguments, WINDOW)
        lanes = vector(list(range(WINDOW)))
        sums = builder.add(builder.load(builder.bitcast(address, vector.as_pointer()), align=4), lanes)
        inside = builder.icmp_signed("<", lanes, _broadcast(builder, vector, arguments[2]))
        kept = builder.select(inside, sums, vector([2**31 - 1] * WINDOW))
        return _call(builder, f"llvm.vector.reduce.umin.v{WINDOW}i32", int32, kept)

    return types.uint32(values, start, types.int64), generate


@intrinsic
def find_between(_: Any, data: Any, index: Any, least: Any, most: Any) -> Any:
    """How far from `data[index]` the first byte from `least` to `most` is, or `SCAN` if it is no nearer.

    The range may wrap around from 255 to 0.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), SCAN)
        address = _compute_address(context, builder, signature, arguments, SCAN)
        low, high = (_broadcast(builder, vector, bound) for bound in arguments[2:])
        above = builder.sub(builder.load(builder.bitcast(address, vector.as_pointer()), align=1), low)
        inside = builder.bitcast(builder.icmp_unsigned("<=", above, builder.sub(high, low)), ir.IntType(SCAN))
        return builder.zext(builder.cttz(inside, ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(data, index, types.int64, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the processor's cache. It is only a hint, so any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(
            _compute_address(context, builder, signature, arguments, 0), cgutils.voidptr_t
        )
        for_reading, keep_close, is_data = map(ir.IntType(32), (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, is_data)

    return types.void(array, index), generate
