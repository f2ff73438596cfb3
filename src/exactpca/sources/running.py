"""A summary that grows batch by batch, and is exact even if no batch can be read again.

A cross-product squares the condition number. So a batch's is kept only while the running scatter
is far from singular beside the rounding, and otherwise the batch is folded in as a QR factor.
"""

from typing import Any, NamedTuple

import numpy as np

from exactpca import memory
from exactpca.arrays import Array, Floats
from exactpca.kernels.threads import serial, single_threaded_blas
from exactpca.sources.base import Source, precision
from exactpca.sources.cells import ALL, ArrayCells
from exactpca.sources.dense import COMPILED_CELLS, DenseSource
from exactpca.sources.sparse import SparseSource
from exactpca.sources.summary import ROUNDING, Detail, Summary, two_sum

DEFAULT_TOL = 1e-9
SMALL_BATCH_BYTES = 2**18  # a smaller batch is done before another thread has woken
_WAITING_BYTES = 2**22
_DIRECT_BYTES = 2**21  # a batch this large repays its own summary
_ENTRY_BYTES = 200  # Python's own, for each waiting batch
_MATRIX_COPIES = 5
_LEAST_SPARSE_COLUMNS = 256
_SPARSE_SHARE = 0.1
_LARGEST = np.float64(1e130)  # no sum of smaller squares overflows
_LEAST_RESIDUAL = 1e-24  # of a mean; an integer's last digit is more


class Precision(NamedTuple):
    """The type that holds all the batches so far, and how finely their columns were recorded."""

    dtype: np.dtype[Any]
    epsilon: float | Floats

    def joined(self, other: "Precision | None") -> "Precision":
        if other is None:
            return self
        if other.dtype != self.dtype:
            dtype = np.result_type(self.dtype, other.dtype)
            return Precision(dtype, precision(dtype))
        if isinstance(self.epsilon, float) and isinstance(other.epsilon, float):
            return self if self.epsilon <= other.epsilon else other
        return Precision(self.dtype, np.minimum(self.epsilon, other.epsilon))


def no_rows(columns: int) -> Summary:
    return Summary(0, 0.0, 0.0, *np.zeros((4, columns)))


def part_summary(source: Source, detail: Detail) -> Summary:
    """A summary whose constant columns stay exactly constant through merges."""
    if source.n_rows == 0:
        return no_rows(source.n_columns)
    summary = source.summary(detail)
    constant = summary.squares == 0
    if not constant.any():
        return summary
    mean, residual = two_sum(summary.shift, summary.offset)
    residual[np.abs(residual) < _LEAST_RESIDUAL * np.abs(mean)] = 0
    return summary._replace(
        shift=np.where(constant, mean, summary.shift),
        offset=np.where(constant, residual, summary.offset),
        rounded=np.where(constant, 0, summary.rounded),
    )


def use_kernels(source: Source, large_job: bool) -> Source:
    """A part judges by its own size whether Numba is worth loading; the whole job knows better."""
    if large_job and isinstance(source, DenseSource):
        source.compiled = True
    return source


class RunningSummary:
    """Small batches wait, as copies, until there are enough to repay p x p work.

    A call that raises leaves the summary as it was. `guard_tol` is the accuracy to keep without
    a second pass, or None if one can be made.
    """

    def __init__(
        self, columns: int, detail: Detail = Detail.CROSS, guard_tol: float | None = DEFAULT_TOL
    ) -> None:
        self.columns, self.detail, self.guard_tol = columns, detail, guard_tol
        self.count = 0
        self.precision: Precision | None = None
        self._folded = no_rows(columns)
        self._waiting: dict[tuple[str, bool], list[tuple[Any, Floats | None]]] = {}
        self._waiting_bytes = 0
        self._singular = False  # whether the last cross-product had to be thrown away
        self._matrix_bytes = 0 if detail is Detail.COLUMNS else 8 * columns * columns

    @classmethod
    def resumed(cls, summary: Summary, kind: Precision, guard_tol: float) -> "RunningSummary":
        running = cls(len(summary.shift), guard_tol=guard_tol)
        running._folded, running.count, running.precision = summary, summary.count, kind
        return running

    def add(self, source: Source) -> None:
        """Take in rows that can be read twice during this call. They are not referred to later."""
        if source.n_rows == 0:
            return
        rows = self._copy_of(source)
        if rows is None:
            before, self._folded = self._folded, self._with(self._folded, self._prepared(source))
            self.count += self._folded.count - before.count
        else:
            self._hold(rows, getattr(source, "weights", None))
            self.count += rows.shape[0]
        self.precision = Precision(source.dtype, source.epsilon).joined(self.precision)

    def absorb(self, other: "RunningSummary") -> None:
        """Take in all the rows of `other`."""
        if other.precision is None:
            return
        summary = other.summary()
        merged = self._folded.merge(summary)
        if self._folded.count and merged.factor is None and not self._is_safe(merged):
            # The distance between the two means is what does the harm: it goes into a factor.
            merged = self._folded.merge(summary.factored())
        self._folded, self.count = merged, self.count + other.count
        self.precision = other.precision.joined(self.precision)

    def summary(self) -> Summary:
        folded = self._folded
        for batches in self._waiting.values():
            folded = self._with_waiting(folded, batches)
        self._folded, self._waiting, self._waiting_bytes = folded, {}, 0
        return folded

    def wide_rows(self) -> Source | None:
        """All the rows, if they still wait and are fewer than the columns or sparse."""
        if self._folded.count or len({dtype for dtype, _ in self._waiting}) != 1:
            return None
        if self.count >= self.columns and not any(sparse for _, sparse in self._waiting):
            return None
        return _stacked([batch for batches in self._waiting.values() for batch in batches])

    def _copy_of(self, source: Source) -> Any:
        """The rows, if they are few and no later sum of them can fail."""
        most = max(_DIRECT_BYTES, 2 * self._matrix_bytes)
        if isinstance(source, SparseSource):
            rows, values = source.matrix, source.matrix.data
            if 12 * rows.nnz >= most:
                return None
        elif isinstance(source, DenseSource) and source.size * source.dtype.itemsize < most:
            cells, span = source.cells, slice(0, source.n_rows)
            if isinstance(cells, ArrayCells) and cells.mask is None:
                rows = values = cells.values
            else:
                rows = values = cells.read(span, ALL, np.zeros(self.columns)).values
            if rows.dtype != source.dtype or np.abs(rows[0]).max() > 2**40:
                # Reading may have rounded long integers, which only a shift keeps whole.
                rows = rows if isinstance(cells, ArrayCells) and rows is cells.values else None
        else:
            return None
        if rows is None or (values.dtype.kind == "f" and values.size and not _moderate(values)):
            return None
        return _compact_copy(rows) if isinstance(rows, np.ndarray) else rows.copy()

    def _hold(self, rows: Any, weights: Floats | None) -> None:
        sparse = not isinstance(rows, np.ndarray)
        size = _ENTRY_BYTES + (12 * rows.nnz + 8 * rows.shape[0] if sparse else rows.nbytes)
        if self._waiting_bytes >= max(_WAITING_BYTES, 2 * self._matrix_bytes):
            self.summary()
        self._require(2 * (self._waiting_bytes + size))
        self._waiting.setdefault((rows.dtype.str, sparse), []).append((rows, weights))
        self._waiting_bytes += size

    def _require(self, size: float) -> None:
        if size > _WAITING_BYTES and self.guard_tol is not None:
            remedy = "Pass exactpca.fit data that can be read again, such as a file."
            memory.require(size, f"A running summary of {self.columns:,} columns", remedy)

    def _with_waiting(self, folded: Summary, batches: list[tuple[Any, Floats | None]]) -> Summary:
        source = _stacked(batches)
        if self._waiting_bytes > len(batches) * SMALL_BATCH_BYTES:
            return self._with(folded, self._prepared(source))
        # Whoever sends a few rows at a time wants no pause for Numba, and no threads.
        source.compiled = False
        if isinstance(source, SparseSource):
            source.rows.compiled = False
        with serial():
            return self._with(folded, source)

    def _prepared(self, source: Source) -> Source:
        cells = (self.count + (source.n_rows or 0)) * self.columns
        return use_kernels(source, cells >= COMPILED_CELLS)

    def _with(self, folded: Summary, source: Source) -> Summary:
        count = folded.count + (self.columns + 1 if source.n_rows is None else source.n_rows)
        if self.guard_tol is None or self.detail is Detail.COLUMNS:
            return folded.merge(part_summary(source, self.detail))
        self._require(8 * _MATRIX_COPIES * min(count, self.columns) * self.columns)
        hopeful = count > self.columns and (not self._singular or self._is_safe(folded))
        if hopeful and self.detail is not Detail.FACTOR:
            merged = folded.merge(part_summary(source, Detail.CROSS))
            self._singular = not self._is_safe(merged)
            if not self._singular:
                return merged
        return folded.merge(part_summary(source, Detail.FACTOR))

    def _is_safe(self, summary: Summary) -> bool:
        """Whether rounding is under half of `guard_tol` of the scatter in every direction.

        More rows only add to the scatter, so a cross-product that was safe stays so.
        """
        if self.guard_tol is None or not summary.count:
            return True
        varying = np.flatnonzero(summary.squares)
        lengths = np.sqrt(np.maximum(summary.rounded, summary.squares)[varying])
        unit = summary.scatter()
        unit = unit[np.ix_(varying, varying)] if len(varying) < self.columns else unit.copy()
        unit /= lengths
        unit /= lengths[:, None]
        unit.flat[:: len(unit) + 1] -= 2 * ROUNDING / self.guard_tol
        try:
            if len(unit) < 32 or len(unit) > 1000:
                np.linalg.cholesky(unit)
            else:  # BLAS's threads gain nothing here, and then spin while ours work
                with single_threaded_blas():
                    np.linalg.cholesky(unit)
        except np.linalg.LinAlgError:
            return False
        return True


def _moderate(values: Array) -> bool:
    return bool(values.min() > -_LARGEST and values.max() < _LARGEST)


def _compact_copy(rows: Array) -> Any:
    """A small sparse batch arrives dense, and many of them together must not stay so."""
    if (
        rows.shape[1] >= _LEAST_SPARSE_COLUMNS
        and rows.dtype.char not in "?eg"
        and rows.dtype.isnative
        and all(np.count_nonzero(part) <= _SPARSE_SHARE * part.size for part in (rows[0], rows))
    ):
        from scipy.sparse import csr_array

        return csr_array(rows)
    return rows.copy(order="K")


def _stacked(batches: list[tuple[Any, Floats | None]]) -> Source:
    blocks, weights = [rows for rows, _ in batches], None
    if any(given is not None for _, given in batches):
        weights = np.concatenate([np.ones(b.shape[0]) if w is None else w for b, w in batches])
    if all(isinstance(block, np.ndarray) for block in blocks):
        return DenseSource(ArrayCells(np.concatenate(blocks)), weights)
    from scipy.sparse import csr_array, vstack

    blocks = [csr_array(block) if isinstance(block, np.ndarray) else block for block in blocks]
    return SparseSource(vstack(blocks, format="csr"), weights)
