"""Products with a canonical CSR matrix: SciPy's when it is small, compiled and threaded if not."""

from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels.cross import Cross, mirror_lower
from exactpca.kernels.shifted import address, aligned_zeros
from exactpca.kernels.threads import each, fold, spans, worker_count

COMPILED_ENTRIES = 2**18
_STEP_ENTRIES = 2**23
_CROSS_ROWS = 2048
_NO_WEIGHTS = np.empty(0)


class SparseRows:
    """A CSR matrix A. Vectors are rows, as everywhere, and scores are rows x vectors."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.compiled = matrix.nnz >= COMPILED_ENTRIES
        self.data, self.indices = map(np.ascontiguousarray, (matrix.data, matrix.indices))

    def _runs(self, workers: int) -> list[slice]:
        """Runs of rows with about equally many entries."""
        starts = self.matrix.indptr
        marks = [span.start for span in spans(int(starts[-1]), _STEP_ENTRIES, workers)]
        edges = [0, *np.searchsorted(starts, marks[1:]).tolist(), len(starts) - 1]
        return list(map(slice, edges, edges[1:]))

    def _run(self, rows: slice, weights: Floats | None) -> tuple[Array, Floats]:
        starts = self.matrix.indptr[rows.start : rows.stop + 1].astype(np.int64)
        return starts, _NO_WEIGHTS if weights is None else weights[rows]

    def sweep(
        self, vectors: Floats | None, scores: Floats, weights: Floats | None, back: bool
    ) -> Floats:
        """scores += A·V' if there are `vectors`; scores *= weights; return scores'·A if `back`."""
        count, columns = scores.shape[1], self.matrix.shape[1]
        product = np.empty((count * back, columns))
        if not self.compiled:
            if vectors is not None:
                scores += self.matrix @ vectors.T
            if weights is not None:
                scores *= weights[:, None]
            return (self.matrix.T @ scores).T if back else product
        from exactpca.kernels.sparse_compiled import WIDTH

        for first in range(0, count, WIDTH):
            group = slice(first, first + WIDTH)
            chosen = None if vectors is None else vectors[group]
            self._sweep_group(chosen, scores[:, group], weights, product[group])
        return product

    def _sweep_group(
        self, vectors: Floats | None, scores: Floats, weights: Floats | None, product: Floats
    ) -> None:
        from exactpca.kernels.sparse_compiled import WIDTH, sweep

        count, shape, back = scores.shape[1], (self.matrix.shape[1], WIDTH), len(product) > 0
        table = aligned_zeros(shape)
        if vectors is not None:
            table[:, :count] = vectors.T

        def step(out: Floats, rows: slice) -> None:
            own = scores[rows]
            if count < WIDTH or not own.flags.c_contiguous:
                own = np.zeros((len(own), WIDTH))
                own[:, :count] = scores[rows]
            starts, factors = self._run(rows, weights)
            sweep(
                address(self.data), self.data.dtype.type(0),
                address(self.indices), self.indices.dtype.type(0), starts,
                0 if vectors is None else address(table), own, factors, address(out) * back,
            )  # fmt: skip
            scores[rows] = own[:, :count]

        workers = worker_count()
        total, *others = fold(self._runs(workers), lambda: aligned_zeros(shape), step, workers)
        if back:
            for other in others:
                total += other
            product[:] = total[:, :count].T

    def cross(self, weights: Floats | None, multiply: bool) -> Cross:
        """The weighted column sums and squares, and A'·W·A if `multiply`."""
        rows, columns = self.matrix.shape
        if not self.compiled:
            return self._small_cross(np.ones(rows) if weights is None else weights, multiply)
        from exactpca.kernels.sparse_compiled import add_column_sums, add_cross

        def add_sums(totals: Floats, run: slice) -> None:
            add_column_sums(self.data, self.indices, *self._run(run, weights), totals)

        workers = worker_count()
        totals = np.sum(
            fold(self._runs(workers), lambda: np.zeros((columns, 4)), add_sums, workers), axis=0
        )
        sums, squares = (totals[:, :2] + totals[:, 2:]).T
        if not multiply:
            return Cross(sums, squares, None)
        products = np.zeros((columns, columns))
        for run in spans(rows, _CROSS_ROWS):
            arguments = self.data, self.indices, *self._run(run, weights), products
            each(range(workers), lambda part, a=arguments: add_cross(*a, part, workers), workers)  # type: ignore[misc]
        mirror_lower(products)
        return Cross(sums, squares, products)

    def _small_cross(self, weights: Floats, multiply: bool) -> Cross:
        rows, columns = self.matrix.shape
        sums, squares = np.zeros((2, columns))
        products = np.zeros((columns, columns)) if multiply else None
        for run in spans(rows, _CROSS_ROWS):
            part = self.matrix[run].astype(np.float64)
            sums += weights[run] @ part
            squares += weights[run] @ part.multiply(part)
            if products is not None:
                entries = (part.T @ part.multiply(weights[run, None])).tocoo()
                products[entries.row, entries.col] += entries.data
        return Cross(sums, squares, products)
