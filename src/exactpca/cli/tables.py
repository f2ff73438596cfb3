"""Results with a row for each row of the data, written a batch at a time."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from exactpca.arrays import Array
from exactpca.cli.destinations import writing
from exactpca.cli.rows import Rows, as_text, labels_of
from exactpca.progress import tracked
from exactpca.readers import BATCH_BYTES, Batch
from exactpca.readers.columns import ROW_HEADING
from exactpca.text import printable
from exactpca.writers import SUFFIXES, Write, table_writer, text_writer


@contextmanager
def table_output(name: str, columns: Sequence[str]) -> Iterator[Write]:
    """CSV on standard output for "-", and otherwise a file that appears only when it is whole."""
    with writing(name):
        if name != "-":
            suffix = Path(name).suffix.lower()
            with table_writer(name, columns, suffix if suffix in SUFFIXES else ".csv") as write:
                yield write
        elif sys.stdout.isatty():
            write = text_writer(sys.stdout.buffer, [*map(printable, columns)])
            yield lambda values, leading: write(values, _for_terminal(leading))
        else:
            yield text_writer(sys.stdout.buffer, columns)
        sys.stdout.flush()


def _for_terminal(columns: Mapping[str, Array]) -> dict[str, Array]:
    return {
        printable(name): column
        if column.dtype.kind in "fiub"
        else np.array([*map(printable, column)], object)
        for name, column in columns.items()
    }


def pieces(rows: Rows, width: int) -> Iterator[tuple[Batch, slice]]:
    """The rows in spans whose result, of `width` numbers a row, is small even for sparse data."""
    step = max(BATCH_BYTES // (8 * max(width, 1)), 1)
    for batch in tracked(rows.batches(), "Writing"):
        for start in range(0, batch.values.shape[0], step):
            yield batch, slice(start, start + step)


def leading_columns(
    rows: Rows, batch: Batch, span: slice, carried: Mapping[str, Array]
) -> dict[str, Array]:
    """The rows' labels or numbers, and then the `carried` columns of the batch."""
    heading = rows.file.label_column or ROW_HEADING
    if heading in carried and heading != rows.file.label_column:
        heading += "_"
    columns = {heading: labels_of(batch)[span]}
    for name, column in carried.items():
        columns.setdefault(name, np.array(as_text(column[span]), object))
    return columns


def write_per_row(
    name: str,
    rows: Rows,
    columns: Sequence[str],
    compute: Callable[[Any], Array],
    carried: Callable[[Batch], Mapping[str, Array]],
) -> None:
    """Write what `compute` makes of the prepared rows. It gives NaN for a row that is left out."""
    with table_output(name, columns) as write:
        for batch, span in pieces(rows, len(columns)):
            write(compute(batch.values[span]), leading_columns(rows, batch, span, carried(batch)))
