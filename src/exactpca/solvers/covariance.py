"""The tall route: eigenvectors of the p x p cross-product."""

import numpy as np

from exactpca.arrays import Floats
from exactpca.solvers import crossproduct
from exactpca.solvers.crossproduct import CrossProduct
from exactpca.solvers.solution import Solution, Wanted
from exactpca.sources.base import Products
from exactpca.sources.standardized import Standardized

_PROBES = 4
# Four probes fall short of a sixteenth of the true error about three times in 100,000.
_PROBE_MARGIN = 16


class RoughProductError(Exception):
    """float32 products were not accurate enough for this data."""


def solve(data: Standardized, wanted: Wanted, tol: float) -> Solution:
    matrix, rounded = data.cross()
    assert matrix is not None
    if np.count_nonzero(data.diagonal) == data.n_columns:
        return _solve(data, matrix, rounded, wanted, tol, slice(None))
    varying = np.flatnonzero(data.diagonal)
    wanted = wanted._replace(most=min(wanted.most, len(varying)))
    found = _solve(data, matrix[np.ix_(varying, varying)], rounded[varying], wanted, tol, varying)
    return found._replace(vectors=_widened(found.vectors, varying, data.n_columns))


def _widened(vectors: Floats, columns: slice | np.ndarray, width: int) -> Floats:
    if isinstance(columns, slice):
        return vectors
    wide = np.zeros((len(vectors), width))
    wide[:, columns] = vectors
    return wide


def _solve(
    data: Standardized,
    matrix: Floats,
    rounded: Floats,
    wanted: Wanted,
    tol: float,
    columns: slice | np.ndarray,
) -> Solution:
    def measure(vectors: Floats, crossed: bool) -> Products:
        images, own = data.normal_product(_widened(vectors, columns, data.n_columns), crossed)
        return images[:, columns], own

    excess = max(float(rounded.sum()) - data.trace, 0)
    rereadable = data.source.rereadable
    product = CrossProduct(matrix, rounded, excess, measure if rereadable else None, data.compiled)
    if not data.summary.rough:
        return crossproduct.solve(product, wanted, tol)
    if not np.isfinite(matrix).all():
        raise RoughProductError
    # The error matrix E is symmetric, so v·(Eg) for random g samples the residual |Ev|.
    probes = np.random.default_rng(0).standard_normal((_PROBES, len(matrix)))
    missed = measure(probes, False)[0] - np.einsum("ij,kj->ik", probes, matrix)
    solution = crossproduct.plain(product, wanted)
    sampled = np.einsum("ij,kj->ik", missed, solution.vectors)
    errors = solution.errors + _PROBE_MARGIN * np.sqrt(np.mean(sampled**2, axis=0))
    if not (errors <= tol * solution.values).all():
        raise RoughProductError
    return solution._replace(errors=errors)
