"""Vectors whose every lane packs a small point: two int16 or four int8 coordinates."""

from typing import Any

from llvmlite import ir
from numba import types

from cytolake.kernels.lowering import (
    FEATURES,
    I32,
    WIDTH,
    Vector,
    builtin,
    call,
    intrinsic,
    lanewise,
    pick,
)

HAS_BYTES = {"avx512bw", "avx512vnni"} <= FEATURES
"""Whether the CPU multiplies int8 twice as fast as int16. If not, int8 does not compile."""
BYTE_BIAS = 128
"""The instruction for int8 takes one side unsigned, so `add_dot` adds this to that side."""

_WORDS = ir.VectorType(I32, WIDTH)


def _by_register(builder: ir.IRBuilder, name: str, lanes: int, *vectors: ir.Value) -> ir.Value:
    """Apply an x86 instruction that gives `lanes` int32 to each register of the vectors."""
    count, parts = WIDTH // lanes, []
    for register in range(count):
        sizes = [vector.type.count // count for vector in vectors]
        operands = [
            pick(builder, range(register * size, (register + 1) * size), vector)
            for vector, size in zip(vectors, sizes, strict=True)
        ]
        parts.append(call(builder, name, ir.VectorType(I32, lanes), *operands))
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [pick(builder, both, *parts[k : k + 2]) for k in range(0, len(parts), 2)]
    return parts[0]


def _add_pairs(builder: ir.IRBuilder, sums: ir.Value, x: ir.Value, y: ir.Value) -> ir.Value:
    if "avx512bw" in FEATURES:
        return builder.add(sums, _by_register(builder, "llvm.x86.avx512.pmaddw.d.512", 16, x, y))
    if "avx2" in FEATURES:
        return builder.add(sums, _by_register(builder, "llvm.x86.avx2.pmadd.wd", 8, x, y))
    wide = ir.VectorType(I32, 2 * WIDTH)
    products = builder.mul(builder.sext(x, wide), builder.sext(y, wide))
    evens, odds = (pick(builder, range(first, 2 * WIDTH, 2), products) for first in (0, 1))
    return builder.add(sums, builder.add(evens, odds))


def _add_fours(builder: ir.IRBuilder, sums: ir.Value, unsigned: ir.Value, y: ir.Value) -> ir.Value:
    words = builder.bitcast(unsigned, _WORDS), builder.bitcast(y, _WORDS)
    return _by_register(builder, "llvm.x86.avx512.vpdpbusd.512", 16, sums, *words)


@intrinsic
def add_dot(_: Any, sums: Any, x: Any, y: Any) -> Any:
    """Add to each int32 lane the dot product of `x` and `y`, or for int8 of `x + BYTE_BIAS`."""

    def emit(builder: ir.IRBuilder, sums: ir.Value, left: ir.Value, right: ir.Value) -> ir.Value:
        if x.dtype == types.int16:
            return _add_pairs(builder, sums, left, right)
        return _add_fours(builder, sums, builder.xor(left, left.type(-BYTE_BIAS)), right)

    return Vector(types.int32)(sums, x, y), lanewise(emit)


@intrinsic
def add_gap(_: Any, sums: Any, x: Any, low: Any, high: Any) -> Any:
    """Add the squared distance from `x` to a box. For int8 a coordinate's gap stops at 127."""

    def emit(builder: ir.IRBuilder, sums: ir.Value, *operands: ir.Value) -> ir.Value:
        point, low, high = operands
        if x.dtype == types.int16:
            inside = builtin("smin")(builder, builtin("smax")(builder, point, low), high)
            gap = builder.sub(point, inside)
            return _add_pairs(builder, sums, gap, gap)
        below = builtin("ssub.sat")(builder, builtin("smax")(builder, point, low), point)
        gap = builtin("smax")(builder, below, builtin("ssub.sat")(builder, point, high))
        return _add_fours(builder, sums, gap, gap)

    return Vector(types.int32)(sums, x, low, high), lanewise(emit)
