"""Convolution in 16-bit integers, which a CPU multiplies twice as fast as single precision.

Each frame's input has a scale of its own, so its result does not depend on its batch. Rounding
costs about one part in 10,000 of a layer's output.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from amrkit_core.kernels import kernel

_ROWS, _LANES = 8, 16  # a tile of sums that stays in registers
_LEVELS = 8191  # of the input; the weights get as many as 32-bit sums then allow


def pack(matrix: NDArray[Any]) -> tuple[NDArray[np.int16], NDArray[np.float32]]:
    """Round ``(span, n_out)`` weights for `convolve`. Returns them in tiles, and their units."""
    span, n_out = matrix.shape
    size = np.abs(matrix).astype(np.float64)
    units = np.maximum(size.max(0) / 32767, size.sum(0) / (2**31 // _LEVELS - span)) + 1e-30
    levels = np.pad(np.rint(matrix / units), ((0, span % 2), (0, -n_out % _LANES)))
    tiles = levels.reshape(-1, 2, levels.shape[1] // _LANES, _LANES).transpose(2, 0, 3, 1)
    return np.ascontiguousarray(tiles, np.int16), units.astype(np.float32)


@intrinsic
def _multiply(typing: Any, levels: Any, starts: Any, tile: Any, sums: Any, column: Any) -> Any:
    """``sums[r, column + j] = sum(levels[starts[r] + i] * weights[i, j])`` over one tile.

    Written as vectors because LLVM then finds the multiply-and-add-pairs instruction.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        levels, starts, tile, sums = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], arguments, strict=False)
        )
        int32, index = ir.IntType(32), context.get_value_type(types.intp)
        lanes, pairs = ir.VectorType(int32, _LANES), ir.VectorType(ir.IntType(16), 2 * _LANES)
        wide = ir.VectorType(int32, 2 * _LANES)

        def at(data: Any, offset: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())

        def pick(vector: Any, places: Any) -> Any:
            return builder.shuffle_vector(vector, vector, lanes(list(places)))

        rows = [builder.load(builder.gep(starts.data, [index(r)])) for r in range(_ROWS)]
        totals = [cgutils.alloca_once_value(builder, lanes(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(tile.shape, 0)) as loop:
            offset = builder.mul(loop.index, index(2 * _LANES))
            weights = builder.sext(builder.load(at(tile.data, offset, pairs), align=2), wide)
            for row, total in zip(rows, totals, strict=True):
                offset = builder.add(row, builder.mul(loop.index, index(2)))
                pair = builder.load(at(levels.data, offset, int32), align=2)
                spread = pick(builder.insert_element(lanes(None), pair, int32(0)), [0] * _LANES)
                products = builder.mul(builder.sext(builder.bitcast(spread, pairs), wide), weights)
                even, odd = (pick(products, range(k, 2 * _LANES, 2)) for k in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        width = builder.extract_value(sums.shape, 1)
        for r, total in enumerate(totals):
            offset = builder.add(builder.mul(width, index(r)), arguments[4])
            builder.store(builder.load(total), at(sums.data, offset, lanes), align=4)

    return types.void(levels, starts, tile, sums, types.intp), emit


@kernel
def convolve(
    x: Any, skip: Any, tiles: Any, units: Any, bias: Any, width: int, stride: int, relu: bool
) -> Any:
    """Apply `deep.layers.Conv`, with its normalisation folded into the weights and `bias`."""
    n_frames, n_steps, n_in = x.shape
    n_kept, n_out, pitch = (n_steps - 1) // stride + 1, len(bias), (n_steps + width) * n_in
    levels = np.zeros(n_frames * pitch, np.int16)
    starts = np.zeros(n_frames * n_kept + _ROWS, np.intp)
    scales = np.empty(n_frames * n_kept, np.float32)
    for frame in range(n_frames):
        source, inside = x[frame].reshape(-1), levels[frame * pitch + width // 2 * n_in :]
        bits, top = source.view(np.int32), np.int32(0x0D000000)  # floats order as their bits do
        for i in range(len(bits)):
            top = max(top, np.int32(bits[i] & 0x7FFFFFFF))
        scale = np.int32(top).view(np.float32) / np.float32(_LEVELS)
        for i in range(len(source)):
            inside[i] = np.int32(np.rint(source[i] / scale))
        for t in range(n_kept):
            starts[frame * n_kept + t] = frame * pitch + t * stride * n_in
            scales[frame * n_kept + t] = scale

    out = np.empty((len(scales), n_out), np.float32)
    sums = np.empty((_ROWS, len(tiles) * _LANES), np.int32)
    floor = np.float32(0 if relu else -3e38)
    if skip is not None:
        added = skip.reshape(out.shape)
    for first in range(0, len(out), _ROWS):
        for k in range(len(tiles)):
            _multiply(levels, starts[first:], tiles[k], sums, k * _LANES)
        for r in range(min(_ROWS, len(out) - first)):
            row = np.uintp(first + r)
            scale = scales[row]
            for c in range(n_out):
                value = np.float32(sums[r, c]) * scale * units[c] + bias[c]
                if skip is not None:
                    value += added[row, c]
                out[row, c] = value if value > floor else floor
    return out.reshape(n_frames, n_kept, n_out)
