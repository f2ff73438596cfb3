"""The time that memory bandwidth and arithmetic alone would need for a fit."""

from functools import cache

import numpy as np
import scipy.sparse as sp
from timing import seconds
from workloads import Matrix

import exactpca
from exactpca.kernels.target import VNNI
from exactpca.kernels.threads import each, worker_count

# Multiplications in one instruction, beside float64's.
_WIDTHS = {"float64": 1, "float32": 2, "int16": 4 if VNNI else 2, "int8": 8 if VNNI else 2}


@cache
def peaks() -> tuple[float, float]:
    """Bytes read a second by all cores, and float64 multiplications a second in a large dgemm."""
    parts = np.ones((worker_count(), 2**26))
    reading = seconds(lambda: each(list(parts), np.max, len(parts)), 0.5)
    square = np.ones((3000, 3000))
    return parts.nbytes / reading, 3000**3 / seconds(lambda: square @ square.copy(), 1)


def least_seconds(X: Matrix, k: int | float | None, kept: int) -> float:
    """For the route taken: the larger of its passes over the data and its products with it.

    The eigenproblem, a Krylov basis and the interpreter count as free, so small inputs, many
    components and sparse data, whose reads are scattered, stay far from this.
    """
    (bandwidth, rate), accuracy = peaks(), exactpca.fit(X, k).accuracy
    size, cells = (
        (X.data.nbytes + X.indices.nbytes, X.nnz) if sp.issparse(X) else (X.nbytes, X.size)
    )
    if accuracy.route == "krylov":
        products = accuracy.passes * 2 * 4 * cells  # at least four vectors a pass
    else:
        side = X.shape[accuracy.route == "covariance"]
        products = cells * (cells / X.shape[0] if sp.issparse(X) else side) / 2
        corrected = X.dtype == np.float64 and accuracy.passes > 1 and accuracy.route == "covariance"
        if not sp.issparse(X):
            kind = "int8" if X.itemsize == 1 else "int16" if corrected else X.dtype.name
            products /= _WIDTHS[kind]
        products += cells * kept * (2 if corrected else accuracy.route == "gram")
    return max(accuracy.passes * size / bandwidth, products / rate)
