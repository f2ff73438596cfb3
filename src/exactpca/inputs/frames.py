"""pandas, Polars and Arrow tables, through Narwhals."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from exactpca.arrays import Array
from exactpca.errors import InputError, InputTypeError
from exactpca.inputs.arrays import check_shape, real_values
from exactpca.inputs.opened import Opened
from exactpca.labels import Labels, positions_of
from exactpca.sources.cells import ArrayCells, Cells, ColumnCells, Pieces
from exactpca.sources.dense import DenseSource

_SMALL_CELLS = 2**18  # a copy this small is quicker than reading column by column
_LEAST_PIECE = 1024


def as_frame(data: Any) -> Any:
    try:
        return nw.from_native(data, eager_only=True)
    except DuplicateError:
        names = data.column_names if nw.dependencies.is_pyarrow_table(data) else data.columns
        [(twice, _)] = Counter(names).most_common(1)
        raise InputError(f"Two columns are named {twice!r}. Rename or remove one.") from None


def open_frame(data: Any, wanted: Sequence[str] | None) -> Opened:
    """`wanted` picks columns by name. pandas' default numbering counts as having no names."""
    frame = as_frame(data)
    numbered = frame.columns == list(range(len(frame.columns)))
    names = None if numbered else tuple(map(str, frame.columns))
    positions: Sequence[int] = range(len(frame.columns))
    if wanted is not None and names is not None and names != tuple(wanted):
        positions, names = positions_of(wanted, names), tuple(wanted)
    check_shape((len(frame), len(positions)))
    cells = _one_array(data, frame, positions) or _columns(frame, positions)
    labels = Labels(names, frame.implementation.name.lower())
    return Opened(DenseSource(cells), labels, partial(_wrap, frame))


def _one_array(data: Any, frame: Any, positions: Sequence[int]) -> Cells | None:
    """The frame as one array, if it is stored as one or is small."""
    if positions != range(len(frame.columns)) or not len(frame):
        return None
    small = len(frame) * len(positions) <= _SMALL_CELLS
    if frame.implementation.is_pandas():
        dtype, *others = set(data.dtypes)
        if others or not isinstance(dtype, np.dtype) or dtype.kind not in "fiub":
            return None
        if small or np.may_share_memory(data.iloc[:1].to_numpy(), data.iloc[:, 0].to_numpy()):
            return ArrayCells(data.to_numpy())
    elif small and set(frame.schema.dtypes()) in ({nw.Float64()}, {nw.Float32()}):
        return ArrayCells(frame.to_numpy())
    return None


def _columns(frame: Any, positions: Sequence[int]) -> Cells:
    names = frame.columns
    return ColumnCells([_column(frame.get_column(names[j])) for j in positions])


def _column(series: Any) -> Array | Pieces:
    dtype, native = series.dtype, series.to_native()
    if not len(series):
        return np.empty(0)
    if dtype in (nw.Int128, nw.UInt128):  # NumPy has none so long
        narrowed = native.cast(int, strict=False)
        fits = narrowed.null_count() == native.null_count()
        return _numbers(narrowed if fits else native.cast(float))
    if dtype == nw.Decimal:
        return _numbers(series.cast(nw.Float64))
    if dtype.is_numeric() or dtype == nw.Boolean:
        chunks = (
            native.get_chunks() if hasattr(native, "get_chunks") else getattr(native, "chunks", [])
        )
        if not 1 < len(chunks) <= len(series) // _LEAST_PIECE:
            return _numbers(series)
        ends = np.cumsum([len(chunk) for chunk in chunks])
        return Pieces(
            [
                _numbers(series[int(end) - len(c) : int(end)])
                for c, end in zip(chunks, ends, strict=True)
            ]
        )
    if dtype in (nw.Object, nw.String, nw.Unknown):
        cells = series.to_numpy()
        if isinstance(cells[0], str) or dtype == nw.String:
            _refuse_text(series.name, cells)
        return real_values(cells[:, None], [series.name])[:, 0]
    raise InputTypeError(
        f"Column {series.name!r} has the type {type(dtype).__name__}, not numbers. Leave it out, "
        "or convert it."
    )


def _refuse_text(name: str, cells: Array) -> None:
    """Point at the cell that made a column text, if only some do not read as numbers."""
    for row, cell in enumerate(cells):
        try:
            float(cell) if isinstance(cell, str) else None
        except ValueError:
            raise InputTypeError(
                f"Row {row} (counting from 0), column {name!r} holds the text {cell[:40]!r}. "
                "Correct it, or leave the column out."
            ) from None


def _numbers(series: Any) -> Array:
    values: Array = series.to_numpy()
    return values if values.dtype.kind in "fiub" else real_values(values[:, None])[:, 0]


def _wrap(frame: Any, result: Array, names: Sequence[str] | str) -> Any:
    if frame.implementation.is_pandas():
        pandas, index = nw.get_native_namespace(frame), frame.to_native().index
        if isinstance(names, str):
            return pandas.Series(result[:, 0], index, name=names, copy=False)
        return pandas.DataFrame(result, index, list(names), copy=False)
    if isinstance(names, str):
        return nw.new_series(names, result[:, 0], backend=frame.implementation).to_native()
    return nw.from_numpy(result, list(names), backend=frame.implementation).to_native()
