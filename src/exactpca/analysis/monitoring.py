"""Hotelling's T² and the residual Q of rows, their alarms, and the variables behind them."""

from typing import Any

import numpy as np

from exactpca.analysis import tables
from exactpca.analysis.checks import one_of, whole_number
from exactpca.analysis.interpretation import scales_of, with_variance
from exactpca.analysis.limits import Calibration, Limits
from exactpca.analysis.rows import gathered
from exactpca.arrays import Array, Floats
from exactpca.decomposition import Decomposition
from exactpca.engine.scoring import centre_of
from exactpca.errors import InputError
from exactpca.inputs import Opened
from exactpca.labels import Labels
from exactpca.sources.base import Source

STATISTICS = ("t2", "q")


def _split(fitted: Decomposition, rows: Floats) -> tuple[Floats, Floats]:
    """The whitened scores and the residuals of centred rows, which are overwritten."""
    if fitted.scales is not None:
        rows /= scales_of(fitted)
    scores = rows @ fitted.components.T
    if len(fitted.variances) < len(fitted.mean):
        rows -= scores @ fitted.components
    else:
        rows[:] = 0 * scores[:, :1]  # nothing is left over, but a gap still shows
    return scores / np.sqrt(fitted.variances), rows


def _parts(fitted: Decomposition, rows: Floats) -> tuple[Floats, Floats]:
    """Each variable's part of T² and of Q. They sum to the statistic.

    A part of T² is the variable's own deviation times its pull on T², and is negative if it
    draws the row back towards the mean.
    """
    deviations = rows / scales_of(fitted)
    whitened, residuals = _split(fitted, rows)
    return deviations * (whitened / np.sqrt(fitted.variances) @ fitted.components), residuals**2


def statistics(fitted: Decomposition, source: Source, keep_gaps: bool) -> Floats:
    """The n x 2 array of T² and Q."""
    fitted = with_variance(fitted)

    def both(rows: Floats) -> Floats:
        return np.stack([np.einsum("ij,ij->i", part, part) for part in _split(fitted, rows)], 1)

    centre = centre_of(fitted)
    return gathered(source.map_rows(both, centre, 2, keep_gaps=keep_gaps, dtype=np.float64))


def calibration(fitted: Decomposition, opened: Opened, keep_gaps: bool) -> Calibration:
    with opened:
        q = statistics(fitted, opened.source, keep_gaps)[:, 1]
    q = q[~np.isnan(q)]
    if len(q) < 2:
        raise InputError(f"A calibration needs at least 2 complete rows, not {len(q)}.")
    return Calibration(float(q.mean()), float(q.var(ddof=1)))


def monitor(
    fitted: Decomposition, opened: Opened, keep_gaps: bool, labels: Labels, limits: Limits
) -> Any:
    """A table of `t2`, `q` and `alarm`, which keeps a frame's library and index."""
    import narwhals.stable.v2 as nw

    with opened:
        values = statistics(fitted, opened.source, keep_gaps)
    alarm = (values > [limits.t2, limits.q]).any(axis=1)
    frame = nw.from_native(opened.wrap(values, STATISTICS), eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return tables.table({"t2": values[:, 0], "q": values[:, 1], "alarm": alarm}, labels.library)
    flags = nw.new_series("alarm", alarm, backend=frame.implementation)
    return frame.with_columns(flags).to_native()


def contributions(
    fitted: Decomposition, opened: Opened, keep_gaps: bool, labels: Labels, statistic: str
) -> Any:
    """Every variable's part of one statistic, for every row."""
    one_of("statistic", statistic, STATISTICS)
    fitted, which, p = with_variance(fitted), STATISTICS.index(statistic), len(fitted.mean)
    with opened:
        result = opened.source.map_rows(
            lambda rows: _parts(fitted, rows)[which], centre_of(fitted), p, keep_gaps=keep_gaps
        )
        return opened.wrap(result, labels.columns(p))


def alarms(
    fitted: Decomposition, opened: Opened, keep_gaps: bool, labels: Labels, limits: Limits, top: int
) -> Any:
    """One line for each of the `top` variables behind each limit that a row passes."""
    whole_number("top", top, 1)
    fitted, p = with_variance(fitted), len(fitted.mean)
    top, bounds = min(top, p), np.array([limits.t2, limits.q])
    width = 1 + 2 * top

    def leading(rows: Floats) -> Array:
        found = np.zeros((len(rows), 2, width))
        for which, parts in enumerate(_parts(fitted, rows)):
            found[:, which, 0] = totals = parts.sum(axis=1)
            over = totals > bounds[which]
            order = np.argsort(-parts[over], axis=1, kind="stable")[:, :top]
            found[over, which, 1:] = np.hstack([order, np.take_along_axis(parts[over], order, 1)])
        return found.reshape(len(rows), 2 * width)

    with opened:
        result = opened.source.map_rows(
            leading, centre_of(fitted), 2 * width, keep_gaps=keep_gaps, dtype=np.float64
        )
        found = gathered(result).reshape(-1, 2, width)
    row, which = np.nonzero(found[:, :, 0] > bounds)
    values, variables, parts = np.split(found[row, which], [1, 1 + top], axis=1)
    columns = {
        "row": row.repeat(top),
        "statistic": np.array(STATISTICS)[which].repeat(top),
        "value": values.repeat(top),
        "limit": bounds[which].repeat(top),
        "variable": np.array(labels.columns(p))[variables.astype(int).ravel()],
        "contribution": parts.ravel(),
        "share": (parts / values).ravel(),
    }
    return tables.table(columns, labels.library)
