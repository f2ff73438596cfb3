"""The compiled symmetric product: shift, convert and multiply in one visit to memory."""

from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels.cross_tiles import BIAS, UNROLL, cross_tile, narrow_panel, pack_panel
from exactpca.kernels.emit import advanced
from exactpca.kernels.shifted import Shifted, address, aligned_zeros
from exactpca.kernels.target import (
    LANES,
    PAIR_PRODUCT,
    TILE_ROWS,
    TUNED,
    VECTOR_BYTES,
    VNNI,
    kernel,
)

# Rows packed together when a row's cells are adjacent: few enough streams for the prefetcher.
_PACK_ROWS = 16
_PANEL_BYTES = 8192  # three panels stay in the first-level cache
_MOST_BLAS_COLUMNS = 64


@kernel
def _pack(
    source: int, kind: Any, size: int, rows: int, columns: int, row_stride: int, lane_stride: int,
    lane_shift: Any, row_shift: Any, row_factors: Any, first_row: int,
    panels: int, panel_stride: int, packed: Any, lanes: int, per_step: int, sums: int, squares: int,
) -> None:  # fmt: skip
    group = _PACK_ROWS * per_step if abs(lane_stride) <= abs(row_stride) else rows
    for row in range(0, rows, group):
        count, at = min(group, rows - row), first_row + row
        by_row = advanced(row_shift, at * 8)
        factors = advanced(row_factors, at * 8)
        for column in range(0, columns, lanes):
            panel = panels + column // lanes * panel_stride + row // per_step * VECTOR_BYTES
            start = source + at * row_stride + column * lane_stride
            by_lane = advanced(lane_shift, column * 8)
            last, total, square = columns - 1 - column, sums + column * 8, squares + column * 8
            if lane_stride == size and last >= lanes - 1:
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
def _multiply(
    out: int, stride: int, panels: int, panel_stride: int, packed: Any, units: Any, lanes: int,
    columns: int, depth: int, widest: int, part: int, parts: int, ahead: int, ahead_bytes: int,
) -> None:  # fmt: skip
    group = widest * lanes
    tiles = 0
    for first in range(0, columns, group):
        tiles += (columns - first - 1) // TILE_ROWS + 1
    step = min(64, ahead_bytes * UNROLL * parts // (tiles * depth) + 1)
    for first in range(part * group, columns, parts * group):
        right = panels + first // lanes * panel_stride
        for row in range(first, columns, TILE_ROWS):
            tile = out + row * stride + first * 8
            left = panels + row // lanes * panel_stride + row % lanes * (VECTOR_BYTES // lanes)
            width = min(widest, (row - first) // lanes + 1)
            if width == 3:
                cross_tile(
                    tile, stride, left, right, panel_stride, packed, units, depth, ahead, step, 3
                )
            elif width == 2:
                cross_tile(
                    tile, stride, left, right, panel_stride, packed, units, depth, ahead, step, 2
                )
            else:
                cross_tile(
                    tile, stride, left, right, panel_stride, packed, units, depth, ahead, step, 1
                )
            ahead += step * (depth // UNROLL)


@kernel
def _accumulate(
    source: int, kind: Any, size: int, rows: int, columns: int, row_stride: int, lane_stride: int,
    lane_shift: Any, row_shift: Any, row_factors: Any,
    scratch: Array, packed: Any, lanes: int, per_step: int, block: int, narrow: Any, widest: int,
    sums: int, squares: int, out: int, out_stride: int, part: int, parts: int,
) -> None:  # fmt: skip
    """With `narrow`, a second scratch, float32 panels are rounded to pairs and multiplied there."""
    panels, panel_stride = np.int64(scratch.ctypes.data), scratch.strides[0]
    for first in range(0, rows, block):
        count = min(block, rows - first)
        _pack(
            source, kind, size, count, columns, row_stride, lane_stride, lane_shift, row_shift,
            row_factors, first, panels, panel_stride, packed, lanes, per_step, sums, squares,
        )  # fmt: skip
        if packed is not None:
            steps = -(-count // per_step)
            while steps % (2 * UNROLL):
                scratch[:, steps * VECTOR_BYTES : (steps + 1) * VECTOR_BYTES] = 0
                steps += 1
            ahead = source + (first + block) * row_stride
            ahead_bytes = block * row_stride if row_stride == columns * size else 0
            if narrow is None:
                _multiply(
                    out, out_stride, panels, panel_stride, packed, None, lanes, columns, steps,
                    widest, part, parts, ahead, ahead_bytes,
                )  # fmt: skip
            else:
                pairs, stride = np.int64(narrow.ctypes.data), narrow.strides[0]
                for panel in range(len(narrow)):
                    at = pairs + panel * stride
                    narrow_panel(at, at + stride - 64, panels + panel * panel_stride, steps // 2)
                _multiply(
                    out, out_stride, pairs, stride, np.int32(0), stride - 64, lanes, columns,
                    steps // 2, widest, part, parts, ahead, ahead_bytes,
                )  # fmt: skip


def suits(columns: int) -> bool:
    """Whether this kernel, and not BLAS, should form a product of that size."""
    return TUNED or columns <= _MOST_BLAS_COLUMNS


def _packing(product: Any) -> tuple[Any, int, bool]:
    """A panel's kind, its rows to a step, and whether it is then narrowed."""
    if product is np.int8 and PAIR_PRODUCT:
        return (np.uint32(0), 4, False) if VNNI else (np.int32(0), 2, False)
    if product in (np.int8, np.int16):  # float32 is exact for a block of 8-bit values too
        return np.float32(0), 1, PAIR_PRODUCT is not None
    return product and product(0), 1, False


class CompiledCross:
    """Running sums of a shifted matrix's columns, their squares and, optionally, their products.

    Row i of the products is too large by `bias` times the i-th sum.
    """

    def __init__(self, columns: int, product: Any, part: int, parts: int) -> None:
        self.share = part, parts
        self.packed, self.per_step, narrowed = _packing(product)
        self.bias = BIAS * (self.per_step == 4)
        self.lanes = LANES if product is None else VECTOR_BYTES // self.packed.itemsize
        self.width = -(-columns // self.lanes) * self.lanes
        panel_bytes = _PANEL_BYTES // (2 if columns <= 32 else 1)
        self.block = panel_bytes // VECTOR_BYTES * self.per_step * (1 + narrowed)
        # Without VNNI, integer products need a spare register, and no long chain to hide latency.
        paired = narrowed or self.per_step == 2
        self.widest = 2 if paired and VECTOR_BYTES == 32 and not VNNI else 3
        panels = 0 if product is None else self.width // self.lanes
        # The odd cache line keeps panels and rows from sharing cache sets, and holds any units.
        self.scratch = aligned_zeros((panels, panel_bytes * (1 + narrowed) + 64), np.uint8)
        self.narrow = aligned_zeros((panels, panel_bytes + 64), np.uint8) if narrowed else None
        self.products = aligned_zeros((panels * self.lanes, self.width | 8))
        self.totals = np.zeros((2, self.width))

    @classmethod
    def team(cls, columns: int, product: Any, parts: int) -> list["CompiledCross"]:
        """Members that each read every block, and fill their own part of one product."""
        members = [cls(columns, product, part, parts) for part in range(parts)]
        for member in members:
            member.products = members[0].products
        return members

    def add(self, block: Shifted, row_factors: Floats | None) -> None:
        values = block.values
        shift = np.empty(len(values) if block.by_row else self.width)
        shift[: len(block.shift)], shift[len(block.shift) :] = block.shift, block.shift[-1]
        shifts = (None, address(shift)) if block.by_row else (address(shift), None)
        # Adding up each call apart keeps the chains of rounding short.
        totals = np.zeros_like(self.totals)
        apart = self.width <= 256 and self.share[1] == 1
        products = aligned_zeros(self.products.shape) if apart else self.products
        _accumulate(
            address(values), values.dtype.type(0), values.itemsize, *values.shape, *values.strides,
            *shifts, None if row_factors is None else address(row_factors),
            self.scratch, self.packed, self.lanes, self.per_step, self.block, self.narrow,
            self.widest, address(totals[0]), address(totals[1]), address(products),
            products.strides[0], *self.share,
        )  # fmt: skip
        self.totals += totals
        if apart:
            self.products += products
