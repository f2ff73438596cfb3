"""The columns that vary most."""

from typing import Any

import numpy as np

from exactpca.arrays import Floats
from exactpca.cli.rows import Rows


def most_variable(rows: Rows, count: int, weights: Floats | None) -> tuple[int, ...]:
    """Their positions, ascending. Each is judged on the values it has, so gaps cost it no rows."""
    total, squared, mean, squares = np.zeros((4, rows.n_columns))
    for batch in rows.batches():
        span = slice(batch.first_row, batch.first_row + batch.values.shape[0])
        w = np.ones(batch.values.shape[0]) if weights is None else weights[span] / weights.max()
        moments = _dense if isinstance(batch.values, np.ndarray) else _sparse
        its_total, its_squared, its_mean, its_squares = moments(batch.values, w)
        share, apart = _ratio(its_total, total + its_total), its_mean - mean
        squares += its_squares + apart**2 * total * share
        mean += apart * share
        total += its_total
        squared += its_squared
    variances = _ratio(squares, total - _ratio(squared, total))
    return tuple(sorted(np.argsort(-variances, kind="stable")[:count].tolist()))


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def _dense(values: Floats, w: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """For each column: the sums of the weights and of their squares, the mean and the scatter."""
    present = values == values
    total = w @ present
    mean = _ratio(w @ np.where(present, values, 0), total)
    return total, w**2 @ present, mean, w @ np.where(present, values - mean, 0) ** 2


def _sparse(rows: Any, w: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    def by_column(entries: Floats) -> Floats:
        return np.bincount(rows.indices, entries, rows.shape[1]).astype(np.float64)

    each, absent = np.repeat(w, np.diff(rows.indptr)), np.isnan(rows.data)
    total = w.sum() - by_column(each * absent)
    mean = _ratio(by_column(each * np.where(absent, 0, rows.data)), total)
    stored = by_column(each * np.where(absent, 0, rows.data - mean[rows.indices]) ** 2)
    zeros = (w.sum() - by_column(each)) * mean**2
    return total, w @ w - by_column(each**2 * absent), mean, stored + zeros
