"""Horn's parallel analysis: the variances that independent columns would give."""

import numpy as np

from exactpca.analysis.interpretation import column_variances
from exactpca.analysis.rounds import run_rounds
from exactpca.analysis.spectrum import free_shape
from exactpca.arrays import Floats
from exactpca.decomposition import Decomposition

ROUNDS, QUANTILE = 200, 0.95
# The spectrum of a large matrix barely varies, so fewer rounds place it as well.
_FEWEST_ROUNDS, _WORK = 20, 4e10


def thresholds(
    fitted: Decomposition, rounds: int | None = None, seed: int = 0, rows: int | None = None
) -> Floats:
    """The 95th percentile of each variance, for normal columns with the data's own variances.

    `rows` replaces the count of free rows, where unequal weights make them worth fewer.
    """
    variances = column_variances(fitted)
    deviations = np.sqrt(variances[variances > 0] / fitted.total_variance)
    n, p = rows or free_shape(fitted)[0], len(deviations)
    side = min(n, p)
    if rounds is None:
        rounds = int(np.clip(_WORK / (side * side * p), _FEWEST_ROUNDS, ROUNDS))
    spectra, diagonal = np.empty((rounds, side)), np.arange(side)
    upper = np.triu(np.ones((side, p), bool), 1)

    def step(batch: slice, random: np.random.Generator) -> None:
        # Bartlett's decomposition draws the R factor of n normal rows without drawing the rows.
        count = batch.stop - batch.start
        factors = np.zeros((count, side, p))
        for factor in factors:
            factor[upper] = random.standard_normal(side * p - side * (side + 1) // 2)
        factors[:, diagonal, diagonal] = np.sqrt(random.chisquare(n - diagonal, (count, side)))
        factors *= (deviations / np.sqrt(np.einsum("rij,rij->rj", factors, factors)))[:, None]
        spectra[batch] = np.linalg.eigvalsh(factors @ factors.mT)[:, ::-1]

    run_rounds(step, rounds, side * p, seed, "Parallel analysis")
    return np.asarray(np.quantile(spectra, QUANTILE, axis=0) * fitted.total_variance)


def horn(fitted: Decomposition, rows: int | None = None) -> int:
    """The components before the first that independent columns could have given."""
    limits = thresholds(fitted, rows=rows)[: np.count_nonzero(fitted.variances)]
    above = fitted.variances[: len(limits)] > limits * (1 + 10 * fitted.accuracy.tol)
    return int(np.argmin(np.append(above, False)))
