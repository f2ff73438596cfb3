"""Dense storage that hands out blocks, as views where it can, and is never copied whole."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from exactpca.arrays import FLOAT64, Array, Floats
from exactpca.kernels.shifted import Shifted, unshifted
from exactpca.sources.base import precision

Rows = slice | Array  # a span, or ascending row numbers
ALL = slice(None)

_COMPILED_DTYPES = frozenset(map(np.dtype, "fdbBhHiIqQlL"))
_SAFE_INTEGER = 2.0**40  # beside a smaller shift, rounding a 64-bit integer loses nothing of note


class Cells(ABC):
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    block_cells = 2**19  # how many to ask for at a time: copies should stay in cache

    @abstractmethod
    def read(self, rows: Rows, columns: slice, shift: Floats) -> Shifted:
        """A block less `shift[columns]`, in a dtype that the kernels take. Gaps are NaN."""

    @property
    def epsilon(self) -> float | Floats:
        return precision(self.dtype)

    def row_number(self, row: int) -> int:
        """Where a row stands in the user's data."""
        return row


def _shifted(values: Array, shift: Floats) -> Shifted:
    if values.dtype == FLOAT64:
        return Shifted(values, shift)
    kind, size = values.dtype.kind, values.itemsize
    if kind == "b":
        return Shifted(values.view(np.uint8), shift)
    if kind != "f" and size == 8 and np.abs(shift).max() > _SAFE_INTEGER:
        low = values & 2047  # both parts convert exactly
        return unshifted(((values - low) - shift) + low)
    if values.dtype in _COMPILED_DTYPES:
        return Shifted(values, shift)
    return unshifted((values - shift).astype(FLOAT64, copy=False))


class ArrayCells(Cells):
    """A NumPy array of any real dtype, order and stride, with an optional mask of gaps."""

    def __init__(self, values: Array, mask: Array | None = None) -> None:
        self.values, self.mask = values, mask
        self.shape, self.dtype = values.shape, values.dtype
        direct = values.dtype in _COMPILED_DTYPES or values.dtype == bool
        if mask is None and direct and values.itemsize in values.strides:
            self.block_cells = 2**19 if values.dtype.char in "lLqQ" else 2**25

    def read(self, rows: Rows, columns: slice, shift: Floats) -> Shifted:
        block = _shifted(self.values[rows, columns], shift[columns])
        if self.mask is None:
            return block
        return unshifted(np.where(self.mask[rows, columns], np.nan, block.formed()))


class Pieces:
    """One column that is stored as several arrays."""

    def __init__(self, pieces: Sequence[Array]) -> None:
        self.pieces = pieces
        self.starts = np.cumsum([0, *map(len, pieces)])
        self.dtype = np.result_type(*{piece.dtype for piece in pieces})

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, rows: Rows) -> Array:
        low, high = (rows.start, rows.stop) if isinstance(rows, slice) else (rows[0], rows[-1] + 1)
        found = []
        for index in range(
            self.starts.searchsorted(low, "right") - 1, self.starts.searchsorted(high)
        ):
            start, stop = self.starts[index : index + 2]
            if isinstance(rows, slice):
                found.append(self.pieces[index][max(low - start, 0) : high - start])
            else:
                found.append(
                    self.pieces[index][rows[slice(*rows.searchsorted([start, stop]))] - start]
                )
        return found[0] if len(found) == 1 else np.concatenate(found)


class ColumnCells(Cells):
    """The columns of a frame, each with a dtype and a home of its own."""

    def __init__(self, columns: Sequence[Array | Pieces]) -> None:
        self.columns = columns
        self.shape = len(columns[0]), len(columns)
        self.dtype = np.result_type(*{column.dtype for column in columns})
        self.block_cells = max(2**19, min(4096 * len(columns), 2**22))

    @property
    def epsilon(self) -> Floats:
        return np.array([precision(column.dtype) for column in self.columns])

    def read(self, rows: Rows, columns: slice, shift: Floats) -> Shifted:
        parts = [column[rows] for column in self.columns[columns]]
        shift = shift[columns]
        large = np.flatnonzero(np.abs(shift) > _SAFE_INTEGER)
        if len(large):
            shift = shift.copy()
            for j in large:
                parts[j], shift[j] = _shifted(parts[j][:, None], shift[j : j + 1]).formed()[:, 0], 0
        return _shifted(np.array(parts, FLOAT64 if len(large) else self.dtype).T, shift)


class ChosenRows(Cells):
    """Some of the rows of other cells."""

    def __init__(self, cells: Cells, rows: Array) -> None:
        self.cells, self.rows = cells, rows
        self.shape, self.dtype = (len(rows), cells.shape[1]), cells.dtype

    @property
    def epsilon(self) -> float | Floats:
        return self.cells.epsilon

    def row_number(self, row: int) -> int:
        return self.cells.row_number(int(self.rows[row]))

    def read(self, rows: Rows, columns: slice, shift: Floats) -> Shifted:
        return self.cells.read(self.rows[rows], columns, shift)


class SparseCells(Cells):
    """A SciPy CSR matrix, made dense a block at a time."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.shape, self.dtype = matrix.shape, matrix.dtype

    def read(self, rows: Rows, columns: slice, shift: Floats) -> Shifted:
        return _shifted(self.matrix[rows, columns].toarray(), shift[columns])
