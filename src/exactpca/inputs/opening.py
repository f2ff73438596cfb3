"""Which kind of data this is. No library is imported just to ask."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import partial
from typing import Any

import numpy as np

from exactpca.errors import InputError
from exactpca.inputs.arrays import dense_source, sparse_source
from exactpca.inputs.kinds import in_scipy_terms, is_a, on_device
from exactpca.inputs.opened import Opened
from exactpca.inputs.weights import open_weighted_frame
from exactpca.labels import Labels, component_names
from exactpca.memory import parse


def open_data(
    data: Any,
    wanted: Sequence[str] | None = None,
    *,
    weights: Any = None,
    memory: float | str | None = None,
    tol: Any = None,
) -> Opened:
    """`wanted` picks columns by name, where the data has names. The rest are those of `fit`.

    A column that `weights` names is set aside for `select_rows`, `memory` bounds a stream's
    batches, and `tol` is the accuracy that a stream must keep if it cannot be read again.
    """
    if type(data) is np.ndarray:
        return Opened(dense_source(data))
    if isinstance(data, Opened):
        return data
    data = in_scipy_terms(data)
    column = weights if isinstance(weights, str) else None
    opened = _open_whole(data, wanted, column) or _open_in_parts(data, wanted, column, memory)
    if opened is None:
        return Opened(dense_source(data))
    if isinstance(tol, float) and hasattr(opened.source, "guard_tol"):
        opened.source.guard_tol = tol
    return opened


def _open_whole(data: Any, wanted: Sequence[str] | None, column: str | None) -> Opened | None:
    if is_a(data, "scipy.sparse", "sparray") or is_a(data, "scipy.sparse", "spmatrix"):
        return Opened(sparse_source(data))
    if is_a(data, "pyarrow", "RecordBatch"):
        data = sys.modules["pyarrow"].Table.from_batches([data])
    if (
        is_a(data, "pandas", "DataFrame")
        or is_a(data, "polars", "DataFrame")
        or is_a(data, "pyarrow", "Table")
    ):
        if column is not None:
            return open_weighted_frame(data, wanted, column)
        from exactpca.inputs.frames import open_frame

        return open_frame(data, wanted)
    if is_a(data, "dask.array", "Array") or is_a(data, "dask.dataframe", "DataFrame"):
        from exactpca.inputs.chunked import open_dask_array, open_dask_frame

        if hasattr(data, "columns"):
            return open_dask_frame(data, wanted, column)
        return open_dask_array(data)
    if is_a(data, "anndata", "AnnData") or is_a(data, "xarray", "DataArray"):
        from exactpca.inputs.containers import open_container

        return open_container(data, wanted)
    if on_device(data):
        from exactpca.inputs.devices import open_device

        return open_device(data)
    return None


def _open_in_parts(
    data: Any, wanted: Sequence[str] | None, column: str | None, memory: float | str | None
) -> Opened | None:
    listed = isinstance(data, list | tuple) and len(data) > 0
    if (
        isinstance(data, str | os.PathLike)
        or is_a(data, "exactpca.readers.table", "Table")
        or (listed and all(isinstance(item, str | os.PathLike) for item in data))
    ):
        from exactpca.inputs.tables import open_file

        return open_file(data, wanted, column, parse(memory))
    if is_a(data, "h5py", "Dataset") or is_a(data, "zarr", "Array"):
        from exactpca.inputs.tables import open_stored

        return open_stored(data, parse(memory))
    if listed:
        if len(getattr(data[0], "shape", ())) != 2:
            return None  # a list of rows
    elif hasattr(type(data), "__array__") or isinstance(data, Sequence | Mapping | Set):
        return None
    from exactpca.inputs.streams import Batches

    batches = Batches(partial(open_data, weights=column, memory=memory), wanted, parse(memory))
    if is_a(data, "polars", "LazyFrame"):
        return batches.of_query(data)
    if hasattr(data, "__arrow_c_stream__"):
        return batches.of_arrow(data)
    if listed:
        return batches.of_list(data)
    if isinstance(data, Iterable):
        return batches.of_iterable(lambda: data, rereadable=False)
    return batches.of_iterable(data, rereadable=True) if callable(data) else None


def open_for_model(data: Any, labels: Labels, columns: int) -> Opened:
    """Data with the columns that a model expects: by name if both have names, else by position."""
    if labels.preparation is not None:
        from exactpca.inputs.prepared import open_prepared

        return open_prepared(data, labels)
    opened = open_data(data, labels.feature_names)
    if opened.source.n_columns != columns:
        raise InputError(
            f"The data has {opened.source.n_columns} columns, but the model expects {columns}."
        )
    return opened


def open_scores(scores: Any, count: int) -> Opened:
    """Scores by position, unless their columns are named PC1, PC2, ... in some order."""
    names = tuple(component_names(count))
    given = getattr(scores, "column_names", getattr(scores, "columns", ()))
    return open_for_model(scores, Labels(names if set(names) <= set(given) else None), count)
