"""The innermost step of every tagger: adding one short row of floats to another."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LANES = 8


def _add_row(
    typing_context: Any, target: Any, to: Any, source: Any, row: Any, scale: Any
) -> Any:
    """In compiled code, `target[to] += scale * source[row]`.

    Both are C-ordered float32 matrices of one width. Numba's own loops use vector
    instructions only from 32 floats up, and a row of tags is shorter.
    """
    for matrix in (target, source):
        if (matrix.dtype, matrix.ndim, matrix.layout) != (types.float32, 2, "C"):
            return None
    return types.void(target, types.intp, source, types.intp, types.float32), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    target, source = (
        context.make_array(signature.args[i])(context, builder, arguments[i])
        for i in (0, 2)
    )
    width = builder.extract_value(target.shape, 1)
    written = builder.gep(target.data, [builder.mul(arguments[1], width)])
    read = builder.gep(source.data, [builder.mul(arguments[3], width)])
    whole = builder.and_(width, width.type(-_LANES))
    for lanes, start, stop in ((_LANES, width.type(0), whole), (1, whole, width)):
        vector = ir.VectorType(ir.FloatType(), lanes)
        scale = ir.Constant(vector, None)
        for lane in range(lanes):
            scale = builder.insert_element(scale, arguments[4], ir.IntType(32)(lane))
        with cgutils.for_range_slice(builder, start, stop, width.type(lanes)) as (i, _):
            into, out_of = (
                builder.bitcast(builder.gep(row, [i]), vector.as_pointer())
                for row in (written, read)
            )
            added = builder.fmul(builder.load(out_of, align=4), scale)
            builder.store(
                builder.fadd(builder.load(into, align=4), added), into, align=4
            )
    return context.get_dummy_value()


add_row: Callable[..., None] = intrinsic(_add_row)
