"""How the kernels are compiled and cached, and the few machine operations that Numba lacks."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic
from numpy.typing import NDArray

from tokbench.progress import log

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels work in arrays that NumPy made, so they need no runtime and count no references.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# How many numbers `lowest` compares at once.
WINDOW = 16


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL, and is kept on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder can be written, not even the user's cache: compile each time.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel, compiled into its callers."""
    options = _OPTIONS | {"nopython": True, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, _Part(function, targetoptions=options))


class _Part(CPUDispatcher):  # type: ignore[misc]
    """Takes narrow and constant integers as int64. Otherwise it would be compiled anew for each mixture."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        plain = map(types.unliteral, arguments)
        wide = [
            types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind for kind in plain
        ]
        return super().get_call_template(wide, keywords)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache misses a change in an inlined function of another file, and fails on a full disk."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return (*super()._index_key(signature, codegen), _source_hash(), numba.config.BOUNDSCHECK)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base method first imports all that Numba can compile, SciPy too, which loading doesn't need.
        compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce_compiling()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


@cache
def _source_hash() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def _announce_compiling() -> None:
    log.info(
        "Compiling the BPE engine for this machine. That takes some seconds, and is kept for later runs."
    )


def _address(context: Any, builder: Any, signature: Any, arguments: Any, items: int) -> Any:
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


@intrinsic
def word_at(_: Any, data: Any, index: Any) -> Any:
    """The eight bytes from `data[index]` on as a uint64, the first in its lowest bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, 8)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, index), generate


@intrinsic
def copy_16_bytes(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy from `source[start]` on to `target[place]` on. Copying too much is quicker than counting."""
    items = 128 // source.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.VectorType(ir.IntType(8), 16).as_pointer()
        read = _address(context, builder, signature, arguments, items)
        write = _address(context, builder, types.void(target, place), arguments[2:], items)
        block = builder.load(builder.bitcast(read, pointer), align=1)
        builder.store(block, builder.bitcast(write, pointer), align=1)

    return types.void(source, start, target, place), generate


@intrinsic
def lowest(_: Any, values: Any, start: Any, count: Any) -> Any:
    """The least `values[start + i] + i` for `i` below both `count` and `WINDOW`, without a branch."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        vector = ir.VectorType(int32, WINDOW)
        address = _address(context, builder, signature, arguments, WINDOW)
        lanes = vector(list(range(WINDOW)))
        sums = builder.add(builder.load(builder.bitcast(address, vector.as_pointer()), align=4), lanes)
        first = builder.insert_element(vector(None), builder.trunc(arguments[2], int32), int32(0))
        inside = builder.icmp_signed("<", lanes, builder.shuffle_vector(first, first, vector(None)))
        kept = builder.select(inside, sums, vector([2**31 - 1] * WINDOW))
        return _call(builder, f"llvm.vector.reduce.umin.v{WINDOW}i32", int32, kept)

    return types.uint32(values, start, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the processor's cache. It is only a hint, so any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments, 0), cgutils.voidptr_t)
        for_reading, keep_close, is_data = map(ir.IntType(32), (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, is_data)

    return types.void(array, index), generate


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """How many of a uint64's lowest bits are zero: 64 if all are."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), generate
