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
from exactpca.sources.sparse import SparseSource

OpenBatch = Callable[[Any, Sequence[str] | None], Opened]
_LEAST_ASIDE_BYTES = 2**18  # a smaller batch is done before another thread has woken


class Batches:
    """Opens streams whose batches `open_batch` understands."""

    def __init__(
        self, open_batch: OpenBatch, wanted: Sequence[str] | None, budget: float | None
    ) -> None:
        self.open_batch, self.wanted, self.size = open_batch, wanted, batch_bytes(budget)

    def of_iterable(self, start: Callable[[], Iterable[Any]], rereadable: bool) -> Opened:
        """Only the first batch is taken, to learn the columns."""
        batches = iter(start())
        read = list(islice(batches, 1))
        if not read:
            raise InputError("The stream has no batches. It may have been read already.")
        sample = self._open(read[0], 0)._replace(wrap=as_is)
        return self._stream(
            resuming(read, batches, start if rereadable else _spent), sample, rereadable
        )

    def of_arrow(self, data: Any) -> Opened:
        import pyarrow as pa

        reader = data
        if not isinstance(data, pa.RecordBatchReader):
            reader = pa.RecordBatchReader.from_stream(data)
        empty_row = pa.Table.from_arrays(
            [pa.nulls(1, t) for t in reader.schema.types], reader.schema.names
        )
        sample = self.open_batch(empty_row, self.wanted)
        return self._stream(resuming([], iter(reader), _spent), sample, False)

    def of_query(self, query: Any) -> Opened:
        import polars as pl

        sample = self.open_batch(pl.DataFrame(schema=query.collect_schema()).clear(1), self.wanted)
        if self.wanted is not None and sample.weight_column is None:
            query = query.select(
                [pl.nth(query.collect_schema().names().index(n)) for n in self.wanted]
            )
        rows = max(1, self.size // (8 * sample.source.n_columns))
        return self._stream(partial(query.collect_batches, chunk_size=rows), sample, True)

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
        self, start: Callable[[], Iterable[Any]], sample: Opened, rereadable: bool
    ) -> Opened:
        names, width = sample.labels.feature_names, sample.source.n_columns

        def parts(batches: Iterable[Any]) -> Iterator[Part]:
            for index, batch in enumerate(batches):
                opened = self._open(batch, index)
                own = opened.labels.feature_names
                if names and own and own != names and set(own) == set(names):
                    opened = self.open_batch(batch, names)
                check_columns(f"Batch {index} (counting from 0)", opened, names, width)
                yield self._part(opened, index)

        source = PartitionedSource(lambda: parts(start()), sample.source, None, rereadable)
        return Opened(source, sample.labels, sample.wrap, weight_column=sample.weight_column)

    def _part(self, opened: Opened, index: int) -> Part:
        source, weights = opened.source, opened.weights
        if not isinstance(source, MatrixSource):
            raise InputError(
                f"Batch {index} (counting from 0) is not in memory. Yield arrays or frames."
            )
        if weights is not None:
            weights = checked_weights(
                weights, None, lambda row: f"row {row} of batch {index} (counting from 0)"
            )
        # The next batch may be written into the same memory, so only a copy is worked on aside.
        copied = _copied(source, 4 * self.size)
        return Part(copied or source, opened.place, weights, borrowed=copied is None)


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


def _copied(source: Source, most: int) -> Source | None:
    if isinstance(source, SparseSource) and _LEAST_ASIDE_BYTES <= 12 * source.matrix.nnz <= most:
        return SparseSource(source.matrix.copy())
    if not isinstance(source, DenseSource):
        return None
    cells = source.cells
    if not _LEAST_ASIDE_BYTES <= source.size * source.dtype.itemsize <= most:
        return None
    if isinstance(cells, ColumnCells):
        rows = slice(0, source.n_rows)
        return DenseSource(ColumnCells([column[rows].copy() for column in cells.columns]))
    if isinstance(cells, ArrayCells) and cells.mask is None:
        return DenseSource(ArrayCells(cells.values.copy(order="K")))
    return None
