"""Horn's parallel analysis: the variances that independent columns would give.

The data's own columns are permuted where its rows are at hand, because sparse and skewed columns
meet by chance more than normal ones do. Otherwise normal columns are drawn, and given the data's
extreme cells if the rows can be seen.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from exactpca.analysis.interpretation import column_variances, share
from exactpca.analysis.rounds import run_rounds
from exactpca.analysis.rows import copy_of
from exactpca.analysis.spectrum import free_shape
from exactpca.analysis.spikes import normal_factor, spiked_factor, spikes_of
from exactpca.arrays import Floats
from exactpca.decomposition import Decomposition
from exactpca.engine.run import decompose
from exactpca.engine.scoring import centre_of
from exactpca.engine.settings import settings_for
from exactpca.progress import tracked
from exactpca.sources.base import MatrixSource, Source
from exactpca.sources.sparse import SparseSource

ROUNDS, QUANTILE = 200, 0.95
# The spectrum of a large matrix barely varies, so fewer rounds place it as well.
_FEWEST_ROUNDS, _WORK = 20, 4e10
_MOST_CELLS, _COPIES = 2e7, 6
_FEW_ROWS = 100

# Gives `count` random matrices F, whose columns are independent and whose F'F is a scatter matrix.
Draw = Callable[[int, np.random.Generator], Floats]


def can_copy(source: Source, budget: float | None = None) -> bool:
    """Whether the rows are known to be few enough to permute a dense copy."""
    most = min(_MOST_CELLS, (budget or np.inf) / (8 * _COPIES))
    return source.n_rows is not None and source.n_rows * source.n_columns <= most


def thresholds(
    fitted: Decomposition,
    source: Source | None = None,
    rounds: int | None = None,
    seed: int = 0,
    rows: int | None = None,
) -> Floats:
    """The 95th percentile of each variance, for independent columns with the data's variances.

    `source` holds the fitted rows. For drawn columns, `rows` replaces the count of free rows,
    where unequal weights make them worth fewer.
    """
    variances = column_variances(fitted)
    deviations = np.sqrt(variances[variances > 0] / fitted.total_variance)
    n, p = free_shape(fitted)[0], len(deviations)
    at_hand = isinstance(source, MatrixSource) and fitted.centered and source.n_rows == n + 1
    if isinstance(source, MatrixSource) and at_hand and can_copy(source):
        draw, height = _permuted(fitted, source, variances > 0), n + 1
    elif isinstance(source, SparseSource) and at_hand:
        spectra = _sparse_spectra(fitted, source, rounds or _FEWEST_ROUNDS, seed)
        return np.asarray(np.quantile(spectra[:, : min(n, p)], QUANTILE, axis=0))
    else:
        n = rows or n
        draw, height = _simulated(fitted, source, variances > 0, n)
    side = min(n, p)
    rounds = rounds or int(np.clip(_WORK / (side * height * p), _FEWEST_ROUNDS, ROUNDS))
    spectra = np.empty((rounds, side))

    def step(batch: slice, random: np.random.Generator) -> None:
        factors = draw(batch.stop - batch.start, random)
        if height >= p:
            products = factors.mT @ factors
            units = share(deviations, np.sqrt(products.diagonal(0, 1, 2)))
            products *= units[:, None] * units[:, :, None]
        else:
            lengths = np.sqrt(np.einsum("rij,rij->rj", factors, factors))
            factors *= share(deviations, lengths)[:, None]
            products = factors @ factors.mT
        spectra[batch] = np.linalg.eigvalsh(products)[:, ::-1][:, :side]

    run_rounds(step, rounds, height * p, seed, "Parallel analysis")
    return np.asarray(np.quantile(spectra, QUANTILE, axis=0) * fitted.total_variance)


def _simulated(
    fitted: Decomposition, source: Source | None, varying: np.ndarray, n: int
) -> tuple[Draw, int]:
    """A draw for n free rows, and about the height of its matrices."""
    p = int(varying.sum())
    one, height = partial(normal_factor, n, p), min(n, p)
    spikes = spikes_of(fitted, source, varying) if fitted.centered else None
    if spikes is not None:
        one, height = partial(spiked_factor, spikes, n, p), min(n + 1, 2 * p)
    return lambda count, random: np.stack([one(random) for _ in range(count)]), height


def _permuted(fitted: Decomposition, source: MatrixSource, varying: np.ndarray) -> Draw:
    """Long columns are shuffled once. Turning each by a random offset then costs only a copy."""
    columns = copy_of(source, centre_of(fitted)).T[varying]
    (p, n), weights = columns.shape, source.weights
    if n > _FEW_ROWS:
        np.random.default_rng(0).permuted(columns, axis=1, out=columns)
        turns = sliding_window_view(np.hstack([columns, columns]), n, axis=1)

    def draw(count: int, random: np.random.Generator) -> Floats:
        if n > _FEW_ROWS:
            drawn = turns[np.arange(p), random.integers(0, n, (count, p))]
        else:
            drawn = random.permuted(np.tile(columns, (count, 1, 1)), axis=2)
        if weights is not None:
            drawn -= (drawn @ weights / weights.sum())[:, :, None]
            drawn *= np.sqrt(weights)
        return np.asarray(drawn.mT)

    return draw


def _sparse_spectra(fitted: Decomposition, source: SparseSource, rounds: int, seed: int) -> Floats:
    """The same turns of the stored entries alone, and a fit of each."""
    random, (n, p), entries = (
        np.random.default_rng(seed),
        source.matrix.shape,
        source.matrix.tocoo(),
    )
    shuffled = random.permutation(n)[entries.row]
    scale = False if fitted.scales is None else fitted.scales
    settings = settings_for(source, scale=scale, ddof=fitted.ddof, tol=1e-4)
    spectra = []
    for _ in tracked(range(rounds), "Parallel analysis"):
        rows = (shuffled + random.integers(0, n, p)[entries.col]) % n
        matrix = type(source.matrix)((entries.data, (rows, entries.col)), (n, p))
        spectra.append(decompose(SparseSource(matrix, source.weights), settings).variance_ratios)
    return np.array(spectra) * fitted.total_variance


def count_above(fitted: Decomposition, limits: Floats) -> int:
    """The components before the first that independent columns could have given."""
    count = min(len(limits), int(np.count_nonzero(fitted.variances)))
    above = fitted.variances[:count] > limits[:count] * (1 + 10 * fitted.accuracy.tol)
    return int(np.argmin(np.append(above, False)))
