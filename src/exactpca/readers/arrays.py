"""Formats that are one matrix, in memory or on disk, and the transpose of any table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactpca.errors import InputError
from exactpca.readers.columns import Role, default_names, distinct_names, select
from exactpca.readers.table import Batch, Origin, ReadOptions, Table, cell_place, rows_per_batch

MAX_LOADED_BYTES = 2 << 30


@dataclass(frozen=True)
class Matrix:
    """Values that can be sliced by rows, and what is known about their rows and columns."""

    values: Any
    column_names: Sequence[str] | None = None
    row_names: Callable[[], NDArray[Any]] | None = None
    label_name: str | None = None
    annotations: Mapping[str, Callable[[], NDArray[Any]]] = field(default_factory=dict)
    stored_values: int | None = None  # if sparse
    place: Callable[[int, int], str] | None = None
    notes: Sequence[str] = ()


class ArrayTable(Table):
    def __init__(self, name: str, matrix: Matrix, options: ReadOptions) -> None:
        super().__init__(name)
        values = matrix.values
        if len(values.shape) != 2 or values.dtype.kind not in "biuf":
            raise InputError(
                f"{name} holds an array of shape {values.shape} and type {str(values.dtype)!r}. "
                "Save real numbers in two dimensions, with a row for each observation."
            )
        self._matrix = matrix
        self.n_rows, self._width = values.shape
        self.notes = list(matrix.notes)
        self.named = matrix.column_names is not None
        names = matrix.column_names or default_names(self._width)
        if len(names) != self._width:
            raise InputError(
                f"{name} has {self._width} columns but {len(names)} names. Export it again."
            )
        asked = [key for key in matrix.annotations if key in (*options.keep, options.labels)]
        self._annotations = [matrix.annotations[key] for key in asked]
        self.all_columns = distinct_names([*names, *asked], self)
        roles = [Role.NUMBER] * self._width + [Role.OTHER] * len(asked)
        self._selection = select(self, roles, options)
        self.label_column = self.label_column or matrix.label_name
        self._whole = self._selection.variables == list(range(self._width))
        if self._whole:
            self.feature_names = self.feature_names if self.named else None
            self.array = values if _in_memory(values) else None

    def _read(self, labels: bool, batch_bytes: int) -> Iterator[Batch]:
        matrix, selection = self._matrix, self._selection
        n_rows = matrix.values.shape[0]
        row_bytes = self._width * matrix.values.dtype.itemsize
        if matrix.stored_values is not None:
            row_bytes = 12 * matrix.stored_values / max(n_rows, 1)
        step = rows_per_batch(batch_bytes, row_bytes)
        # A compressed chunk is inflated whole, so batches end where chunks do.
        chunk_rows = (getattr(matrix.values, "chunks", None) or (1,))[0]
        if chunk_rows <= 8 * step:
            step = max(1, step // chunk_rows) * chunk_rows
        annotations = [load() for load in self._annotations]
        row_names = matrix.row_names() if labels and matrix.row_names else None

        def column(index: int, block: Any, rows: slice) -> NDArray[Any]:
            if index >= self._width:
                return np.asarray(annotations[index - self._width][rows])
            cells = block[:, [index]]
            dense: NDArray[Any] = cells if matrix.stored_values is None else cells.toarray()
            return dense.ravel()

        for start in range(0, n_rows, step):
            rows = slice(start, min(start + step, n_rows))
            block = matrix.values[rows]
            block = np.asarray(block) if matrix.stored_values is None else _csr(block)
            names = None if row_names is None else row_names[rows]
            if labels and selection.label is not None:
                names = column(selection.label, block, rows).astype(str).astype(object)
            yield Batch(
                block if self._whole else block[:, selection.variables],
                self._placer(start),
                names,
                {name: column(index, block, rows) for name, index in selection.kept.items()},
            )

    def _placer(self, start: int) -> Callable[[int, int], str]:
        def place(row: int, column: int) -> str:
            column = self._selection.variables[column]
            if self._matrix.place:
                return self._matrix.place(start + row, column)
            return cell_place(self.name, f"row {start + row + 1}", self.all_columns[column])

        return place


def _in_memory(values: Any) -> bool:
    return isinstance(values, np.ndarray) or hasattr(values, "tocsr")


def _csr(block: Any) -> Any:
    from scipy.sparse import csr_array

    return csr_array(block)


def check_loadable(n_bytes: int, name: str, why: str) -> None:
    if n_bytes > MAX_LOADED_BYTES:
        raise InputError(
            f"{name} must be held in memory {why}, and is over the limit of "
            f"{MAX_LOADED_BYTES >> 30} GB for that. Save it with a row for each observation, as "
            "Parquet, .npy or .h5ad with CSR."
        )


def open_npy(origin: Origin, options: ReadOptions) -> Table:
    return ArrayTable(origin.name, Matrix(np.load(origin.path, mmap_mode="r")), options)


def transposed(open_with: Callable[[ReadOptions], Table], options: ReadOptions) -> Table:
    """The file's rows as variables. `labels` names the file's column that holds their names."""
    upright = replace(options, columns=None, exclude=(), keep=())
    table = open_with(upright)
    in_file = set(table.all_columns if table.named else ()).intersection(options.exclude)
    if in_file:
        table = open_with(replace(upright, exclude=tuple(in_file)))

    batches, n_bytes = [], 0
    for batch in table.batches(labels=True):
        batches.append(batch)
        if table.array is None:
            dense = isinstance(batch.values, np.ndarray)
            n_bytes += batch.values.nbytes if dense else 12 * batch.values.nnz
            check_loadable(2 * n_bytes, table.name, "twice to be transposed")
    if not batches:
        raise InputError(f"{table.name} has no rows of data. Check that it was saved in full.")
    blocks = [batch.values for batch in batches]
    if isinstance(blocks[0], np.ndarray):
        values = (np.concatenate(blocks) if table.array is None else table.array).T
    else:
        from scipy.sparse import vstack

        values = vstack(blocks).T.tocsr()
    places = [(batch.first_row, batch.place) for batch in batches]

    def place(row: int, column: int) -> str:
        first_row, in_batch = next(entry for entry in reversed(places) if entry[0] <= column)
        return in_batch(column - first_row, row)

    names = [str(name) for batch in batches if batch.labels is not None for name in batch.labels]
    matrix = Matrix(
        values,
        names or None,
        (lambda: np.array(table.feature_names, dtype=object)) if table.named else None,
        stored_values=getattr(values, "nnz", None),
        place=place,
        notes=[*table.notes, "The file is transposed: each of its columns is an observation."],
    )
    exclude = [name for name in options.exclude if name not in in_file]
    result = ArrayTable(table.name, matrix, replace(options, labels=None, exclude=exclude))
    result.ignored_columns.update(table.ignored_columns)
    return result
