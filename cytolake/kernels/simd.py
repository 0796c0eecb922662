"""Explicit vectors for numba kernels, because LLVM will not register-block a loop by itself.

A vector holds `WIDTH` lanes of int32, float32 or float64 and spans several registers, so that
each operation feeds several pipelines. Vectors take `+ - *`, `min` and `max` lane by lane, with
a scalar standing for all lanes, and `<` gives a mask with one bit a lane. Nothing here depends on
alignment or lets a sum be reordered, so results are the same bit for bit on one type of CPU.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from cytolake.kernels.lowering import (
    I32,
    I64,
    WIDTH,
    Emitter,
    Vector,
    address,
    builtin,
    call,
    intrinsic,
    lanewise,
    pick,
    repeat,
)

_CACHE_LINE = 64


def zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array that starts on a cache line, so that no load of a register straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def _by_kind(on_integers: Emitter, on_floats: Emitter) -> Emitter:
    def emit(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
        return (on_integers if x.type.element == I32 else on_floats)(builder, x, y)

    return emit


def _less(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    compare = builder.icmp_signed if x.type.element == I32 else builder.fcmp_ordered
    return builder.zext(builder.bitcast(compare("<", x, y), ir.IntType(WIDTH)), I64)


def _extend(function: Any, emit: Emitter, result: Any = None) -> None:
    """Let a Python operator take vectors."""

    def typer(x: Any, y: Any) -> Any:
        vectors = {kind for kind in (x, y) if isinstance(kind, Vector)}
        return (result or vectors.pop()) if len(vectors) == 1 else None

    type_callable(function)(lambda context: typer)
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(lanewise(emit))


_add = _by_kind(ir.IRBuilder.add, ir.IRBuilder.fadd)
_min = _by_kind(builtin("smin"), lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_max = _by_kind(builtin("smax"), lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_fused = builtin("fmuladd")
_extend(operator.add, _add)
_extend(operator.iadd, _add)
_extend(operator.sub, _by_kind(ir.IRBuilder.sub, ir.IRBuilder.fsub))
_extend(operator.mul, _by_kind(ir.IRBuilder.mul, ir.IRBuilder.fmul))
_extend(operator.lt, _less, types.int64)
_extend(min, _min)
_extend(max, _max)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]` in a C-ordered array."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        vector = context.get_value_type(signature.return_type)
        return builder.load(address(context, builder, signature.args, values, vector), align=1)

    return (Vector(array.dtype)(array, index), generate) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        pointer = address(context, builder, signature.args, values, values[2].type)
        builder.store(values[2], pointer, align=1)

    fits = array.layout == "C" and vector.dtype == array.dtype
    return (types.none(array, index, vector), generate) if fits else None


@intrinsic
def broadcast(_: Any, array: Any, index: Any) -> Any:
    """A vector whose every lane is the one at `array[index]`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        bits = ir.IntType(max(array.dtype.bitwidth, 32))
        lane = builder.load(address(context, builder, signature.args, values, bits))
        return builder.bitcast(repeat(builder, lane), context.get_value_type(signature.return_type))

    return Vector(array.dtype)(array, index), generate


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """A vector with `scalar` in every lane."""
    return Vector(scalar)(scalar), lanewise(lambda builder, vector: vector)


@intrinsic
def cast(_: Any, x: Any, dtype: Any) -> Any:
    """float32 lanes as `dtype`, which is float32 or float64."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.fpext(values[0], context.get_value_type(signature.return_type))

    return Vector(dtype.dtype)(x, dtype), generate


@intrinsic
def multiply_add(_: Any, x: Any, y: Any, z: Any) -> Any:
    """`x * y + z`, in one step where the CPU can."""
    return x(x, y, z), lanewise(_fused)


@intrinsic
def add_square(_: Any, x: Any, y: Any) -> Any:
    """`x + y * y`, in one step where the CPU can."""
    return x(x, y), lanewise(lambda builder, x, y: _fused(builder, y, y, x))


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return x(x), lanewise(builtin("sqrt"))


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """The float32 exponential of lanes below 88. It is 0 below -60, and so never denormal."""
    singles, words = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(I32, WIDTH)

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        x = builder.fptrunc(x, singles)
        power = builder.fmul(x, singles(1 / math.log(2)))
        # Adding this constant rounds to an integer, and leaves it, biased, in the lowest bits.
        rounder = singles(1.5 * 2.0**23 + 127)
        rounded = builder.fadd(power, rounder)
        rest = builder.fsub(power, builder.fsub(rounded, rounder))
        *terms, series = (singles(math.log(2) ** k / math.factorial(k)) for k in range(7))
        for term in reversed(terms):
            series = _fused(builder, series, rest, term)
        scale = builder.bitcast(builder.shl(builder.bitcast(rounded, words), words(23)), singles)
        large_enough = builder.fcmp_ordered(">", x, singles(-60.0))
        return builder.select(large_enough, builder.fmul(series, scale), singles(0.0))

    return Vector(types.float32)(x), lanewise(emit)


@intrinsic
def keep_rolled(_: Any) -> Any:
    """Stop LLVM from unrolling the enclosing loop, which for a full tile only spills registers."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        call(builder, "llvm.sideeffect", ir.VoidType()).attributes.add("convergent")

    return types.none(), generate


def _across(combine: Emitter) -> Any:
    """A function that folds a vector's lanes into a scalar, or four vectors into four scalars."""

    def fold(builder: ir.IRBuilder, vectors: list[ir.Value]) -> list[ir.Value]:
        # Halve the lanes of each, and once they fit a register let two vectors share it.
        count, lanes = len(vectors), WIDTH
        while lanes > 1:
            join = 2 if len(vectors) > 1 and lanes <= WIDTH // 4 else 1
            elements, lanes = range(join * vectors[0].type.count), lanes // 2
            halves = [[e for e in elements if e // lanes % 2 == side] for side in (0, 1)]
            vectors = [
                combine(builder, *(pick(builder, half, *vectors[k : k + join]) for half in halves))
                for k in range(0, len(vectors), join)
            ]
        return [builder.extract_element(vectors[0], I32(k)) for k in range(count)]

    def one(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return fold(builder, list(values))[0]

    def four(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        scalars = fold(builder, cgutils.unpack_tuple(builder, values[0]))
        return context.make_tuple(builder, signature.return_type, scalars)

    def across(_: Any, x: Any) -> Any:
        if isinstance(x, Vector):
            return x.dtype(x), one
        return types.UniTuple(x.dtype.dtype, 4)(x), four

    return intrinsic(across)


total, lowest, highest = _across(_add), _across(_min), _across(_max)
