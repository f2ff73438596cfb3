"""A result with one row per input row, streamed to a file."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from exactpca.errors import InputError
from exactpca.inputs.kinds import on_host
from exactpca.inputs.opened import Opened
from exactpca.inputs.tables import batch_bytes, batch_part
from exactpca.kernels.threads import spans
from exactpca.progress import tracked
from exactpca.sources.base import Source
from exactpca.sources.cells import ChosenRows
from exactpca.sources.dense import DenseSource
from exactpca.sources.partitioned import Part, PartitionedSource
from exactpca.sources.running import use_kernels
from exactpca.writers import table_writer


def write_rows(
    opened: Opened,
    compute: Callable[[Source], Any],
    names: Sequence[str],
    path: str | os.PathLike[str],
) -> Path:
    """Write what `compute` gives for each part of the data, after a file's row labels."""
    source, table, label = opened.source, opened.table, None
    if table is not None:
        _refuse_input(path, table)
        label = table.label_column
        if label is not None or table.array is not None:
            size = batch_bytes(None) * source.n_columns // max(source.n_columns, len(names))
            source = PartitionedSource(
                lambda: map(batch_part, table.batches(True, size)), source, table.n_rows
            )

    with table_writer(path, names) as write:

        def step(part: Part) -> None:
            leading = {} if label is None else {label: part.batch.labels}
            write(on_host(compute(part.source)), leading)

        if isinstance(source, PartitionedSource):
            source.each(step, "Writing")
        elif isinstance(source, DenseSource):  # such as a memory map, whose scores may not fit
            most = batch_bytes(None) // (8 * max(source.n_columns, len(names)))
            for rows in tracked(spans(source.n_rows, most), "Writing"):
                cells = ChosenRows(source.cells, np.arange(rows.start, rows.stop))
                write(compute(use_kernels(DenseSource(cells), source.compiled)), {})
        elif hasattr(result := compute(source), "to_delayed"):
            from exactpca.sources.chunked import computed_chunks

            for chunk in computed_chunks(result):
                write(chunk, {})
        else:
            write(on_host(result), {})
    return Path(path)


def _refuse_input(path: str | os.PathLike[str], table: Any) -> None:
    if os.path.exists(path) and any(origin.path.samefile(path) for origin in table.origins):
        raise InputError(
            f"{os.fspath(path)!r} is the input, and would be lost. Choose another name."
        )
