"""Row weights, given as numbers or as the name of a column."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from exactpca.arrays import Floats
from exactpca.errors import InputError
from exactpca.inputs.kinds import on_host
from exactpca.inputs.opened import Opened
from exactpca.sources.base import Source


def select_rows(opened: Opened, weights: Any, drop_gaps: bool, relative: bool = True) -> Source:
    """The rows that a fit uses. `relative` weights may be rescaled."""
    source, named = opened.source, isinstance(weights, str)
    if named:
        if weights != opened.weight_column:
            raise InputError(
                f"weights={weights!r} names a column, which only a file or a frame can have. Pass "
                "one number a row."
            )
        weights = opened.weights
        if weights is None:
            from exactpca.sources.partitioned import PartitionedSource

            assert isinstance(source, PartitionedSource)
            source = source.weighted_by_parts(relative)
    if weights is not None:
        checked = checked_weights(weights, source.n_rows)
        if not checked.any():
            raise InputError("All the weights are zero. At least one weight must be positive.")
        if named and hasattr(source, "weighted_by_chunks"):
            source = source.weighted_by_chunks(checked.max() if relative else 1.0, len(checked))
        else:
            source = source.weighted(checked / checked.max() if relative else checked)
    return source.without_gaps() if drop_gaps else source


def _by_number(row: int) -> str:
    return f"row {row} (counting from 0)"


def checked_weights(
    weights: Any, rows: int | None, place: Callable[[int], str] = _by_number
) -> Floats:
    weights = on_host(weights)
    try:
        values = np.ma.filled(np.ma.array(weights, np.float64, copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The weights must be numbers, one a row: {error}.") from None
    if values.ndim != 1 or rows not in (None, len(values)):
        raise InputError(
            f"There must be one weight a row, but the weights have shape {values.shape} and the "
            f"data has {'an unknown number of' if rows is None else rows} rows."
        )
    if (bad := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))).size:
        raise InputError(
            f"The weight of {place(int(bad[0]))} is {values[bad[0]]}. Weights must be finite and "
            "not negative."
        )
    return np.asarray(values)


def open_weighted_frame(data: Any, wanted: Sequence[str] | None, column: str) -> Opened:
    """A frame without its column of weights. They are checked where they are used."""
    from exactpca.inputs.frames import as_frame, open_frame
    from exactpca.readers.columns import no_such

    frame = as_frame(data)
    names = [str(name) for name in frame.columns]
    if column not in frame.columns:
        raise no_such("column", column, "The frame", names)
    opened = open_frame(data, wanted or [name for name in names if name != column])
    return opened._replace(weight_column=column, weights=frame.get_column(column).to_numpy())
