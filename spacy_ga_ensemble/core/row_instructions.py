"""`rows.add_rows` in LLVM's terms.

numba's own loops use vector instructions only from 32 floats up, which is longer than
a row of tags, and cannot read float16.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

# A row is covered by blocks of (registers, floats in each), the largest first.
_BLOCKS = ((8, 8), (4, 8), (2, 8), (1, 8), (1, 1))


def _signature(
    target: Any, to: Any, source: Any, rows: Any, scales: Any, count: Any
) -> Any:
    matrices = [types.Array(each, 2, "C") for each in (types.float32, types.uint16)]
    if (
        target != matrices[0]
        or source.copy(readonly=False) not in matrices
        or rows != types.int32[::1]
        or scales not in (types.none, types.float32[::1])
    ):
        return None
    return types.void(target, types.intp, source, rows, scales, types.intp)


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def array(position: int) -> Any:
        kind = signature.args[position]
        return context.make_array(kind)(context, builder, arguments[position])

    def item(position: int, i: Any) -> Any:
        return builder.load(builder.gep(array(position).data, [i]))

    def vectors(position: int, row: Any, first: Any, block: tuple[int, int]) -> Any:
        data, (registers, lanes) = array(position).data, block
        start = builder.gep(data, [builder.add(builder.mul(row, width), first)])
        kind = ir.VectorType(data.type.pointee, lanes)
        start = builder.bitcast(start, kind.as_pointer())
        return [
            builder.bitcast(builder.gep(start, [width.type(i)]), kind.as_pointer())
            for i in range(registers)
        ]

    width = builder.extract_value(array(0).shape, 1)
    done = width.type(0)
    for block in _BLOCKS:
        step = width.type(block[0] * block[1])
        stop = builder.and_(width, builder.neg(step))
        with cgutils.for_range_slice(builder, done, stop, step) as (first, _):
            written = vectors(0, arguments[1], first, block)
            # The sums stay in registers until every row is added.
            sums = [
                cgutils.alloca_once_value(builder, builder.load(each, align=4))
                for each in written
            ]
            with cgutils.for_range(builder, arguments[5]) as loop:
                row = builder.sext(item(3, loop.index), width.type)
                for total, read in zip(
                    sums, vectors(2, row, first, block), strict=True
                ):
                    added = builder.load(read, align=2)
                    if signature.args[2].dtype == types.uint16:
                        added = _widened(context, builder, added)
                    if signature.args[4] != types.none:
                        scale = _repeated(builder, item(4, loop.index), added.type)
                        added = builder.fmul(added, scale)
                    builder.store(builder.fadd(builder.load(total), added), total)
            for total, into in zip(sums, written, strict=True):
                builder.store(builder.load(total), into, align=4)
        done = stop
    return context.get_dummy_value()


def _repeated(builder: Any, value: Any, kind: Any) -> Any:
    vector = ir.Constant(kind, None)
    for lane in range(kind.count):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


def _widened(context: Any, builder: Any, bits: Any) -> Any:
    """A vector of finite float16 as float32."""
    halves, floats, ints = (
        ir.VectorType(kind, bits.type.count)
        for kind in (ir.HalfType(), ir.FloatType(), ir.IntType(32))
    )
    triple, _, features = context.codegen().magic_tuple()
    if "+f16c" in features or triple.startswith(("aarch64", "arm64")):
        return builder.fpext(builder.bitcast(bits, halves), floats)
    # With no instruction for it, LLVM would call a function that numba does not link.
    moved = builder.shl(builder.sext(bits, ints), ir.Constant(ints, 13))
    unbiased = builder.and_(moved, ir.Constant(ints, 0x8FFFFFFF))
    return builder.fmul(
        builder.bitcast(unbiased, floats), ir.Constant(floats, 2.0**112)
    )


# By the name of the loop that they stand for.
INSTRUCTIONS = {"add_rows": (_signature, _emit)}
