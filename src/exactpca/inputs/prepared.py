"""Any data, with a model's preparation replayed on it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from exactpca.arrays import FLOAT64, Array, Floats
from exactpca.errors import InputError
from exactpca.inputs.arrays import sparse_source
from exactpca.inputs.opened import Opened
from exactpca.inputs.opening import open_data, open_for_model
from exactpca.inputs.steps import STEPS, Place, keeps_zeros, prepare
from exactpca.kernels.shifted import Shifted
from exactpca.kernels.threads import spans
from exactpca.labels import Labels, Preparation
from exactpca.readers import Batch, Table
from exactpca.sources.base import Centre, Source
from exactpca.sources.cells import ALL, ArrayCells, Cells, Rows, SparseCells
from exactpca.sources.dense import DenseSource
from exactpca.sources.partitioned import Part, PartitionedSource
from exactpca.sources.sparse import SparseSource


def open_prepared(data: Any, labels: Labels) -> Opened:
    """Raw `data` as the model with these labels saw its own."""
    preparation = labels.preparation
    assert preparation is not None
    check_steps(preparation)
    if isinstance(data, Opened) and data.labels.preparation == preparation:
        return data
    raw = open_for_model(data, Labels(preparation.names), preparation.n_columns)
    place = raw.place or partial(_by_number, preparation, 0)
    return raw._replace(
        source=_prepared(raw.source, preparation, place),
        labels=labels._replace(library=raw.labels.library),
        place=_among_kept(place, preparation),
        table=None if raw.table is None else _PreparedTable(raw.table, preparation),
    )


def check_steps(preparation: Preparation) -> None:
    if unknown := [name for name in preparation.steps if name not in STEPS]:
        raise InputError(
            f"The model is prepared by {unknown[0]!r}, which this release lacks. Upgrade exactpca."
        )


def prepared_batch(batch: Batch, preparation: Preparation) -> Batch:
    values = prepare(batch.values, preparation, batch.place)
    return replace(batch, values=values, place=_among_kept(batch.place, preparation))


def _column(preparation: Preparation, column: int) -> str:
    return f"column {preparation.names[column] if preparation.names else column!r}"


def _by_number(preparation: Preparation, first_row: int, row: int, column: int) -> str:
    return f"row {first_row + row}, {_column(preparation, column)} (counting from 0)"


def _among_kept(place: Place, preparation: Preparation) -> Place:
    kept = preparation.kept
    return place if kept is None else lambda row, column: place(row, kept[column])


def _width(preparation: Preparation) -> int:
    return preparation.n_columns if preparation.kept is None else len(preparation.kept)


def _prepared(source: Source, preparation: Preparation, place: Place) -> Source:
    if isinstance(source, SparseSource) and keeps_zeros(preparation):
        return sparse_source(prepare(source.matrix, preparation, place))
    if isinstance(source, SparseSource | DenseSource):
        cells = source.cells if isinstance(source, DenseSource) else SparseCells(source.matrix)
        return DenseSource(_PreparedCells(cells, preparation, place))
    if isinstance(source, PartitionedSource):
        sample = DenseSource(ArrayCells(np.zeros((1, _width(preparation)))))
        parts = partial(_prepared_parts, source, preparation)
        return PartitionedSource(parts, sample, source.n_rows, source.rereadable)
    # Dask and devices map their own blocks, which do not know where they stand.
    zeros = np.zeros(source.n_columns)
    mapped = source.map_rows(
        partial(prepare, preparation=preparation, place=lambda _, j: _column(preparation, j)),
        Centre(zeros, zeros, zeros),
        _width(preparation),
        keep_gaps=True,
        dtype=FLOAT64,
    )
    return open_data(mapped).source


def _prepared_parts(source: PartitionedSource, preparation: Preparation) -> Iterator[Part]:
    first_row = 0
    for part in source.parts():
        place = part.place or partial(_by_number, preparation, first_row)
        prepared = _prepared(part.source, preparation, place)
        yield part._replace(source=prepared, place=_among_kept(place, preparation))
        first_row += part.source.n_rows or 0


class _PreparedCells(Cells):
    """Raw cells that are prepared a block of rows at a time, so they are never copied whole."""

    def __init__(self, raw: Cells, preparation: Preparation, place: Place) -> None:
        self.raw, self.preparation, self.place = raw, preparation, place
        self.shape, self.dtype = (raw.shape[0], _width(preparation)), FLOAT64

    def read(self, rows: Rows, columns: slice, shift: Floats) -> Shifted:
        numbers = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        out = np.empty((len(numbers), len(shift[columns])))
        for span in spans(len(numbers), max(self.block_cells // self.raw.shape[1], 1)):
            out[span] = self._block(numbers[span])[:, columns]
        return Shifted(out, shift[columns])

    def _block(self, rows: Array) -> Floats:
        raw = self.raw.read(rows, ALL, np.zeros(self.raw.shape[1])).formed()
        block: Floats = prepare(raw, self.preparation, lambda i, j: self.place(int(rows[i]), j))
        return block


class _PreparedTable(Table):
    """For those who read the file again, for its row labels."""

    def __init__(self, raw: Table, preparation: Preparation) -> None:
        super().__init__(raw.name)
        self.raw, self.preparation, self.n_columns = raw, preparation, _width(preparation)
        self.n_rows, self.label_column, self.origins = raw.n_rows, raw.label_column, raw.origins

    def _read(self, labels: bool, batch_bytes: int) -> Iterator[Batch]:
        for batch in self.raw.batches(labels, batch_bytes):
            yield prepared_batch(batch, self.preparation)
