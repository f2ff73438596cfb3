"""The compiled product A'·B of two shifted matrices, converted as they are packed."""

from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels import panels_compiled as panels
from exactpca.kernels.ahead import CURSOR
from exactpca.kernels.cross_tiles import UNROLL
from exactpca.kernels.panels_compiled import aim_at_rows, multiply, pack, whole_steps
from exactpca.kernels.shifted import Shifted, address, aligned_zeros
from exactpca.kernels.target import TILE_ROWS, VECTOR_BYTES, kernel

_DEPTH = panels.PANEL_BYTES // VECTOR_BYTES


@kernel
def _pack_block(
    source: int, kind: Any, size: int, rows: int, columns: int, row_stride: int, lane_stride: int,
    lane_shift: Any, row_shift: Any, first: int, scratch: Array, packed: Any, lanes: int,
    unused_sums: int, cursor: Array, tiles: int,
) -> int:  # fmt: skip
    count = min(_DEPTH, rows - first)
    pack(
        source, kind, size, count, columns, row_stride, lane_stride, lane_shift, row_shift, None,
        first, np.int64(scratch.ctypes.data), scratch.strides[0], packed, lanes, 1,
        unused_sums, unused_sums,
    )  # fmt: skip
    start, pace = source + (first + _DEPTH) * row_stride, tiles * _DEPTH // UNROLL
    aim_at_rows(cursor, start, size, _DEPTH, columns, row_stride, lane_stride, pace)
    steps: int = whole_steps(scratch, count)
    return steps


@kernel
def _multiply_blocks(
    out: Floats, lefts: Array, rows: int, rights: Array, columns: int, packed: Any, lanes: int,
    depth: int, cursor: Array,
) -> None:  # fmt: skip
    multiply(
        np.int64(out.ctypes.data), out.strides[0], np.int64(lefts.ctypes.data), rows,
        np.int64(rights.ctypes.data), columns, lefts.strides[0], packed, None, lanes, depth, 3,
        0, 1, np.int64(cursor.ctypes.data),
    )  # fmt: skip


def product(left: Shifted, right: Shifted, dtype: np.dtype[Any]) -> Floats:
    """left'·right in float64, from products of `dtype`. Both should be a few hundred columns."""
    (depth, rows), columns = left.values.shape, right.values.shape[1]
    packed, lanes = dtype.type(0), VECTOR_BYTES // dtype.itemsize
    counts = [-(-size // lanes) for size in (rows, columns)]
    out = aligned_zeros((counts[0] * lanes, counts[1] * lanes | 8))
    lefts, rights = (panels.empty_panels(count, panels.PANEL_BYTES) for count in counts)
    sides = [
        (*panels.described(left, len(out)), lefts),
        (*panels.described(right, out.shape[1]), rights),
    ][:: 1 if rows <= columns else -1]  # the larger comes last, and so is the one fetched ahead
    sums, cursor = np.zeros(max(out.shape)), np.zeros(CURSOR, np.int64)
    unused, tiles = address(sums), -(-rows // TILE_ROWS) * -(-counts[1] // 3)
    for first in range(0, depth, _DEPTH):
        for _, matrix, scratch in sides:
            steps = _pack_block(*matrix, first, scratch, packed, lanes, unused, cursor, tiles)
        _multiply_blocks(out, lefts, rows, rights, columns, packed, lanes, steps, cursor)
    return out[:rows, :columns]
