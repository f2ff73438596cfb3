"""Files, and arrays on disk: in memory if they are small or wide, and otherwise a stream."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from exactpca import memory
from exactpca.errors import InputError
from exactpca.inputs.arrays import dense_source, sparse_source
from exactpca.inputs.opened import Opened
from exactpca.inputs.weights import checked_weights
from exactpca.labels import Labels
from exactpca.readers import BATCH_BYTES, Batch, ReadOptions, Table, open_table
from exactpca.sources.base import Source
from exactpca.sources.partitioned import Part, PartitionedSource

_BATCH_SHARE = 1 / 16  # of the budget: two batches are alive at once, each in several forms
_LOADED_SHARE = 1 / 4  # joining the batches takes as much again
_LEAST_BATCH_BYTES = 2**12


def batch_bytes(budget: float | None) -> int:
    return int(max(_LEAST_BATCH_BYTES, min(BATCH_BYTES, _BATCH_SHARE * (budget or memory.limit()))))


def open_file(
    data: Any, wanted: Sequence[str] | None, weights: str | None, budget: float | None
) -> Opened:
    """`data` is a `Table`, or whatever `open_table` takes."""
    table = data if isinstance(data, Table) else open_table(data)
    changes: dict[str, Any] = {}
    if wanted is not None and table.named and table.feature_names != tuple(wanted):
        changes = {"columns": tuple(wanted), "exclude": ()}
    if weights is not None:
        options = table.options
        excluded = changes.get("exclude", options.exclude)
        changes |= {"keep": (*options.keep, weights), "exclude": (*excluded, weights)}
    return _opened(table.reopened(**changes) if changes else table, weights, budget)


def open_stored(array: Any, budget: float | None) -> Opened:
    """An h5py dataset or a Zarr array."""
    from exactpca.readers.arrays import ArrayTable
    from exactpca.readers.hierarchical import dataset_matrix

    name = f"the dataset {array.name!r}"
    return _opened(ArrayTable(name, dataset_matrix(array), ReadOptions()), None, budget)


def values_source(values: Any) -> Source:
    return dense_source(values) if isinstance(values, np.ndarray) else sparse_source(values)


def batch_part(batch: Batch, weights: str | None = None) -> Part:
    def row_place(row: int) -> str:
        return f"{batch.place(row, 0).rpartition(', column ')[0]}, column {weights!r}"

    column = None if weights is None else checked_weights(batch.kept[weights], None, row_place)
    return Part(values_source(batch.values), batch.place, column, batch)


def _opened(table: Table, weights: str | None, budget: float | None) -> Opened:
    size = batch_bytes(budget)
    labels = Labels(table.feature_names if table.named else None)
    opened = partial(Opened, labels=labels, table=table, weight_column=weights)
    if table.array is not None and weights is None:
        return opened(values_source(table.array), place=partial(_array_place, table))

    batches = table.batches(batch_bytes=size)
    read, ended = _leading(batches, table, size, _LOADED_SHARE * (budget or memory.limit()))
    if not read:
        raise InputError(f"{table.name} has no rows of data. Check that it was saved in full.")
    if ended:
        source, place = _joined(read)
        columns = [batch_part(batch, weights).weights for batch in read if weights is not None]
        return opened(source, place=place, weights=np.hstack(columns) if columns else None)  # type: ignore[arg-type]

    sample = values_source(read[0].values)
    passes = resuming(read, batches, partial(table.batches, batch_bytes=size))
    parts = partial(batch_part, weights=weights)
    return opened(PartitionedSource(lambda: map(parts, passes()), sample, table.n_rows))


def resuming(
    read: list[Any], rest: Iterator[Any], again: Callable[[], Iterable[Any]]
) -> Callable[[], Iterable[Any]]:
    """Passes, of which the first goes on from what has been read already."""

    def first() -> Iterator[Any]:
        while read:
            yield read.pop(0)
        yield from rest

    unused = [first()]
    return lambda: unused.pop() if unused else again()


def _leading(
    batches: Iterator[Batch], table: Table, small: float, most: float
) -> tuple[list[Batch], bool]:
    """The first batches, and whether they are all. Wide data is read on, for the Gram route."""
    read, size, rows = [], 0, 0
    for batch in batches:
        values = batch.values
        read.append(batch)
        rows += values.shape[0]
        size += values.nbytes if isinstance(values, np.ndarray) else 12 * values.nnz
        expected = max(rows, table.n_rows or 0)
        room = most if expected < table.n_columns else small
        if size * expected / rows > room and rows != table.n_rows:
            return read, False
    return read, True


def _joined(batches: list[Batch]) -> tuple[Source, Callable[[int, int], str]]:
    blocks = [batch.values for batch in batches]
    starts, places = [batch.first_row for batch in batches], [batch.place for batch in batches]

    def place(row: int, column: int) -> str:
        index = bisect_right(starts, row) - 1
        return places[index](row - starts[index], column)

    if all(isinstance(block, np.ndarray) for block in blocks):
        return dense_source(blocks[0] if len(blocks) == 1 else np.concatenate(blocks)), place
    from scipy.sparse import csr_array, vstack

    return sparse_source(vstack([csr_array(block) for block in blocks])), place


def _array_place(table: Table, row: int, column: int) -> str:
    """The first batch of one array can place any of its rows."""
    return next(table.batches()).place(row, column)
