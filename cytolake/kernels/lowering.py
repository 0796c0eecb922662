"""How vectors reach LLVM: their numba type, and the helpers that `simd` and `packed` emit with."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

Emitter = Callable[..., ir.Value]
I32, I64 = ir.IntType(32), ir.IntType(64)

_ASKED = vars(config)["CPU_FEATURES"]
_TARGET = get_host_cpu_features() if _ASKED is None else _ASKED
FEATURES = {feature[1:] for feature in _TARGET.split(",") if feature.startswith("+")}
"""What numba compiles for, and keys its cache by."""
WIDTH = 64 if "avx512bw" in FEATURES else 16
"""Lanes in a vector. Four vectors of int32 fill half the registers of AVX-512, AVX2 or NEON."""


class Vector(types.Type):
    """`WIDTH` lanes held in registers. A lane of int16 or int8 packs 32 bits' worth of them."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH * _per_lane(vector.dtype)))


def _per_lane(dtype: Any) -> int:
    return max(32 // dtype.bitwidth, 1)


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """numba's decorator. Callers omit the first argument, which numba's own types do not say."""
    return extending.intrinsic(typer)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def builtin(name: str) -> Emitter:
    """Emits one of LLVM's own functions on vectors."""

    def emit(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
        kind = values[0].type
        overload = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        return call(builder, overload, kind, *values)

    return emit


def pick(builder: ir.IRBuilder, elements: Sequence[int], *vectors: ir.Value) -> ir.Value:
    """The given elements of one vector, or of two laid end to end."""
    chosen = ir.Constant(ir.VectorType(I32, len(elements)), list(elements))
    return builder.shuffle_vector(vectors[0], vectors[-1], chosen)


def repeat(builder: ir.IRBuilder, scalar: ir.Value, count: int = WIDTH) -> ir.Value:
    blank = ir.VectorType(scalar.type, count)(ir.Undefined)
    return pick(builder, [0] * count, builder.insert_element(blank, scalar, I32(0)))


def lanewise(emit: Emitter) -> Emitter:
    """numba's code generator for `emit`. A scalar operand is cast and repeated in every lane."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        vector = next(k for k in (*signature.args, signature.return_type) if isinstance(k, Vector))
        operands = [
            value
            if isinstance(kind, Vector)
            else repeat(builder, context.cast(builder, value, kind, vector.dtype))
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return generate


def address(context: Any, builder: ir.IRBuilder, kinds: Any, values: Any, to: ir.Type) -> ir.Value:
    """A pointer to `array[index]`, the first two of `values`. Bounds are the caller's business.

    The last index counts lanes, which for int16 and int8 are several elements.
    """
    array = context.make_array(kinds[0])(context, builder, values[0])
    if hasattr(kinds[1], "types"):  # a tuple of indexes
        parts = list(zip(cgutils.unpack_tuple(builder, values[1]), kinds[1].types, strict=True))
    else:
        parts = [(values[1], kinds[1])]
    index = [context.cast(builder, *part, types.intp) for part in parts]
    index[-1] = builder.mul(index[-1], I64(_per_lane(kinds[0].dtype)))
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
    return builder.bitcast(pointer, to.as_pointer())
