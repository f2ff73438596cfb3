"""Sparse data in memory.

The mean is subtracted after each product, which loses no digits while it is within the column's
spread. A column whose mean is larger is over half full, so it is held dense and shifted first.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactpca.arrays import FLOAT64, Array, Floats
from exactpca.errors import CellError
from exactpca.kernels.sparse import SparseRows
from exactpca.kernels.sparse_cross import cross, cross_work
from exactpca.kernels.threads import spans
from exactpca.memory import allocate
from exactpca.sources.base import Centre, MatrixSource, Products, Work
from exactpca.sources.cells import ArrayCells, Cells, SparseCells
from exactpca.sources.dense import DenseSource, too_large
from exactpca.sources.dense_summary import centred
from exactpca.sources.summary import Detail, Summary, two_sum

_SCORE_CELLS = 2**22
_FULL = 4  # how far a squared mean may exceed the variance before its column is held dense


class _Split(NamedTuple):
    full: Array  # the numbers of the columns that are held dense
    held: Floats  # those columns, centred
    late: Floats  # the mean of the others, and 0 for these


class SparseSource(MatrixSource):
    """A canonical CSR matrix. `row_numbers` place its rows in the user's data."""

    def __init__(
        self, matrix: Any, weights: Floats | None = None, row_numbers: Array | None = None
    ) -> None:
        self.matrix, self.weights, self.row_numbers = matrix, weights, row_numbers
        self.n_rows, self.n_columns = matrix.shape
        self.dtype = matrix.dtype
        self.rows = SparseRows(matrix)
        self.compiled = self.rows.compiled
        self._last_split: tuple[Centre, _Split] | None = None

    def work(self) -> Work:
        entries, (n, p) = self.matrix.nnz, self.matrix.shape
        cross = min(self._cross_work, self._dense_cross_work())
        vector = (_entry_work(p) if self.rows.compiled else 200) * entries + 100 * (n + p)
        return Work(cross, 60 * entries * entries / p + 1500 * entries + p * n * n / 500, vector, 8)

    @cached_property
    def _cross_work(self) -> float:
        return cross_work(self.rows)

    def _dense_cross_work(self) -> float:
        return self.n_rows * self.n_columns * (self.n_columns / 2 + 150)

    def _dense(self, cells: Cells) -> DenseSource:
        source = DenseSource(cells, self.weights)
        source.compiled &= self.compiled
        return source

    def _blocks(self) -> DenseSource:
        return self._dense(SparseCells(self.matrix))

    def _full_columns(self, full: Array) -> DenseSource:
        return self._dense(ArrayCells(self.matrix[:, full].toarray()))

    def _centred_columns(self, full: Array, centre: Centre) -> Floats:
        if not len(full):
            return np.empty((self.n_rows, 0))
        own = Centre(*(part[full] for part in centre))
        return self._full_columns(full).map_rows(
            lambda block: block, own, len(full), keep_gaps=True, dtype=FLOAT64
        )

    def _split(self, centre: Centre) -> _Split:
        if self._last_split is None or self._last_split[0] is not centre:
            full = np.flatnonzero(centre.mean**2 > _FULL * centre.variances)
            late = centre.mean + centre.residual
            late[full] = 0
            self._last_split = centre, _Split(full, self._centred_columns(full, centre), late)
        return self._last_split[1]

    def refuse_cells(self, keep_gaps: bool) -> None:
        data = self.matrix.data
        bad = np.isinf(data) if keep_gaps else ~np.isfinite(data)
        if bad.any():
            at = int(bad.argmax())
            row = int(np.searchsorted(self.matrix.indptr, at, side="right")) - 1
            row = row if self.row_numbers is None else int(self.row_numbers[row])
            raise CellError(row, int(self.matrix.indices[at]), data[at])

    def summary(self, detail: Detail) -> Summary:
        multiply = detail is not Detail.COLUMNS
        if detail is Detail.FACTOR or (multiply and self._cross_work >= self._dense_cross_work()):
            self.refuse_cells(keep_gaps=False)
            return self._blocks().summary(detail)
        n, weights = self.n_rows, self.weights
        weight = float(n if weights is None else weights.sum())
        squared_weight = float(n if weights is None else weights @ weights)
        with np.errstate(all="ignore"):
            totals = cross(self.rows, weights, multiply)
            if not math.isfinite(totals.squares.sum()):
                self.refuse_cells(keep_gaps=False)
                raise too_large(totals.squares)
        offset, squares, products = centred(totals, weight)
        squares[(totals.squares == 0) & (totals.sums != 0)] = np.finfo(FLOAT64).tiny  # underflow
        # Sparse sums run through longer chains of rounding than dense ones.
        shift, rounded = np.zeros(self.n_columns), 4 * totals.squares
        full = np.flatnonzero(offset**2 > _FULL * squares / weight)
        if len(full):
            own = self._full_columns(full).summary(Detail.CROSS if multiply else Detail.COLUMNS)
            shift[full], offset[full] = two_sum(own.shift, own.offset)
            squares[full], rounded[full] = own.squares, own.rounded
            if products is not None:
                held = self._centred_columns(full, Centre(shift, offset, squares))
                beside = self.rows.sweep(None, held, weights, back=True)
                beside -= np.outer(held.sum(axis=0), offset)
                beside[:, full] = own.cross
                products[full], products[:, full] = beside, beside.T
        return Summary(n, weight, squared_weight, shift, offset, squares, rounded, products)

    def _start(self, vectors: Floats, split: _Split) -> tuple[Floats, Floats]:
        """The vectors for the sparse columns, and the part of the scores that they do not give."""
        full, held, late = split
        scores = np.empty((self.n_rows, len(vectors)))
        scores[:] = -(vectors @ late)
        if len(full):
            scores += held @ vectors[:, full].T
            vectors = vectors.copy()
            vectors[:, full] = 0
        return vectors, scores

    def _finish(self, product: Floats, scores: Floats, split: _Split) -> Floats:
        full, held, late = split
        product -= np.outer(np.ones(self.n_rows) @ scores, late)
        product[:, full] = scores.T @ held
        return product

    def normal_product(self, vectors: Floats, centre: Centre, crossed: bool = False) -> Products:
        split, products = self._split(centre), []
        if crossed:
            return self._crossed_product(vectors, centre, split)
        for group in self._groups(len(vectors)):
            sparse, scores = self._start(vectors[group], split)
            product = self.rows.sweep(sparse, scores, self.weights, back=True)
            products.append(self._finish(product, scores, split))
        return products[0] if len(products) == 1 else np.vstack(products), None

    def _crossed_product(self, vectors: Floats, centre: Centre, split: _Split) -> Products:
        count = len(vectors)
        if self.n_rows * count > 4 * _SCORE_CELLS and self.n_rows > 1:
            halves = [self._taken(half) for half in spans(self.n_rows, self.n_rows, 2)]
            first, second = (half.normal_product(vectors, centre, True) for half in halves)
            assert first[1] is not None and second[1] is not None
            return first[0] + second[0], first[1] + second[1]
        sparse, scores = self._start(vectors, split)
        self.rows.sweep(sparse, scores, None, back=False)
        weighted = scores if self.weights is None else scores * self.weights[:, None]
        product = self.rows.sweep(None, weighted, None, back=True)
        return self._finish(product, weighted, split), weighted.T @ scores

    def _groups(self, count: int) -> list[slice]:
        width = max(8, _SCORE_CELLS // max(self.n_rows, self.n_columns) // 8 * 8)
        return [slice(first, first + width) for first in range(0, count, width)]

    def project(
        self, vectors: Floats, centre: Centre, *, keep_gaps: bool = False, rough: bool = False
    ) -> Array:
        out = allocate((self.n_rows, len(vectors)), self.result_dtype, "scores")
        with np.errstate(all="ignore"):
            try:
                split = self._split(centre)
            except CellError:
                self.refuse_cells(keep_gaps)  # names the column by its number in the whole
                raise
            for group in self._groups(len(vectors)):
                sparse, scores = self._start(vectors[group], split)
                self.rows.sweep(sparse, scores, None, back=False)
                out[:, group] = scores
            if not (len(vectors) and math.isfinite(out[:, 0].sum())):
                self.refuse_cells(keep_gaps)
        return out

    def back_project(self, vectors: Floats, centre: Centre) -> Floats:
        out = allocate((len(vectors), self.n_columns), FLOAT64, "components")
        split = self._split(centre)
        for group in self._groups(len(vectors)):
            scores = np.ascontiguousarray(vectors[group].T)
            out[group] = self._finish(self.rows.sweep(None, scores, None, back=True), scores, split)
        return out

    def gram_product(
        self, vectors: Floats, centre: Centre, factors: Floats | None, crossed: bool = False
    ) -> Products:
        back = self.back_project(vectors, centre)
        weighted = back if factors is None else back * factors**2
        sparse, scores = self._start(weighted, self._split(centre))
        self.rows.sweep(sparse, scores, None, back=False)
        return scores.T, weighted @ back.T if crossed else None

    def gram(self, centre: Centre, factors: Floats | None) -> Floats:
        full, held, _ = self._split(centre)
        factors = np.ones(self.n_columns) if factors is None else factors.copy()
        held = held * factors[full]
        factors[full] = 0
        columns = SparseRows(self.matrix.T.tocsr())
        products = cross(columns, factors**2, multiply=True).products
        assert products is not None
        return products + held @ held.T if len(full) else products

    def map_rows(
        self,
        function: Callable[[Floats], Array],
        centre: Centre,
        width: int,
        *,
        keep_gaps: bool = False,
        dtype: Any = None,
    ) -> Array:
        return self._blocks().map_rows(function, centre, width, keep_gaps=keep_gaps, dtype=dtype)

    def _taken(self, rows: Array | slice) -> "SparseSource":
        numbers = np.arange(self.n_rows) if self.row_numbers is None else self.row_numbers
        weights = None if self.weights is None else self.weights[rows]
        return SparseSource(self.matrix[rows], weights, numbers[rows])

    def weighted(self, weights: Floats) -> "SparseSource":
        source = SparseSource(self.matrix, weights, self.row_numbers)
        return source if weights.all() else source._taken(weights > 0)

    def without_gaps(self) -> "SparseSource":
        self.refuse_cells(keep_gaps=True)
        gaps = np.flatnonzero(np.isnan(self.matrix.data))
        keep = np.ones(self.n_rows, bool)
        keep[np.searchsorted(self.matrix.indptr, gaps, side="right") - 1] = False
        return self._taken(keep) if len(gaps) else self


def _entry_work(columns: int) -> float:
    """One entry's share of both products with a vector: more once they outgrow the cache."""
    return 10 + 15 * min(columns / 30_000, 1)
