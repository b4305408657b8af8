"""Turns a plain loop into LLVM instructions, and fewer of them than numba would.

numba copies an array's whole description to read one item. LLVM takes that out again,
but by then it has cost a fifth of the time to compile.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class _PlainLower(Lower):
    def lower_getitem(
        self, kind: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        item = self._item(array, index)
        if item is None:
            return super().lower_getitem(kind, expression, array, index, signature)
        stored = self.typeof(array.name).dtype
        value = self.context.unpack_value(self.builder, stored, item)
        return self.context.cast(self.builder, value, stored, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        item = self._item(array, index)
        if item is None:
            return super().lower_setitem(array, index, value, signature)
        stored = self.typeof(array.name).dtype
        cast = self._cast_var(value, stored)
        return self.context.pack_value(self.builder, stored, cast, item)

    def _item(self, array: Any, index: Any) -> Any:
        """The address of `array[index]`, if that is one item of a C-ordered array."""
        kind, indices = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(indices, types.BaseTuple)
        axes = list(indices) if is_tuple else [indices]
        if not (
            isinstance(kind, types.Array)
            and (kind.layout, kind.ndim) == ("C", len(axes))
            and all(isinstance(axis, types.Integer) for axis in axes)
        ):
            return None
        builder, field = self.builder, self.context.data_model_manager[kind].get
        whole, places = self.loadvar(array.name), self.loadvar(index.name)
        places = cgutils.unpack_tuple(builder, places) if is_tuple else [places]
        shape, offset = field(builder, whole, "shape"), None
        for number, (axis, place) in enumerate(zip(axes, places, strict=True)):
            size = builder.extract_value(shape, number)
            place = self.context.cast(builder, place, axis, types.intp)
            if axis.signed:  # a negative index counts from the end
                from_end = builder.icmp_signed("<", place, place.type(0))
                place = builder.select(from_end, builder.add(place, size), place)
            offset = builder.add(builder.mul(offset, size), place) if number else place
        return builder.gep(field(builder, whole, "data"), [offset])


@register_pass(mutates_CFG=True, analysis_only=False)
class PlainLowering(NativeLowering):
    _name = "ga_ensemble_plain_lowering"
    lowering_class = _PlainLower
