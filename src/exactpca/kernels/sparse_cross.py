"""The column sums, squares and cross-product A'·W·A of a CSR matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels.cross import Cross, mirror_lower
from exactpca.kernels.shifted import aligned_zeros
from exactpca.kernels.sparse import SparseRows
from exactpca.kernels.threads import each, fold, spans, worker_count

_PAIR_ROWS = 2048
_STRIP_ROWS = 1024  # a dense strip of these stays in the second-level cache
_SAMPLED_ENTRIES = 2**18


def _counts(rows: SparseRows) -> Array:
    """About how many entries each column has."""
    step = rows.matrix.nnz // _SAMPLED_ENTRIES | 1
    sample = rows.indices[: rows.matrix.nnz : step]
    counts: Array = step * np.bincount(sample, minlength=rows.matrix.shape[1])
    return counts


def _works(rows: SparseRows) -> tuple[float, float]:
    """In float64 multiplications: pair by pair, and by dense strips."""
    lengths, (n, p) = np.diff(rows.matrix.indptr).astype(float), rows.matrix.shape
    pairs = 24 * float(lengths @ lengths) + n * p * p / 500
    if not rows.compiled:
        return 4 * pairs, np.inf
    strips = 2.2 * float(np.sort(_counts(rows))[::-1] @ np.arange(64.0, p + 64))
    return pairs, strips + 200 * rows.matrix.nnz + (n / 150 + 100) * p * p


def cross_work(rows: SparseRows) -> float:
    return min(_works(rows))


def cross(rows: SparseRows, weights: Floats | None, multiply: bool) -> Cross:
    if not rows.compiled:
        return _small_cross(rows.matrix, weights, multiply)
    from exactpca.kernels.sparse_cross_compiled import add_column_sums

    def add_sums(totals: Floats, run: slice) -> None:
        add_column_sums(rows.data, rows.indices, *rows.run(run, weights), totals)

    workers, zeros = worker_count(), partial(np.zeros, (rows.matrix.shape[1], 4))
    totals = np.sum(fold(rows.runs(workers), zeros, add_sums, workers), axis=0)
    sums, squares = (totals[:, :2] + totals[:, 2:]).T
    if not multiply:
        return Cross(sums, squares, None)
    pairs, strips = _works(rows)
    return Cross(
        sums, squares, (_by_pairs if pairs < strips else _by_strips)(rows, weights, workers)
    )


def _by_pairs(rows: SparseRows, weights: Floats | None, workers: int) -> Floats:
    from exactpca.kernels.sparse_cross_compiled import add_pairs

    (n, p), entries = rows.matrix.shape, (rows.data, rows.indices)
    products = np.zeros((p, p))

    def step(part: int, run: slice) -> None:
        add_pairs(*entries, *rows.run(run, weights), products, part, workers)

    _share(spans(n, _PAIR_ROWS), step, workers)
    mirror_lower(products)
    return products


def _by_strips(rows: SparseRows, weights: Floats | None, workers: int) -> Floats:
    """The fullest columns go first, as a column is multiplied only by those before it."""
    from exactpca.kernels.sparse_cross_compiled import STRIP, add_strips, unpack_strips

    (n, p), entries = rows.matrix.shape, (rows.data, rows.indices)
    order = np.argsort(-_counts(rows), kind="stable")
    places, strips = np.argsort(order), aligned_zeros((-(-p // STRIP), p, STRIP))
    dense = aligned_zeros((workers, _STRIP_ROWS, STRIP))

    def step(part: int, run: slice) -> None:
        add_strips(*entries, *rows.run(run, weights), strips, part, workers, places, dense[part])

    _share(spans(n, _STRIP_ROWS), step, workers)
    products = np.empty((p, p))
    unpack = partial(unpack_strips, strips, order, places, products)
    each(spans(p, p, workers), lambda span: unpack(span.start, span.stop), workers)
    return products


def _share(runs: list[slice], step: Callable[[int, slice], None], workers: int) -> None:
    """Each worker reads every run of rows, and fills its own part of the product."""
    each([(part, run) for part in range(workers) for run in runs], lambda job: step(*job), workers)


def _small_cross(matrix: Any, weights: Floats | None, multiply: bool) -> Cross:
    rows, columns = matrix.shape
    weights = np.ones(rows) if weights is None else weights
    sums, squares = np.zeros((2, columns))
    products = np.zeros((columns, columns)) if multiply else None
    for run in spans(rows, _PAIR_ROWS):
        part = matrix[run].astype(np.float64)
        sums += weights[run] @ part
        squares += weights[run] @ part.multiply(part)
        if products is not None:
            entries = (part.T @ part.multiply(weights[run, None])).tocoo()
            products[entries.row, entries.col] += entries.data
    return Cross(sums, squares, products)
