"""Columns that stand beside the fitted ones: named in the data, or given with it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.errors import InputError
from exactpca.inputs import open_data
from exactpca.inputs.kinds import on_host
from exactpca.inputs.weights import checked_weights

# Fewer than for numbers: "none" and "-" may well be categories.
_NO_CATEGORY = {"", "na", "n/a", "nan", "null"}


def columns_beside(data: Any, given: Any) -> dict[str, Array]:
    """`given` is a name or a list of names in `data`, a frame, a mapping, a series or an array."""
    import narwhals.stable.v2 as nw

    names = [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple) and names and all(isinstance(name, str) for name in names):
        return _named(data, names)
    if isinstance(given, Mapping):
        return {str(name): _values(name, column) for name, column in given.items()}
    native = nw.from_native(given, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(native, nw.DataFrame):
        return {str(series.name): _of_series(series) for series in native.iter_columns()}
    if isinstance(native, nw.Series):
        return {str(native.name or "y0"): _of_series(native)}
    values = np.asarray(on_host(given))
    return columns_beside(
        data,
        {f"y{j}": column for j, column in enumerate(values.T if values.ndim > 1 else [values])},
    )


def column_or_values(data: Any, given: Any) -> Any:
    """The column of `data` that `given` names, or else `given` itself."""
    return _named(data, [given])[given] if isinstance(given, str) else given


def name_of(given: Any) -> Any:
    """What a column is called, whether it is given by name or as a series."""
    return given if isinstance(given, str) else getattr(given, "name", None)


def weights_beside(data: Any, weights: Any) -> Floats | None:
    """One checked weight a row, from numbers or from the name of a column."""
    weights = column_or_values(data, weights)
    return None if weights is None else checked_weights(weights, None)


def _values(name: Any, column: Any) -> Array:
    import narwhals.stable.v2 as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _of_series(series)
    values = np.asarray(column, object) if isinstance(column, list) else np.asarray(on_host(column))
    if values.ndim != 1:
        raise InputError(f"{name!r} must hold one value a row, but has shape {values.shape}.")
    return values


def _of_series(series: Any) -> Array:
    values: Array = series.to_numpy()
    gaps = series.is_null().to_numpy()
    if values.dtype.kind != "f" and gaps.any():
        values = values.astype(object)
        values[gaps] = None
    return values


def _named(data: Any, names: Sequence[str]) -> dict[str, Array]:
    import narwhals.stable.v2 as nw

    from exactpca.readers.columns import no_such

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise InputError(
            f"The column {names[0]!r} would be read apart from its rows, and a lazy frame may give "
            "those in another order each time. Collect or compute it first, or save it to a file."
        )
    if isinstance(frame, nw.DataFrame):
        present = frame.collect_schema().names()
        if absent := [name for name in names if name not in present]:
            raise no_such("column", absent[0], "The frame", list(map(str, present)))
        return {name: _of_series(frame.get_column(name)) for name in names}
    table = open_data(data).table
    if table is None:
        raise InputError(
            f"{names[0]!r} is taken as a column's name, which only a file or a frame can have. "
            "Pass values as {'name': values}."
        )
    kept = [batch.kept for batch in table.reopened(columns=(), exclude=(), keep=names).batches()]
    columns = {name: np.concatenate([part[name] for part in kept]) for name in names}
    for column in columns.values():
        if column.dtype == object:
            column[[str(cell).strip().lower() in _NO_CATEGORY for cell in column]] = None
    return columns
