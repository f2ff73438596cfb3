"""Compiled products of a shifted matrix with a few vectors, which BLAS would spend on packing."""

from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels.ahead import CURSOR, aim
from exactpca.kernels.emit import advanced
from exactpca.kernels.shifted import Shifted, address, aligned_zeros
from exactpca.kernels.target import LANES, kernel
from exactpca.kernels.thin_tiles import DOT_LINES, STEP_CELLS, VECTORS, combine_tile, dot_tile

_SEGMENT = 512  # cells of a line whose vectors stay in the first-level cache
_PANEL_BYTES = 300_000  # two stay in the second-level cache, unless that leaves too few lines


@kernel
def _dots(
    out: int, out_stride: int, lines: int, kind: Any, size: int, stride: int, count: int,
    length: int, along: Any, own: Any, vectors: int, vector_stride: int, n_vectors: int,
    cursor: int,
) -> None:  # fmt: skip
    for at in range(0, length, _SEGMENT):
        cells = min(_SEGMENT, length - at)
        by_cell = advanced(along, at * 8)
        for c in range(0, n_vectors, VECTORS):
            for line in range(0, count, DOT_LINES):
                by_line = advanced(own, line * 8)
                dot_tile(
                    out + c * out_stride + line * 8, out_stride, lines + line * stride + at * size,
                    kind, stride, count - 1 - line, cells, by_cell, by_line,
                    vectors + c * vector_stride + at * 8, vector_stride, cursor,
                )  # fmt: skip


@kernel
def _combine(
    out: int, out_stride: int, lines: int, kind: Any, size: int, stride: int, count: int,
    length: int, along: Any, own: Any, factors: int, factor_stride: int, n_vectors: int,
    cursor: int,
) -> None:  # fmt: skip
    at = 0
    while at < length:
        width = STEP_CELLS if length - at >= STEP_CELLS else LANES if length - at >= LANES else 1
        by_cell, cells = advanced(along, at * 8), lines + at * size
        for c in range(0, n_vectors, VECTORS):
            tile, by = out + c * out_stride + at * 8, factors + c * factor_stride
            if width == STEP_CELLS:
                combine_tile(
                    tile, out_stride, cells, kind, stride, count, by_cell, own, by, factor_stride,
                    cursor, STEP_CELLS,
                )  # fmt: skip
            elif width == LANES:
                combine_tile(
                    tile, out_stride, cells, kind, stride, count, by_cell, own, by, factor_stride,
                    cursor, LANES,
                )  # fmt: skip
            else:
                combine_tile(
                    tile, out_stride, cells, kind, stride, count, by_cell, own, by, factor_stride,
                    cursor, 1,
                )  # fmt: skip
        at += width


@kernel
def _sweep(
    source: int, kind: Any, size: int, stride: int, count: int, length: int, along: Any, own: Any,
    vectors: Any, scores: Floats, weights: Floats, out: Any, panel: int, fetching: Array,
) -> None:  # fmt: skip
    """Panel by panel: scores += vectors·lines', scores *= weights, out += scores·lines.

    Without `vectors` or `out`, that half is left out. Each panel fetches the next meanwhile.
    """
    n_vectors, score_stride = len(scores), scores.strides[0]
    halves = (vectors is not None) + (out is not None)
    cursor = np.int64(fetching.ctypes.data)
    steps = halves * (n_vectors // VECTORS) * panel * length // STEP_CELLS
    for first in range(0, count, panel):
        lines, number = source + first * stride, min(panel, count - first)
        panel_scores = np.int64(scores.ctypes.data) + first * 8
        by_line = advanced(own, first * 8)
        aim(fetching, lines + panel * stride, panel, stride, length * size, steps)
        if vectors is not None:
            _dots(
                panel_scores, score_stride, lines, kind, size, stride, number, length, along,
                by_line, np.int64(vectors.ctypes.data), vectors.strides[0], n_vectors, cursor,
            )  # fmt: skip
        if len(weights):
            for c in range(n_vectors):
                for line in range(first, first + number):
                    scores[c, line] *= weights[line]
        if out is not None:
            _combine(
                np.int64(out.ctypes.data), out.strides[0], lines, kind, size, stride, number,
                length, along, by_line, panel_scores, score_stride, n_vectors, cursor,
            )  # fmt: skip


def padded(count: int, length: int, content: Any = None) -> Floats:
    """Room for `count` vectors in whole tiles, with rows that share no cache sets."""
    room = aligned_zeros((-(-count // VECTORS) * VECTORS, (length + DOT_LINES + 7) // 8 * 8 | 8))
    if content is not None:
        room[:count, :length] = content
    return room


def sweep(
    block: Shifted,
    vectors: Floats | None,
    scores: Floats,
    weights: Floats | None,
    out: Floats | None,
) -> None:
    """Run `_sweep` on a block whose rows are adjacent cells. The arrays come from `padded`."""
    values, shift = block.values, np.ascontiguousarray(block.shift)
    shifts = (None, address(shift)) if block.by_row else (address(shift), None)
    panel = 6 * min(max(_PANEL_BYTES // (6 * values[:1].nbytes), 3), 8)
    _sweep(
        address(values), values.dtype.type(0), values.itemsize, values.strides[0], *values.shape,
        *shifts, vectors, scores, np.empty(0) if weights is None else weights, out,
        panel, np.zeros(CURSOR, np.int64),
    )  # fmt: skip
