"""The compiled symmetric product: shift, convert and multiply in one visit to memory."""

from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels import panels_compiled as panels
from exactpca.kernels.ahead import CURSOR
from exactpca.kernels.cross_tiles import BIAS, UNROLL, narrow_panel
from exactpca.kernels.panels_compiled import aim_at_rows, multiply, pack, whole_steps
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

_MOST_BLAS_COLUMNS = 64
_CACHED_COLUMNS = 1024


@kernel
def _accumulate(
    source: int, kind: Any, size: int, rows: int, columns: int, row_stride: int, lane_stride: int,
    lane_shift: Any, row_shift: Any, row_factors: Any,
    scratch: Array, packed: Any, lanes: int, per_step: int, block: int, narrow: Any, widest: int,
    sums: int, squares: int, out: int, out_stride: int, part: int, parts: int, cursor: Array,
) -> None:  # fmt: skip
    """With `narrow`, a second scratch, float32 panels are rounded to pairs and multiplied there."""
    wide, wide_stride = np.int64(scratch.ctypes.data), scratch.strides[0]
    at, tiles = np.int64(cursor.ctypes.data), 0
    for first in range(part * widest * lanes, columns, parts * widest * lanes):
        tiles += (columns - first - 1) // TILE_ROWS + 1
    for first in range(0, rows, block):
        count = min(block, rows - first)
        pack(
            source, kind, size, count, columns, row_stride, lane_stride, lane_shift, row_shift,
            row_factors, first, wide, wide_stride, packed, lanes, per_step, sums, squares,
        )  # fmt: skip
        if packed is not None:
            steps = whole_steps(scratch, -(-count // per_step)) // (1 if narrow is None else 2)
            start, pace = source + (first + block) * row_stride, tiles * steps // UNROLL
            aim_at_rows(cursor, start, size, block, columns, row_stride, lane_stride, pace)
            if narrow is None:
                multiply(
                    out, out_stride, wide, columns, wide, columns, wide_stride, packed, None,
                    lanes, steps, widest, part, parts, at,
                )  # fmt: skip
            else:
                pairs, stride = np.int64(narrow.ctypes.data), narrow.strides[0]
                for panel in range(len(narrow)):
                    own = pairs + panel * stride
                    narrow_panel(own, own + stride - 64, wide + panel * wide_stride, steps)
                multiply(
                    out, out_stride, pairs, columns, pairs, columns, stride, np.int32(0),
                    stride - 64, lanes, steps, widest, part, parts, at,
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
        panel_bytes = panels.PANEL_BYTES // (2 if columns <= 32 else 1)
        if product is np.int8 and columns > _CACHED_COLUMNS:
            panel_bytes *= 4  # fewer visits to a product that has outgrown the cache
        self.block = panel_bytes // VECTOR_BYTES * self.per_step * (1 + narrowed)
        # Without VNNI, integer products need a spare register, and no long chain to hide latency.
        paired = narrowed or self.per_step == 2
        self.widest = 2 if paired and VECTOR_BYTES == 32 and not VNNI else 3
        count = 0 if product is None else self.width // self.lanes
        self.scratch = panels.empty_panels(count, panel_bytes * (1 + narrowed))
        self.narrow = panels.empty_panels(count, panel_bytes) if narrowed else None
        self.products = aligned_zeros((count * self.lanes, self.width | 8))
        self.totals = np.zeros((2, self.width))

    @classmethod
    def team(cls, columns: int, product: Any, parts: int) -> list["CompiledCross"]:
        """Members that each read every block, and fill their own part of one product."""
        members = [cls(columns, product, part, parts) for part in range(parts)]
        for member in members:
            member.products = members[0].products
        return members

    def add(self, block: Shifted, row_factors: Floats | None) -> None:
        _shift, matrix = panels.described(block, self.width)
        # Adding up each call apart keeps the chains of rounding short.
        totals = np.zeros_like(self.totals)
        apart = self.width <= 256 and self.share[1] == 1
        products = aligned_zeros(self.products.shape) if apart else self.products
        _accumulate(
            *matrix, None if row_factors is None else address(row_factors),
            self.scratch, self.packed, self.lanes, self.per_step, self.block, self.narrow,
            self.widest, address(totals[0]), address(totals[1]), address(products),
            products.strides[0], *self.share, np.zeros(CURSOR, np.int64),
        )  # fmt: skip
        self.totals += totals
        if apart:
            self.products += products
