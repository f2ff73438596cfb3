"""Which kind of data this is. No library is imported just to ask."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from exactpca.arrays import Floats
from exactpca.errors import InputError
from exactpca.inputs.arrays import dense_source, sparse_source
from exactpca.inputs.opened import Opened
from exactpca.labels import Labels, component_names
from exactpca.sources.base import Source


def _is(data: Any, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def open_data(data: Any, wanted: Sequence[str] | None = None) -> Opened:
    """`wanted` picks columns by name, where the data has names."""
    if type(data) is np.ndarray:
        return Opened(dense_source(data))
    if isinstance(data, Opened):
        return data
    if _is(data, "scipy.sparse", "sparray") or _is(data, "scipy.sparse", "spmatrix"):
        return Opened(sparse_source(data))
    if _is(data, "pyarrow", "RecordBatch"):
        data = sys.modules["pyarrow"].Table.from_batches([data])
    if (
        _is(data, "pandas", "DataFrame")
        or _is(data, "polars", "DataFrame")
        or _is(data, "pyarrow", "Table")
    ):
        from exactpca.inputs.frames import open_frame

        return open_frame(data, wanted)
    if _is(data, "anndata", "AnnData") or _is(data, "xarray", "DataArray"):
        from exactpca.inputs.containers import open_container

        return open_container(data, wanted)
    if (
        _is(data, "torch", "Tensor")
        or _is(data, "cupy", "ndarray")
        or (hasattr(data, "__array_namespace__") and not isinstance(data, np.ndarray | np.generic))
    ):
        from exactpca.inputs.devices import open_device

        return open_device(data)
    return Opened(dense_source(data))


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


def select_rows(opened: Opened, weights: Any, drop_gaps: bool, relative: bool = True) -> Source:
    """The rows that a fit uses. `relative` weights may be rescaled."""
    source = opened.source
    if weights is not None:
        checked = _checked_weights(weights, source.n_rows)
        source = source.weighted(checked / checked.max() if relative else checked)
    return source.without_gaps() if drop_gaps else source


def _checked_weights(weights: Any, rows: int | None) -> Floats:
    try:
        values = np.ma.filled(np.ma.array(weights, np.float64, copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The weights must be numbers, one a row: {error}.") from None
    if values.ndim != 1 or rows not in (None, len(values)):
        raise InputError(
            f"There must be one weight a row, but the weights have shape {values.shape} and the "
            f"data has {rows} rows."
        )
    if (bad := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))).size:
        raise InputError(
            f"The weight of row {bad[0]} (counting from 0) is {values[bad[0]]}. Weights must be "
            "finite and not negative."
        )
    if not values.any():
        raise InputError("All the weights are zero. At least one weight must be positive.")
    return np.asarray(values)
