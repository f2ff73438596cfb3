"""Compiled loops over a CSR matrix with sorted, distinct column indices."""

from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels.emit import F64, Emitter, Int, Kind, Value, inline
from exactpca.kernels.target import kernel

WIDTH = 8  # vectors at a time: one cache line for each column
_CHAINS = 4


def _entry(e: Emitter, data: Int, kind: Kind, at: Int) -> Value:
    value = e.convert(e.load(data + at * (kind.bitwidth // 8), kind, 1), kind)
    return e.shuffle(value, [0] * WIDTH)


def _line(e: Emitter, table: Int, indices: Int, index: Kind, at: Int) -> Int:
    return table + e.index(indices + at * (index.bitwidth // 8), index) * (WIDTH * 8)


@inline
def _gather_row(
    e: Emitter, score: Int, table: Int, data: Int, kind: Kind, indices: Int, index: Kind,
    first: Int, stop: Int,
) -> None:  # fmt: skip
    def add(at: Int, total: Value) -> Value:
        line = e.load(_line(e, table, indices, index, at), F64, WIDTH)
        return e.multiply_add(_entry(e, data, kind, at), line, total)

    whole = (stop - first) // _CHAINS
    sums = [e.zeros(F64, WIDTH)] * _CHAINS
    with e.loop(whole, sums) as step:
        sums[:] = [add(first + step * _CHAINS + i, total) for i, total in enumerate(sums)]
    rest = [e.add(e.add(sums[0], sums[1]), e.add(sums[2], sums[3]))]
    with e.loop(stop - first - whole * _CHAINS, rest) as step:
        rest[0] = add(first + whole * _CHAINS + step, rest[0])
    e.add_to(score, rest[0])


@inline
def _scatter_row(
    e: Emitter, score: Int, table: Int, data: Int, kind: Kind, indices: Int, index: Kind,
    first: Int, stop: Int,
) -> None:  # fmt: skip
    factor = e.load(score, F64, WIDTH)
    with e.loop(stop - first, []) as step:
        line, entry = (
            _line(e, table, indices, index, first + step),
            _entry(e, data, kind, first + step),
        )
        e.store(line, e.multiply_add(entry, factor, e.load(line, F64, WIDTH)))


@kernel
def sweep(
    data: int, kind: Any, indices: int, index: Any, starts: Array,
    vectors: int, scores: Floats, weights: Floats, out: int,
) -> None:  # fmt: skip
    """Row by row: scores += row·vectors, scores *= weights, out += row'·scores.

    `vectors` and `out` are addresses of columns x WIDTH tables, or 0 to leave that half out.
    """
    for row in range(len(scores)):
        score = np.int64(scores.ctypes.data) + row * WIDTH * 8
        first, stop = starts[row], starts[row + 1]
        if vectors:
            _gather_row(score, vectors, data, kind, indices, index, first, stop)
        if len(weights):
            for c in range(WIDTH):
                scores[row, c] *= weights[row]
        if out:
            _scatter_row(score, out, data, kind, indices, index, first, stop)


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
def add_cross(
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
