"""The time that memory bandwidth and arithmetic alone would need for a fit."""

from functools import cache
from timeit import repeat

import numpy as np
import scipy.sparse as sp
from workloads import Matrix

import exactpca
from exactpca.kernels.ahead import CURSOR, aim
from exactpca.kernels.panels_compiled import PANEL_BYTES, empty_panels, multiply
from exactpca.kernels.shifted import address, aligned_zeros
from exactpca.kernels.target import LANES, VECTOR_BYTES, VNNI
from exactpca.kernels.threads import each, worker_count

# Multiplications in one instruction, beside float64's.
_WIDTHS = {"float64": 1, "float32": 2, "int16": 4 if VNNI else 2, "int8": 8 if VNNI else 2}


@cache
def peaks() -> tuple[float, float]:
    """The best seen on all cores: bytes read a second, and float64 multiplications a second."""
    cores = worker_count()
    parts = list(np.ones((cores, 2**26)))
    # A BLAS may not use the processor's widest vectors, so our own tile runs, on cached panels.
    size, depth, repeats = 12 * LANES, PANEL_BYTES // VECTOR_BYTES, 2000

    def arithmetic() -> None:
        panels, out = empty_panels(24, PANEL_BYTES), aligned_zeros((size, size))
        cursor = np.zeros(CURSOR, np.int64)
        aim(cursor, address(panels), 1, 0, 1, 1)
        operands = address(out), 8 * size, address(panels), size, address(panels[12:]), size
        layout = panels.strides[0], 0.0, None, LANES, depth, 3, 0, 1, address(cursor)
        for _ in range(repeats):
            multiply(*operands, *layout)

    reading = min(repeat(lambda: each(parts, np.max, cores), number=1, repeat=20))
    working = min(repeat(arithmetic, number=1, repeat=20))
    return cores * parts[0].nbytes / reading, cores * repeats * size * size * depth / working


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
