"""The leading components of many resamples of the same rows.

Round 0 is the sample itself. Variances are divided by the total weight.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from exactpca import memory
from exactpca.analysis import imputation
from exactpca.analysis.gaps import EmptyRowWarning, imputation_of
from exactpca.analysis.interpretation import column_variances, scales_of, share
from exactpca.analysis.rounds import run_rounds
from exactpca.analysis.rows import copy_of
from exactpca.arrays import Array, Floats
from exactpca.decomposition import Decomposition
from exactpca.engine.run import decompose
from exactpca.engine.scoring import centre_of
from exactpca.engine.settings import settings_for
from exactpca.inputs import Opened
from exactpca.kernels.threads import fold, spans, worker_count
from exactpca.progress import tracked
from exactpca.sources.base import Source
from exactpca.sources.cells import ArrayCells
from exactpca.sources.dense import DenseSource

_TOL = 1e-5  # far below the sampling error
_FEW_COLUMNS = 160
_LEAST_RATIO = 1e-9  # of two variances that one cross-product resolves
_BLOCK_CELLS = 2**18
_ROUNDS_AT_ONCE = 256


class Spectra(NamedTuple):
    """One entry a round."""

    variances: Floats
    components: Floats
    totals: Floats


class Sample(NamedTuple):
    """Rows in memory. If `repeats`, a weight is a number of observations, each drawn by itself."""

    source: Source
    weights: Floats
    repeats: bool

    @property
    def chances(self) -> Floats:
        return self.weights if self.repeats else (self.weights > 0).astype(np.float64)

    @property
    def size(self) -> int:
        return max(round(float(self.chances.sum())), 1)


def resampled(fitted: Decomposition, sample: Sample, count: int, rounds: int, seed: int) -> Spectra:
    """The first `count` components in the sample and in `rounds` resamples."""
    n, p = len(sample.weights), len(fitted.mean)
    what = f"{rounds:,} resamples of {count} components"
    memory.require(32 * rounds * count * p, what, "Keep fewer components, or use fewer rounds.")
    scale = _scale_of(fitted)
    if imputation_of(fitted):
        return _refitted(fitted, sample, scale, count, rounds, seed)
    if p <= _FEW_COLUMNS and fitted.variances[-1] > _LEAST_RATIO * fitted.variances[0]:
        return _from_products(fitted, sample, scale, count, rounds, seed)
    if (
        2 * n > p
        or isinstance(scale, str)
        or scale is True
        or type(sample.source) is not DenseSource
    ):
        return _refitted(fitted, sample, scale, count, rounds, seed)
    # Every resample of wide rows lies in their own span, which has few dimensions.
    basis, factor = np.linalg.qr(_standardized(fitted, sample).T)
    narrow = sample._replace(source=DenseSource(ArrayCells(factor.T.copy())))
    found = _refitted(fitted, narrow, False, count, rounds, seed)
    return found._replace(components=found.components @ basis.T)


def _scale_of(fitted: Decomposition) -> bool | str | Floats:
    """The `scale` argument of the fit. Scales that came from the data are estimated anew."""
    if fitted.scales is None:
        return False
    varying = column_variances(fitted) > 0
    for scale, power in (True, 0.5), ("pareto", 0.25):
        if np.allclose(fitted.scales[varying], fitted.column_variances[varying] ** power, 1e-12, 0):
            return scale
    return fitted.scales


def _standardized(fitted: Decomposition, sample: Sample) -> Floats:
    rows = copy_of(sample.source, centre_of(fitted))
    rows[sample.weights == 0] = 0
    rows *= (column_variances(fitted) > 0) / scales_of(fitted)
    return rows


def _drawn(sample: Sample, span: slice, totals: Array, random: np.random.Generator) -> Floats:
    """The weights of the rows in `span`, for rounds that each draw one of `totals` from it."""
    weights = sample.weights[span]
    if sample.repeats:
        return random.multinomial(totals, weights / weights.sum()).astype(np.float64)
    used = np.flatnonzero(weights)
    picks = random.integers(0, len(used), totals.sum())
    if len(used) < len(weights):
        picks = used[picks]
    picks += np.repeat(np.arange(len(totals)) * len(weights), totals)
    counts = np.bincount(picks, minlength=len(totals) * len(weights))
    return np.asarray(counts.reshape(len(totals), -1) * weights)


def _refitted(
    fitted: Decomposition,
    sample: Sample,
    scale: bool | str | Floats,
    count: int,
    rounds: int,
    seed: int,
) -> Spectra:
    """A fit a round, on the drawn rows as weights. Gaps are estimated anew in each."""
    source, filled = sample.source, imputation_of(fitted)
    found = _empty(rounds, count, source.n_columns)
    settings = settings_for(
        source,
        center=fitted.centered,
        scale=scale,
        ddof=0,
        tol=_TOL,
        weights_count_rows=sample.repeats,
    )
    random, size = np.random.default_rng(seed), np.array([sample.size])
    for number in tracked(range(rounds + 1), "Bootstrap"):
        weights = _drawn(sample, slice(None), size, random)[0] if number else sample.weights
        if filled is None:
            rows = source.weighted(weights)
        else:
            with warnings.catch_warnings(action="ignore", category=EmptyRowWarning):
                at_rank = settings._replace(n_components=filled.rank)
                rows = imputation.completed(Opened(source), weights, at_rank)[0]
        kept = min(count, int(np.count_nonzero(weights)))
        again = decompose(rows, settings._replace(n_components=kept))
        found.variances[number, :kept] = again.variances
        found.components[number, :kept] = again.components
        found.totals[number] = again.total_variance
    return found


def _empty(rounds: int, count: int, columns: int) -> Spectra:
    shape = rounds + 1, count, columns
    return Spectra(np.zeros(shape[:2]), np.zeros(shape), np.zeros(shape[0]))


def _from_products(
    fitted: Decomposition,
    sample: Sample,
    scale: bool | str | Floats,
    count: int,
    rounds: int,
    seed: int,
) -> Spectra:
    """A round's cross-product is a weighted sum of the rows' own, so one product gives many."""
    rows = _standardized(fitted, sample)
    rows /= (unit := np.sqrt(fitted.total_variance))
    p = rows.shape[1]
    found, upper = _empty(rounds, count, p), np.triu_indices(p + 1)
    place = np.empty((p + 1, p + 1), np.intp)
    place[upper] = place.T[upper] = np.arange(len(upper[0]))
    power = 1.0 if scale is True else 0.5 if isinstance(scale, str) else 0.0
    # Takes a standardised column's variance to the data's own units, and back once it is scaled.
    units = (scales_of(fitted) * unit) ** (1 - power) if power else np.full(p, unit)

    def solver(sums: Floats, first: int) -> Callable[[slice, np.random.Generator], None]:
        def solve(batch: slice, _: np.random.Generator) -> None:
            moments = (sums[batch] / sums[batch, :1])[:, place]
            means, matrices = moments[:, 0, 1:], moments[:, 1:, 1:]
            floors = 1e-12 * matrices.diagonal(0, 1, 2)
            if fitted.centered:
                matrices -= means[:, :, None] * means[:, None]
            squares = matrices.diagonal(0, 1, 2)
            factors = share(units * (squares > floors), np.abs(squares) ** (power / 2))
            matrices *= factors[:, :, None] * factors[:, None]
            values, vectors = np.linalg.eigh(matrices)
            into = slice(first + batch.start, first + batch.stop)
            found.variances[into] = np.maximum(values[:, ::-1][:, :count], 0)
            found.components[into] = vectors.mT[:, ::-1][:, :count]
            found.totals[into] = np.trace(matrices, 0, 1, 2)

        return solve

    for group in spans(rounds + 1, _ROUNDS_AT_ONCE):
        sums = _product_sums(rows, sample, group, seed)
        run_rounds(solver(sums, group.start), len(sums), 4 * p * p, seed, "Bootstrap")
    return found


def _product_sums(rows: Floats, sample: Sample, group: slice, seed: int) -> Floats:
    """For each round of the group, the upper triangle of the weighted [1 X]'·[1 X]."""
    side, rounds, chances = rows.shape[1] + 1, group.stop - group.start, sample.chances
    pairs = side * (side + 1) // 2
    blocks = spans(len(rows), max(_BLOCK_CELLS // max(pairs, rounds), 256))
    blocks = [block for block in blocks if chances[block].any()]
    masses = np.array([chances[block].sum() for block in blocks])
    totals = np.random.default_rng([seed, group.start]).multinomial(
        sample.size, masses / masses.sum(), rounds
    )

    def add(sums: Floats, number: int) -> None:
        block = blocks[number]
        random = np.random.default_rng([seed, group.start, number + 1])
        weights = _drawn(sample, block, totals[:, number], random)
        if not group.start:
            weights[0] = sample.weights[block]
        columns, products = np.ones((side, weights.shape[1])), np.empty((pairs, weights.shape[1]))
        columns[1:], end = rows[block].T, 0
        for j in range(side):
            np.multiply(columns[j], columns[j:], out=products[end : (end := end + side - j)])
        sums += weights @ products.T

    start = partial(np.zeros, (rounds, pairs))
    total = start()
    workers = min(worker_count(), len(blocks)) if len(blocks) > 1 else 1
    for wave in tracked(spans(len(blocks), 32 * workers), "Bootstrap"):
        total += sum(fold(range(len(blocks))[wave], start, add, workers))
    return total
