"""Bootstrap intervals for variances and loadings, and a flag on variances that nearly tie."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactpca.analysis import interpretation, tables
from exactpca.analysis.beside import weights_beside
from exactpca.analysis.checks import probability, whole_number
from exactpca.analysis.gaps import imputation_of
from exactpca.analysis.interpretation import share, with_variance
from exactpca.analysis.resampling import Sample, Spectra, resampled
from exactpca.analysis.rows import gathered, in_memory, origin
from exactpca.analysis.spectrum import too_close
from exactpca.arrays import Array, Floats
from exactpca.decomposition import Decomposition
from exactpca.errors import InputError
from exactpca.inputs import open_for_model
from exactpca.inputs.weights import checked_weights
from exactpca.labels import Labels, component_names

_FEWEST_ROWS = 8
_SPARE = 3  # components beyond those kept, with which the last may trade places
_SAME_DATA = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """Intervals that each hold the population's value with probability `level`."""

    level: float
    rounds: int
    variance_bounds: Floats  # 2 x k: lower, upper
    ratio_bounds: Floats
    loading_bounds: Floats  # 2 x p x k
    close: Array  # whether a component's variance cannot be told from a neighbour's
    decomposition: Decomposition
    labels: Labels

    def summary(self) -> Any:
        """Each component's variance and share of the total with their bounds, and `close`."""
        fitted = self.decomposition
        columns = {
            **_bounded("variance", fitted.variances, self.variance_bounds),
            **_bounded("ratio", fitted.variance_ratios, self.ratio_bounds),
            "close": self.close,
        }
        return tables.by_component(columns, self.labels)

    def loadings(self) -> Any:
        """One line for each component and variable: the loading and its bounds."""
        _, p, k = self.loading_bounds.shape
        values = interpretation.loadings(self.decomposition).T.ravel()
        index = {
            "component": [name for name in component_names(k) for _ in range(p)],
            "variable": self.labels.columns(p) * k,
        }
        columns = _bounded("loading", values, self.loading_bounds.mT.reshape(2, -1))
        return tables.table(columns, self.labels.library, index)

    def __repr__(self) -> str:
        return f"{self.level:.4g} intervals from {self.rounds:,} resamples\n{self.summary()}"


def _bounded(name: str, values: Floats, bounds: Floats) -> dict[str, Floats]:
    return {name: values, f"{name}_low": bounds[0], f"{name}_high": bounds[1]}


def bootstrap(
    fitted: Decomposition,
    labels: Labels,
    missing: str,
    data: Any,
    weights: Any,
    rounds: int,
    level: float,
    seed: int,
) -> Bootstrap:
    """Resample the rows that were fitted. Components without variance are left out."""
    probability("level", level, 0.95)
    whole_number("rounds", rounds, math.ceil(2 / (1 - level) - 1 - 1e-9))
    whole_number("seed", seed, 0)
    fitted = with_variance(fitted)
    k, p = fitted.components.shape
    if not k:
        raise InputError("The model has no component with variance, so nothing can be resampled.")
    sample = _sample(fitted, labels, missing, data, weights)
    found = resampled(fitted, sample, min(k + _SPARE, p, fitted.n_samples), int(rounds), int(seed))
    _check_same(fitted, found)
    variances = found.variances[:, :k]
    tails = [(1 - level) / 2, (1 + level) / 2]

    def quantiles(values: Floats) -> Floats:
        return np.asarray(np.quantile(values, tails, axis=0, method="weibull"))

    # A sample's variances spread further apart than the population's, and a resample's further
    # again. Reflecting the errors about the estimate (the basic interval) undoes that bias.
    ratios = share(variances, found.totals[:, None])
    odds = ratios / np.maximum(1 - ratios, 1e-15)
    with np.errstate(divide="ignore"):
        variance_bounds = fitted.variances / quantiles(variances[1:] / variances[0])[::-1]
    ratio_bounds = 1 / (1 + quantiles(odds[1:])[::-1] / odds[0] ** 2)
    if np.ptp(found.totals) <= 1e-9 * found.totals[0]:  # scaling has fixed the total
        variance_bounds = ratio_bounds * fitted.total_variance
    matched, components = _aligned(found, fitted.components)
    loadings = components * np.sqrt(matched * (fitted.variances / variances[0]))[:, :, None]
    close = _close(found, level)[:k]
    bounds = variance_bounds, ratio_bounds, quantiles(loadings).mT
    return Bootstrap(level, int(rounds), *bounds, close, fitted, labels)


def _sample(fitted: Decomposition, labels: Labels, missing: str, data: Any, weights: Any) -> Sample:
    p, weights = len(fitted.mean), weights_beside(data, weights)
    with open_for_model(data, labels, p) as opened:
        source = in_memory(opened).source
        flags = source.map_rows(
            lambda rows: np.isnan(rows).sum(axis=1, keepdims=True),
            origin(p),
            1,
            keep_gaps=missing != "error" or weights is not None,
        )
    gaps = gathered(flags)[:, 0] != 0
    weights = np.ones(len(gaps)) if weights is None else checked_weights(weights, len(gaps))
    if not imputation_of(fitted):
        weights[gaps] = 0
    if (rows := int(np.count_nonzero(weights))) != fitted.n_samples:
        raise _other_data(f"it has {rows:,} usable rows, and the model {fitted.n_samples:,}")
    repeats = abs(fitted.degrees + fitted.ddof - rows) > 1e-9 * rows
    sample = Sample(source, weights if repeats else weights / weights.max(), repeats)
    if sample.size < _FEWEST_ROWS:
        raise InputError(f"The bootstrap needs at least {_FEWEST_ROWS} rows, not {sample.size}.")
    return sample


def _other_data(evidence: str) -> InputError:
    return InputError(
        f"The bootstrap needs the data that was fitted, but {evidence}. Pass the same rows, with "
        "the same weights."
    )


def _check_same(fitted: Decomposition, found: Spectra) -> None:
    ratios = share(found.variances[0, : len(fitted.variances)], found.totals[0])
    if not np.allclose(ratios, fitted.variance_ratios, _SAME_DATA, 0):
        raise _other_data("its variances are not the model's")


def _aligned(found: Spectra, targets: Floats) -> tuple[Floats, Floats]:
    """In each resample, the components that best match the targets, with the targets' signs."""
    cosines = targets @ found.components[1:].mT
    order = np.abs(cosines).argmax(axis=2)
    clashes = np.flatnonzero((np.diff(np.sort(order, axis=1), axis=1) == 0).any(axis=1))
    if len(clashes):
        from scipy.optimize import linear_sum_assignment

        for number in clashes:
            order[number] = linear_sum_assignment(cosines[number] ** 2, maximize=True)[1]
    signs = np.where(np.take_along_axis(cosines, order[:, :, None], 2) < 0, -1, 1)
    rounds = np.arange(1, len(order) + 1)[:, None]
    return found.variances[rounds, order], found.components[rounds, order] * signs


def _close(found: Spectra, level: float) -> Array:
    """Anderson's test, with the noise measured from the rounds."""
    cosines = found.components[0] @ found.components[1:].mT
    weighted = cosines * (found.variances[1:, None] / found.totals[0])
    along = (weighted * cosines).sum(axis=2)
    across = (weighted[:, 1:] * cosines[:, :-1]).sum(axis=2)
    noise = (np.diff(along, axis=1).var(axis=0) + 4 * across.var(axis=0)) / 2
    return too_close(found.variances[0] / found.totals[0], noise, level)
