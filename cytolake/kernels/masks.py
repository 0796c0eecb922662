"""From the mask that a comparison of vectors gives to a list of lanes, without a branch."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from cytolake.kernels.lowering import FEATURES, I32, I64, WIDTH, address, call, intrinsic, repeat

_STEP = 16 if "avx512f" in FEATURES else 8
_LANES = ir.VectorType(I32, _STEP)
# For each byte, the positions of its set bits and then of the others.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint8)


def _set_bits(context: Any, builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """A vector that starts with the positions of the set bits among `_STEP`."""
    if "avx512f" in FEATURES:
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), _STEP))
        operands = _LANES(list(range(_STEP))), flags, _LANES(ir.Undefined)
        return call(builder, "llvm.experimental.vector.compress.v16i32", _LANES, *operands)
    table = context.insert_const_bytes(builder.module, _SET_BITS.tobytes())
    rows = builder.bitcast(table, ir.VectorType(ir.IntType(8), _STEP).as_pointer())
    return builder.zext(builder.load(builder.gep(rows, [builder.zext(bits, I64)]), align=1), _LANES)


@intrinsic
def append_lanes(_: Any, array: Any, length: Any, offset: Any, mask: Any) -> Any:
    """Write `offset` plus each lane of `mask` from `array[length]` on; return the new length.

    The array holds 32-bit integers, and up to `WIDTH` entries from `length` on are overwritten.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        array, length, offset, mask = values
        for first in range(0, WIDTH, _STEP):
            bits = builder.trunc(builder.lshr(mask, I64(first)), ir.IntType(_STEP))
            start = repeat(builder, builder.add(offset, I32(first)), _STEP)
            end = address(context, builder, signature.args, (array, length), _LANES)
            builder.store(builder.add(start, _set_bits(context, builder, bits)), end, align=1)
            length = builder.add(length, builder.zext(builder.ctpop(bits), I64))
        return length

    return types.int64(array, types.int64, types.int32, mask), generate
