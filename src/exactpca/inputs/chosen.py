"""Some of the columns of a matrix, opened without copying a large one."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.errors import InputError
from exactpca.inputs.arrays import check_shape, real_values
from exactpca.inputs.opened import Opened
from exactpca.inputs.opening import open_data
from exactpca.kernels.shifted import Shifted
from exactpca.labels import Labels, positions_of
from exactpca.sources.cells import ALL, ArrayCells, Cells, Rows
from exactpca.sources.dense import DenseSource

SMALL_BYTES = 2**26  # a copy this small is quicker than choosing block by block


class ChosenColumns(Cells):
    """Columns of an array whose axes after the first count as one, whatever their strides."""

    def __init__(self, values: Array, columns: Array) -> None:
        self.values, self.columns = values, columns
        self.shape, self.dtype = (len(values), len(columns)), values.dtype
        self.places = np.unravel_index(columns, values.shape[1:])

    def block(self, rows: Rows, columns: slice = ALL) -> Array:
        if isinstance(rows, slice) and self.values.flags.c_contiguous:
            flat = self.values.reshape(len(self.values), np.prod(self.values.shape[1:]))
            return flat[rows].take(self.columns[columns], axis=1)
        lines = rows if isinstance(rows, slice) else rows[:, None]
        return self.values[(lines, *(axis[columns] for axis in self.places))]

    def read(self, rows: Rows, columns: slice, shift: Floats) -> Shifted:
        return ArrayCells(self.block(rows, columns)).read(ALL, ALL, shift[columns])


class _SlicedRows:
    """What `ArrayTable` asks of a matrix, given a way to read a span of its rows."""

    def __init__(self, read: Callable[[slice], Any], shape: tuple[int, int], dtype: Any) -> None:
        self._read, self.shape, self.dtype = read, shape, dtype

    def __getitem__(self, rows: slice) -> Any:
        return self._read(rows)


def open_columns(values: Array, columns: Array) -> Opened:
    check_shape((len(values), len(columns)))
    if values.dtype.kind not in "fiub":
        return open_data(ChosenColumns(values, columns).block(ALL))
    cells = ChosenColumns(real_values(values), columns)
    if is_all(columns, values[:1].size) and (values.ndim == 2 or values.flags.c_contiguous):
        return open_data(values.reshape(cells.shape))
    if len(values) * len(columns) * values.itemsize <= SMALL_BYTES:
        return open_data(cells.block(ALL))
    return Opened(DenseSource(cells))


def open_rows(
    read: Callable[[slice], Any],
    rows: int,
    names: Sequence[str],
    dtype: Any,
    stored_values: int | None = None,
) -> Opened:
    """A matrix that is read a span of rows at a time. It is sparse if it has `stored_values`."""
    from exactpca.readers.arrays import ArrayTable, Matrix
    from exactpca.readers.table import ReadOptions

    def place(row: int, column: int) -> str:
        return f"row {row} (counting from 0), column {names[column]!r}"

    check_shape((rows, len(names)))
    values = _SlicedRows(read, (rows, len(names)), dtype)
    matrix = Matrix(values, stored_values=stored_values, place=place)
    return open_data(ArrayTable("the data", matrix, ReadOptions()))


def is_all(columns: Array, count: int) -> bool:
    return np.array_equal(columns, np.arange(count))


def columns_named(wanted: Sequence[str], names: Sequence[str], remedy: str) -> Array:
    if tuple(wanted) == tuple(names):
        return np.arange(len(names))
    counts = Counter(names)
    if twice := [name for name in wanted if counts[name] > 1]:
        raise InputError(f"Several columns are named {twice[0]!r}. {remedy}")
    return np.array(positions_of(wanted, names), np.intp)


def named(opened: Opened, names: Sequence[str]) -> Opened:
    return opened._replace(labels=Labels(tuple(names)))
