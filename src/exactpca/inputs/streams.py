"""Iterables of batches, Arrow readers and Polars queries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from numbers import Number
from typing import Any

import numpy as np

from exactpca.errors import InputError
from exactpca.inputs.opened import Opened, as_is
from exactpca.inputs.tables import batch_bytes, resuming
from exactpca.inputs.weights import checked_weights
from exactpca.sources.base import MatrixSource, Source
from exactpca.sources.cells import ArrayCells, ColumnCells
from exactpca.sources.dense import DenseSource
from exactpca.sources.partitioned import Part, PartitionedSource
from exactpca.sources.running import SMALL_BATCH_BYTES
from exactpca.sources.sparse import SparseSource

OpenBatch = Callable[[Any, Sequence[str] | None], Opened]
# Gives rows that may be worked on while the next batch is read, or None to work on them in turn.
Aside = Callable[[Source], Source | None]
_MOST_COPIED_BATCHES = 8


class Batches:
    """Opens streams whose batches `open_batch` understands."""

    def __init__(
        self, open_batch: OpenBatch, wanted: Sequence[str] | None, budget: float | None
    ) -> None:
        self.open_batch, self.wanted, self.size = open_batch, wanted, batch_bytes(budget)

    def of_list(self, batches: Sequence[Any]) -> Opened:
        """Batches that are all in memory, so there is no reading to overlap with."""
        sample = self._open(batches[0], 0)._replace(wrap=as_is)
        return self._stream(lambda: batches, sample, True, _in_turn)

    def of_iterable(self, start: Callable[[], Iterable[Any]], rereadable: bool) -> Opened:
        """Only the first batch is taken, to learn the columns."""
        batches = iter(start())
        read = list(islice(batches, 1))
        if not read:
            raise InputError("The stream has no batches. It may have been read already.")
        sample = self._open(read[0], 0)._replace(wrap=as_is)
        passes = resuming(read, batches, start if rereadable else _spent)
        return self._stream(passes, sample, rereadable, self._copied)

    def of_arrow(self, data: Any) -> Opened:
        import pyarrow as pa

        reader = data
        if not isinstance(data, pa.RecordBatchReader):
            reader = pa.RecordBatchReader.from_stream(data)
        empty_row = pa.Table.from_arrays(
            [pa.nulls(1, t) for t in reader.schema.types], reader.schema.names
        )
        sample = self.open_batch(empty_row, self.wanted)
        return self._stream(resuming([], iter(reader), _spent), sample, False, self._copied)

    def of_query(self, query: Any) -> Opened:
        import polars as pl

        schema = query.collect_schema()
        empty_row = pl.DataFrame({name: pl.Series([None], dtype=t) for name, t in schema.items()})
        sample = self.open_batch(empty_row, self.wanted)
        if self.wanted is not None and sample.weight_column is None:
            query = query.select(pl.nth([schema.names().index(name) for name in self.wanted]))
        rows = max(1, self.size // (8 * sample.source.n_columns))
        passes = partial(query.collect_batches, chunk_size=rows)
        return self._stream(passes, sample, True, lambda source: source)

    def _open(self, batch: Any, index: int) -> Opened:
        listed = isinstance(batch, list | tuple) and len(batch) > 0
        if listed and (batch[0] is None or isinstance(batch[0], Number)):
            batch = [batch]
        elif isinstance(batch, np.ndarray) and batch.ndim == 1:
            batch = batch[None]
        try:
            return self.open_batch(batch, self.wanted)
        except InputError as error:
            raise InputError(f"In batch {index} (counting from 0): {error}") from None

    def _stream(
        self, start: Callable[[], Iterable[Any]], sample: Opened, rereadable: bool, aside: Aside
    ) -> Opened:
        names, width = sample.labels.feature_names, sample.source.n_columns

        def parts(batches: Iterable[Any]) -> Iterator[Part]:
            for index, batch in enumerate(batches):
                opened = self._open(batch, index)
                own = opened.labels.feature_names
                if names and own and own != names and set(own) == set(names):
                    opened = self.open_batch(batch, names)
                check_columns(f"Batch {index} (counting from 0)", opened, names, width)
                yield self._part(opened, index, aside)

        source = PartitionedSource(lambda: parts(start()), sample.source, None, rereadable)
        return Opened(source, sample.labels, sample.wrap, weight_column=sample.weight_column)

    def _part(self, opened: Opened, index: int, aside: Aside) -> Part:
        source, weights = opened.source, opened.weights
        if not isinstance(source, MatrixSource):
            raise InputError(
                f"Batch {index} (counting from 0) is a list of tables, or is not in memory. Yield "
                "one array or frame at a time."
            )
        if weights is not None:
            weights = checked_weights(
                weights, None, lambda row: f"row {row} of batch {index} (counting from 0)"
            )
        own = aside(source)
        return Part(own or source, opened.place, weights, borrowed=own is None)

    def _copied(self, source: Source) -> Source | None:
        """The next batch may be written into the same memory, so only a copy is worked on aside."""
        if isinstance(source, SparseSource):
            return (
                SparseSource(source.matrix.copy()) if self._repays(12 * source.matrix.nnz) else None
            )
        if not (
            isinstance(source, DenseSource) and self._repays(source.size * source.dtype.itemsize)
        ):
            return None
        cells = source.cells
        if isinstance(cells, ColumnCells):
            columns = [column[slice(0, source.n_rows)] for column in cells.columns]
            if all(column.dtype == cells.dtype for column in columns):
                return DenseSource(ArrayCells(np.array(columns).T))
            return DenseSource(ColumnCells([column.copy() for column in columns]))
        if isinstance(cells, ArrayCells) and cells.mask is None:
            return DenseSource(ArrayCells(cells.values.copy(order="K")))
        return None

    def _repays(self, size: int) -> bool:
        return SMALL_BATCH_BYTES <= size <= _MOST_COPIED_BATCHES * self.size


def check_columns(what: str, opened: Opened, names: Sequence[str] | None, width: int) -> None:
    """Refuse rows whose columns are not those of the rows before."""
    own = opened.labels.feature_names
    if names and own and (odd := set(names) ^ set(own)):
        name = min(odd)
        raise InputError(
            f"{what} {'has' if name in own else 'lacks'} the column {name!r}, unlike the rows "
            "before it. All must have the same columns."
        )
    if opened.source.n_columns != width:
        raise InputError(
            f"{what} has {opened.source.n_columns} columns, but the rows before it have {width}."
        )


def _spent() -> Iterable[Any]:
    raise InputError("This stream has been read already. Pass a fresh one, or a file.")


def _in_turn(source: Source) -> None:
    return None
