"""These SIMD intrinsics work on 64 bytes at once, for kernels that scan text with bit masks.

Numba has no vector types of its own. LLVM lowers these to whatever instructions the processor has. None of them checks
bounds, so leave `BLOCK` bytes of room after an array's end.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

BLOCK = 64
_BYTES, _WORD = ir.VectorType(ir.IntType(8), BLOCK), ir.IntType(64)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, to: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), to.as_pointer())


def _filled(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(_BYTES(None), byte, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))


@intrinsic
def bytes_between(_: Any, values: Any, at: Any, low: Any, high: Any) -> Any:
    """Test 64 bytes against a range: bit i of the uint64 result says whether `low <= values[at + i] <= high`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, start, least, most = arguments
        block = builder.load(_pointer(context, builder, values, array, start, _BYTES), align=1)
        above = builder.sub(block, _filled(builder, least))
        return builder.bitcast(builder.icmp_unsigned("<=", above, _filled(builder, builder.sub(most, least))), _WORD)

    return types.uint64(values, types.int64, types.uint8, types.uint8), emit


@intrinsic
def copy_block(_: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    """Copy 64 bytes from position `at` of `source` to position `to` of `target`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        block = builder.load(_pointer(context, builder, source, arguments[0], arguments[1], _BYTES), align=1)
        builder.store(block, _pointer(context, builder, target, arguments[2], arguments[3], _BYTES), align=1)
        return context.get_dummy_value()

    return types.void(source, types.int64, target, types.int64), emit


@intrinsic
def word_at(_: Any, values: Any, at: Any) -> Any:
    """Load the eight bytes at `at` as one little-endian uint64."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, values, arguments[0], arguments[1], _WORD), align=1)

    return types.uint64(values, types.int64), emit


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """Return the position of the lowest set bit, or 64 if none is set."""
    return types.int64(types.uint64), lambda _, builder, __, arguments: builder.cttz(arguments[0], ir.IntType(1)(0))


@intrinsic
def highest_bit(_: Any, mask: Any) -> Any:
    """Return the position of the highest set bit, or -1 if none is set."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.sub(_WORD(63), builder.ctlz(arguments[0], ir.IntType(1)(0)))

    return types.int64(types.uint64), emit


@intrinsic
def set_bits(_: Any, mask: Any) -> Any:
    """Count the set bits."""
    return types.int64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])
