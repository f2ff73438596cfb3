"""Regularised iterative PCA (Josse and Husson), run to convergence."""

import warnings
from typing import Any

import numpy as np

from exactpca.analysis.choosing import count_by
from exactpca.analysis.fixed_point import fixed_point
from exactpca.analysis.gaps import EmptyRowWarning, Imputation, shrunk
from exactpca.analysis.rows import copy_of, holding, in_memory, require_room, weights_of
from exactpca.arrays import EPSILON, Array, Floats
from exactpca.engine.run import decompose
from exactpca.engine.settings import Settings
from exactpca.errors import ConvergenceError, InputError
from exactpca.inputs import Opened, open_data, select_rows
from exactpca.inputs.kinds import on_host
from exactpca.solvers.costs import SMALL_MATRIX
from exactpca.solvers.solution import Wanted
from exactpca.solvers.symmetric import all_pairs, leading_pairs
from exactpca.sources.base import Source
from exactpca.sources.standardized import Scaling

_MOST_STEPS = 20_000


def completed(opened: Opened, weights: Any, settings: Settings) -> tuple[Source, Imputation]:
    """The weighted rows with their gaps filled, and the record of it."""
    opened = in_memory(opened, settings.memory)
    require_room(opened.source.n_rows or 0, opened.source.n_columns, 4, settings.memory)
    weights = opened.weights if isinstance(weights, str) else on_host(weights)
    values, relative = copy_of(opened.source), not settings.scaling.weights_count_rows
    gaps = np.isnan(values)
    empty = gaps.all(axis=1)
    used_weights = weights_of(select_rows(open_data(values), weights, False, relative))
    if len(used_weights) < len(values):
        used = np.asarray(weights, np.float64) > 0
        values, gaps, empty = values[used], gaps[used], empty & used
    _refuse_empty_columns(gaps, opened)

    def as_source() -> Source:
        source = holding(values, opened.source)
        return source if weights is None else source.weighted(used_weights)

    varying = _fill_with_means(values, gaps, used_weights, settings.scaling.center)
    free = (len(values) if relative else used_weights.sum()) - settings.scaling.center
    rank, most = settings.n_components, int(min(free, len(values) - 1, len(varying))) - 1
    if not (isinstance(rank, int) and 0 < rank <= most):
        # All the components would reproduce any filling, so the signal's own rank is used.
        source = as_source()
        pilot = decompose(source, settings._replace(n_components=None))
        # Horn's rule misses components behind a dominant one; the other, those past the median.
        found = [count_by(rule, pilot, source) for rule in ("parallel", "gavish-donoho")]
        rank = max(min(max(*found, 1), most), 0)
    vectors, steps = np.zeros((rank, values.shape[1])), 0
    if rank:
        table = _Table(values, gaps, varying, used_weights, settings.scaling, rank, free)
        steps = table.converge(settings.tol / 100)
        table.write_to(values)
        vectors[:, varying] = table.vectors
    rows = tuple(np.flatnonzero(empty).tolist())
    if rows:
        warnings.warn(describe_empty(rows), EmptyRowWarning, 2)
    return as_source(), Imputation(vectors, int(gaps.sum()), rows, steps)


def describe_empty(rows: tuple[int, ...]) -> str:
    listed = ", ".join(map(str, rows[:5])) + f" and {len(rows) - 5:,} more" * (len(rows) > 5)
    return f"Rows with no values were filled with the mean: {listed} (counting from 0)."


def _refuse_empty_columns(gaps: Array, opened: Opened) -> None:
    if (empty := np.flatnonzero(gaps.all(axis=0))).size:
        names = opened.labels.feature_names
        name = repr(names[empty[0]]) if names else f"{empty[0]} (counting from 0)"
        raise InputError(f"Column {name} has no values to estimate its gaps from. Leave it out.")


def _fill_with_means(values: Floats, gaps: Array, weights: Floats, centred: bool) -> Array:
    """Start each gap at its column's mean, and return the columns that take part."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    np.copyto(values, 0, where=gaps)
    means = np.clip(weights @ values / np.einsum("i,ij->j", weights, ~gaps), low, high)
    np.copyto(values, means, where=gaps)
    return np.flatnonzero((low < high) | ((high != 0) & (not centred)))


class _Table:
    """The varying columns, standardised once. Of a tall table only rows with gaps are revisited."""

    def __init__(
        self,
        values: Floats,
        gaps: Array,
        varying: Array,
        weights: Floats,
        scaling: Scaling,
        rank: int,
        free: float,
    ) -> None:
        self.varying, self.scaling, self.rank, self.free = varying, scaling, rank, free
        rows, gaps = values.take(varying, axis=1), gaps.take(varying, axis=1)
        weights = weights / weights.sum()
        self.shift = weights @ rows * scaling.center
        rows -= self.shift
        self.spread = np.sqrt(np.einsum("i,ij,ij->j", weights, rows, rows))
        rows /= self.spread
        self.roots = np.sqrt(weights)
        rows *= self.roots[:, None]
        self.tall, self.numbers = len(rows) >= len(varying), np.arange(len(rows))
        self.fixed_sums = np.zeros(len(varying))
        if self.tall:
            lacking = gaps.any(axis=1)
            whole = rows[~lacking]
            self.fixed_cross, self.fixed_sums = whole.T @ whole, self.roots[~lacking] @ whole
            rows, gaps = rows[lacking], gaps[lacking]
            self.numbers, self.roots = self.numbers[lacking], self.roots[lacking]
        self.rows, self.places = rows, np.flatnonzero(gaps)
        self.gap_rows, self.gap_columns = np.divmod(self.places, len(varying))
        self.gap_roots = self.roots[self.gap_rows]
        self.estimates = rows.take(self.places) / self.gap_roots
        self.rebuilt = np.empty_like(rows)

    def _factors(self, variances: Floats) -> Floats:
        """What takes each column to the fitted units, up to a common factor."""
        scale, factors = self.scaling.scale, self.spread
        if isinstance(scale, np.ndarray):
            factors = factors / scale[self.varying]
        elif scale is True:
            return variances**-0.5
        elif scale:
            factors = np.sqrt(factors / np.sqrt(variances))
        return np.asarray(factors / factors.max())

    def _leading(self, mean: Floats) -> tuple[Floats, Floats, float, Floats]:
        """The leading variances, `rank` components, the trace and the columns' factors."""
        if self.tall:
            matrix = self.rows.T @ self.rows + self.fixed_cross - mean * mean[:, None]
            factors = self._factors(matrix.diagonal())
            matrix *= factors * factors[:, None]
        else:
            centred = self.rows - self.roots[:, None] * mean
            factors = self._factors(np.einsum("ij,ij->j", centred, centred))
            centred *= factors
            matrix = centred @ centred.T
        total = float(matrix.trace())
        if len(matrix) <= SMALL_MATRIX:  # summing the rest would cost a tenth of a small step
            variances, vectors = all_pairs(matrix)
        else:
            variances, vectors, *_ = leading_pairs(matrix, Wanted(self.rank + 1), False)
        vectors = vectors[: self.rank]
        if not self.tall:
            vectors = vectors @ centred
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
        return variances, vectors, total, factors

    def _step(self, estimates: Floats) -> Floats:
        k, p, free = self.rank, len(self.varying), self.free
        self.rows.ravel()[self.places] = estimates * self.gap_roots
        mean = (self.fixed_sums + self.roots @ self.rows) * self.scaling.center
        variances, components, total, factors = self._leading(mean)
        cells = (free + self.scaling.center) * p / min(p, free)
        noise = cells * (total - variances[:k].sum()) / ((free - k) * (p - k))
        noise = max(min(noise, variances[k]), 100 * EPSILON * total)
        self.vectors = shrunk(components, variances[:k], noise)
        forward = self.vectors * factors
        scores = self.rows @ forward.T - self.roots[:, None] * (forward @ mean)
        np.matmul(scores, self.vectors / factors, out=self.rebuilt)
        return np.asarray(self.rebuilt.take(self.places) / self.gap_roots + mean[self.gap_columns])

    def converge(self, tol: float) -> int:
        """Iterate until no gap moves by `tol` standard deviations, and return the steps."""
        rounding = 100 * EPSILON / self._factors(np.ones(len(self.varying)))[self.gap_columns]
        found = fixed_point(self._step, self.estimates, tol + rounding, _MOST_STEPS, "Imputing")
        if found is None:
            raise ConvergenceError(
                f"The gaps did not settle in {_MOST_STEPS:,} steps: the known cells do not "
                f"determine {self.rank} components. Keep fewer, or leave out the emptiest columns."
            )
        self.estimates, steps = found
        return steps

    def write_to(self, values: Floats) -> None:
        columns = self.gap_columns
        filled = self.estimates * self.spread[columns] + self.shift[columns]
        values[self.numbers[self.gap_rows], self.varying[columns]] = filled
