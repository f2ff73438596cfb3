"""Compiled products of a canonical CSR matrix with a few vectors."""

from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels.emit import F64, Emitter, Int, Kind, Value, inline
from exactpca.kernels.target import kernel

# A table is 2 x columns x WIDTH: a cache line of vectors for each column, then one of products.
WIDTH = 8
_LINE = WIDTH * 8
_CHAINS = 4


def _entry(e: Emitter, data: Int, kind: Kind, at: Int) -> Value:
    value = e.convert(e.load(data + at * (kind.bitwidth // 8), kind, 1), kind)
    return e.shuffle(value, [0] * WIDTH)


def _line(e: Emitter, table: Int, indices: Int, index: Kind, at: Int) -> Int:
    return table + e.index(indices + at * (index.bitwidth // 8), index) * _LINE


@inline
def _gather_row(
    e: Emitter, score: Int, table: Int, data: Int, kind: Kind, indices: Int, index: Kind,
    first: Int, stop: Int, beside: Int,
) -> None:  # fmt: skip
    def add(at: Int, total: Value) -> Value:
        line = _line(e, table, indices, index, at)
        e.prefetch(line + beside, locality=3)
        return e.multiply_add(_entry(e, data, kind, at), e.load(line, F64, WIDTH), total)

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
        line = _line(e, table, indices, index, first + step)
        entry = _entry(e, data, kind, first + step)
        e.store(line, e.multiply_add(entry, factor, e.load(line, F64, WIDTH)))


@kernel
def fill_table(table: Floats, vectors: Floats) -> None:
    for column in range(table.shape[1]):
        for c in range(WIDTH):
            table[0, column, c] = vectors[c, column] if c < len(vectors) else 0.0
            table[1, column, c] = 0


@kernel
def add_products(table: Floats, out: Floats, first: int, stop: int) -> None:
    for column in range(first, stop):
        for c in range(len(out)):
            out[c, column] += table[1, column, c]


@kernel
def sweep(
    data: int, kind: Any, indices: int, index: Any, starts: Array,
    table: Floats, scores: Floats, weights: Floats, forward: bool, back: bool,
) -> None:  # fmt: skip
    """Row by row: scores += row·vectors, scores *= weights, products += row'·scores."""
    vectors, apart = np.int64(table.ctypes.data), table.strides[0]
    for row in range(len(scores)):
        score = np.int64(scores.ctypes.data) + row * _LINE
        first, stop = starts[row], starts[row + 1]
        if forward:
            _gather_row(score, vectors, data, kind, indices, index, first, stop, apart * back)
        if len(weights):
            for c in range(WIDTH):
                scores[row, c] *= weights[row]
        if back:
            _scatter_row(score, vectors + apart, data, kind, indices, index, first, stop)
