"""Sixteen floats as one numba value, so that code written for one sample runs on sixteen.

LLVM would vectorise the sums by itself, but it then totals each sum's lanes separately, which
for a short frame costs as much as its samples do. `add_totals` totals them all together. LLVM
splits these vectors to suit the processor, so their number of lanes is the same everywhere.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_FLAGS = ("contract",)


class Lanes(types.Type):
    """The numba type of LANES values of one float type."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=_FLAGS)

        return a(a, b), emit

    @overload(operation, jit_options={"forceinline": True})
    def choose(a: Any, b: Any) -> Any:
        def run(a: Any, b: Any) -> Any:
            return apply(a, b)

        return run if isinstance(a, Lanes) and a == b else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _pick(builder: Any, a: Any, b: Any, places: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), LANES)(list(places)))


def _convert(builder: Any, vector: Any, element: Any) -> Any:
    target = ir.VectorType(element, LANES)
    if vector.type == target:
        return vector
    return (builder.fpext if element == ir.DoubleType() else builder.fptrunc)(vector, target)


@intrinsic
def load(typing: Any, samples: Any, start: Any, origin: Any, precision: Any) -> Any:
    """Return I and Q of the LANES interleaved samples from float `start`, shifted and scaled.

    The arithmetic is in the type of `origin`, and the result in that of the array `precision`.
    """
    result = types.UniTuple(Lanes(precision.dtype), 2)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = ir.VectorType(context.get_value_type(samples.dtype), 2 * LANES)
        place = _pointer(context, builder, samples, arguments[0], arguments[1], pairs)
        raw = builder.load(place, align=1)
        wide = ir.VectorType(context.get_value_type(origin.dtype), LANES)

        def spread(place: int) -> Any:
            value = builder.extract_value(arguments[2], place)
            first = builder.insert_element(wide(None), value, ir.IntType(32)(0))
            return _pick(builder, first, first, [0] * LANES)

        parts = []
        for k in (0, 1):
            part = _convert(builder, _pick(builder, raw, raw, range(k, 2 * LANES, 2)), wide.element)
            part = builder.fmul(builder.fsub(part, spread(k)), spread(2))
            parts.append(_convert(builder, part, context.get_value_type(precision.dtype)))
        return context.make_tuple(builder, result, parts)

    return result(samples, types.intp, origin, precision), emit


@intrinsic(prefer_literal=True)
def zeros(typing: Any, like: Any, precision: Any) -> Any:
    """Return a tuple as long as `like`, of zero lanes in the type of the array `precision`."""
    result = types.UniTuple(Lanes(precision.dtype), len(like))
    return result(like, precision), lambda context, *_: context.get_constant_null(result)


@intrinsic
def add_totals(typing: Any, vectors: Any, sums: Any, start: Any) -> Any:
    """Add the total of each of `vectors` to the doubles `sums`, from `start`.

    Zeros are added to the places after them, up to a multiple of LANES.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        level = [builder.extract_value(arguments[0], k) for k in range(len(vectors))]
        for _ in range(LANES.bit_length() - 1):  # each round halves the lanes of every total
            level += [level[0].type(None)] * (len(level) % 2)
            level = [
                builder.fadd(*(_pick(builder, a, b, range(k, 2 * LANES, 2)) for k in (0, 1)))
                for a, b in zip(level[::2], level[1::2], strict=True)
            ]
        for k, totals in enumerate(level):
            wide = _convert(builder, totals, ir.DoubleType())
            start = builder.add(arguments[2], arguments[2].type(k * LANES))
            place = _pointer(context, builder, sums, arguments[1], start, wide.type)
            builder.store(builder.fadd(builder.load(place, align=8), wide), place, align=8)

    return types.void(vectors, sums, types.intp), emit


@intrinsic
def prefetch(typing: Any, samples: Any, start: Any) -> Any:
    """Ask the cache for what `load` will read at `start`, which may lie beyond `samples`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, word = ir.IntType(8), ir.IntType(32)
        place = _pointer(context, builder, samples, arguments[0], arguments[1], byte)
        kind = ir.FunctionType(ir.VoidType(), [place.type, word, word, word])
        fetch = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        for line in range(0, 2 * LANES * samples.dtype.bitwidth // 8, 64):
            builder.call(fetch, [builder.gep(place, [word(line)]), word(0), word(3), word(1)])

    return types.void(samples, types.intp), emit
