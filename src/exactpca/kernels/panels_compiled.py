"""What the compiled matrix products share: packing panels, and multiplying two sets of them."""

from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels.ahead import aim
from exactpca.kernels.cross_tiles import UNROLL, cross_tile, pack_panel
from exactpca.kernels.emit import advanced
from exactpca.kernels.shifted import Shifted, address, aligned_zeros
from exactpca.kernels.target import TILE_ROWS, VECTOR_BYTES, kernel

# Rows packed together when a row's cells are adjacent: few enough streams for the prefetcher.
_PACK_ROWS = 16
PANEL_BYTES = 8192  # three panels stay in the first-level cache


@kernel
def pack(
    source: int, kind: Any, size: int, rows: int, columns: int, row_stride: int, lane_stride: int,
    lane_shift: Any, row_shift: Any, row_factors: Any, first_row: int,
    panels: int, panel_stride: int, packed: Any, lanes: int, per_step: int, sums: int, squares: int,
) -> None:  # fmt: skip
    """Shift `rows` rows from `first_row` on into panels, and add up their sums and squares."""
    group = _PACK_ROWS * per_step if abs(lane_stride) <= abs(row_stride) else rows
    for row in range(0, rows, group):
        count, at = min(group, rows - row), first_row + row
        by_row = advanced(row_shift, at * 8)
        factors = advanced(row_factors, at * 8)
        # Lanes past the last column are never used, so they may read on into the rows that follow.
        following = (rows - row - count) * columns if row_stride == columns * size else 0
        for column in range(0, columns, lanes):
            panel = panels + column // lanes * panel_stride + row // per_step * VECTOR_BYTES
            start = source + at * row_stride + column * lane_stride
            by_lane = advanced(lane_shift, column * 8)
            last, total, square = columns - 1 - column, sums + column * 8, squares + column * 8
            if lane_stride == size and last + following >= lanes - 1:
                pack_panel(
                    panel, packed, start, kind, count, row_stride, None, last,
                    by_lane, by_row, factors, total, square,
                )  # fmt: skip
            else:
                pack_panel(
                    panel, packed, start, kind, count, row_stride, lane_stride, last,
                    by_lane, by_row, factors, total, square,
                )  # fmt: skip


@kernel
def whole_steps(scratch: Array, steps: int) -> int:
    """Pad the panels with zeros, so that they can be halved and still unrolled."""
    while steps % (2 * UNROLL):
        for panel in range(len(scratch)):
            for byte in range(steps * VECTOR_BYTES, (steps + 1) * VECTOR_BYTES):
                scratch[panel, byte] = 0
        steps += 1
    return steps


@kernel
def aim_at_rows(
    cursor: Array, start: int, size: int, rows: int, columns: int, row_stride: int,
    lane_stride: int, steps: int,
) -> None:  # fmt: skip
    if lane_stride == size:
        aim(cursor, start, rows, row_stride, columns * size, steps)
    else:
        aim(cursor, start, columns, lane_stride, rows * size if row_stride == size else 0, steps)


@kernel
def multiply(
    out: int, stride: int, lefts: int, rows: int, rights: int, columns: int, panel_stride: int,
    packed: Any, units: Any, lanes: int, depth: int, widest: int, part: int, parts: int, at: int,
) -> None:  # fmt: skip
    """out += lefts'·rights: the lower triangle if they are the same. `at` is a cursor's address."""
    group = widest * lanes
    for first in range(part * group, columns, parts * group):
        right = rights + first // lanes * panel_stride
        for row in range(first if lefts == rights else 0, rows, TILE_ROWS):
            tile = out + row * stride + first * 8
            left = lefts + row // lanes * panel_stride + row % lanes * (VECTOR_BYTES // lanes)
            width = min(widest, ((row if lefts == rights else columns - 1) - first) // lanes + 1)
            if width == 3:
                cross_tile(tile, stride, left, right, panel_stride, packed, units, depth, at, 3)
            elif width == 2:
                cross_tile(tile, stride, left, right, panel_stride, packed, units, depth, at, 2)
            else:
                cross_tile(tile, stride, left, right, panel_stride, packed, units, depth, at, 1)


def empty_panels(count: int, size: int) -> Array:
    """The odd cache line keeps panels from sharing cache sets, and holds any units."""
    return aligned_zeros((count, size + 64), np.uint8)


def described(block: Shifted, width: int) -> tuple[Floats, tuple[Any, ...]]:
    """The padded shift, which must be kept alive, and the first nine arguments of `pack`."""
    values = block.values
    shift = np.empty(len(values) if block.by_row else width)
    shift[: len(block.shift)], shift[len(block.shift) :] = block.shift, block.shift[-1]
    shifts = (None, address(shift)) if block.by_row else (address(shift), None)
    kind = values.dtype.type(0)
    return shift, (address(values), kind, values.itemsize, *values.shape, *values.strides, *shifts)
