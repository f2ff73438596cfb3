"""Compiled column sums and cross-products of a canonical CSR matrix."""

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels.emit import F64, I32, Emitter, Int, inline
from exactpca.kernels.target import LANES, kernel

STRIP = 8 * LANES  # columns that are made dense together


@kernel
def add_column_sums(
    data: Array, indices: Array, starts: Array, weights: Floats, totals: Floats
) -> None:
    """Add weighted sums and squares to totals[:, :2], and what rounding lost to totals[:, 2:]."""
    for row in range(len(starts) - 1):
        weight = weights[row] if len(weights) else 1.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column, value = np.uint64(indices[at]), np.float64(data[at])
            term = weight
            for power in range(2):
                term *= value
                total = totals[column, power] + term
                totals[column, power + 2] += term - (total - totals[column, power])
                totals[column, power] = total


@kernel
def add_pairs(
    data: Array, indices: Array, starts: Array, weights: Floats, out: Floats, part: int, parts: int
) -> None:
    """Add the rows' weighted products to every `parts`-th row of the lower triangle of `out`.

    The rows are walked column by column, so that one row of the output stays in cache.
    """
    columns, base = len(out), starts[0]
    ends = np.zeros(columns + 1, np.int64)
    for at in range(base, starts[-1]):
        ends[indices[at] + 1] += 1
    for column in range(columns):
        ends[column + 1] += ends[column]
    places = np.empty((ends[columns], 2), np.int32)
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            slot = ends[indices[at]]
            places[slot, 0], places[slot, 1] = row, at - base
            ends[indices[at]] = slot + 1
    line = np.zeros(columns)
    for column in range(part, columns, parts):
        first = ends[column - 1] if column else 0
        if first == ends[column]:
            continue
        for slot in range(first, ends[column]):
            row, last = places[slot, 0], base + places[slot, 1]
            factor = np.float64(data[last]) * (weights[row] if len(weights) else 1.0)
            for at in range(np.uint64(starts[row]), np.uint64(last + 1)):
                line[np.uint64(indices[at])] += factor * data[at]
        for other in range(column + 1):
            out[column, other] += line[other]
            line[other] = 0


@inline
def _strip_tile(e: Emitter, out: Int, dense: Int, rows: Int, values: Int, count: Int) -> None:
    """out[:STRIP] += the sum of `count` values, each times its row of the dense strip."""
    offsets = range(0, STRIP * 8, LANES * 8)
    for offset in range(0, STRIP * 8, 64):
        e.prefetch(out + offset, locality=3)
    sums = [e.zeros(F64, LANES)] * len(offsets)
    with e.loop(count, sums) as at:
        value = e.broadcast(values + at * 8, F64, LANES)
        row = dense + e.index(rows + at * 4, I32) * (STRIP * 8)
        for i, offset in enumerate(offsets):
            sums[i] = e.multiply_add(value, e.load(row + offset, F64, LANES), sums[i])
    for offset, total in zip(offsets, sums, strict=True):
        e.add_to(out + offset, total)


@kernel
def _by_column(
    data: Array, indices: Array, starts: Array, weights: Floats, places: Array
) -> tuple[Array, Array, Floats]:
    """The rows as CSC, each times the root of its weight, with column j moved to places[j]."""
    ends = np.zeros(len(places) + 2, np.int64)
    for at in range(np.uint64(starts[0]), np.uint64(starts[-1])):
        ends[np.uint64(places[np.uint64(indices[at])] + 2)] += 1
    ends = np.cumsum(ends)
    rows, values = np.empty(ends[-1], np.int32), np.empty(ends[-1])
    for row in range(len(starts) - 1):
        root = np.sqrt(weights[row]) if len(weights) else 1.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            place = np.uint64(places[np.uint64(indices[at])] + 1)
            slot = np.uint64(ends[place])
            rows[slot], values[slot] = row, root * data[at]
            ends[place] += 1
    return ends, rows, values


@kernel
def add_strips(
    data: Array, indices: Array, starts: Array, weights: Floats, out: Floats, part: int,
    parts: int, places: Array, dense: Floats,
) -> None:  # fmt: skip
    """Add the rows' weighted products, in the order of `places`, to the lower triangle of `out`.

    Every `parts`-th strip of columns is written into the zeros of `dense`, and each later column's
    entries take whole vectors of it. `out` is strips x columns x STRIP.
    """
    ends, rows, values = _by_column(data, indices, starts, weights, places)
    columns, at_dense = len(places), np.int64(dense.ctypes.data)
    at_rows, at_values = np.int64(rows.ctypes.data), np.int64(values.ctypes.data)
    for strip in range(part, len(out), parts):
        first, stop = strip * STRIP, min(strip * STRIP + STRIP, columns)
        for column in range(first, stop):
            for at in range(np.uint64(ends[column]), np.uint64(ends[column + 1])):
                dense[np.uint64(rows[at]), np.uint64(column - first)] = values[at]
        tiles = np.int64(out[strip].ctypes.data)
        for column in range(first, columns):
            start, count = ends[column], ends[column + 1] - ends[column]
            if count:
                tile = tiles + column * STRIP * 8
                _strip_tile(tile, at_dense, at_rows + start * 4, at_values + start * 8, count)
        dense.reshape(-1)[:] = 0


@kernel
def unpack_strips(
    strips: Floats, order: Array, places: Array, out: Floats, first: int, stop: int
) -> None:
    """Rows `first` to `stop` of the symmetric matrix, put back in the columns' own order."""
    line = np.empty(len(places))
    for row in range(first, stop):
        for other in range(len(places)):
            high, low = max(row, other), min(row, other)
            line[other] = strips[low // STRIP, high, low % STRIP]
        target = out[order[row]]
        for column in range(len(places)):
            target[column] = line[places[column]]
