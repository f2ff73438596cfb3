"""All the eigenvalues of a symmetric matrix, and only the wanted eigenvectors."""

import numpy as np
from scipy.linalg import eigh_tridiagonal, lapack

from exactpca.arrays import Floats
from exactpca.solvers.solution import Wanted


def some_pairs(matrix: Floats, wanted: Wanted) -> tuple[Floats, Floats]:
    """Every value, descending, and the leading vectors in rows."""
    size = len(matrix)
    reflectors, diagonal, beside, scalars, _ = lapack.dsytrd(matrix.T, lower=1, lwork=32 * size)
    values, columns = eigh_tridiagonal(diagonal, beside, lapack_driver="stevd")
    values = values[::-1]
    columns = np.asfortranarray(columns[:, ::-1][:, : wanted.among(values)])
    columns[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], scalars, columns[1:], 80 * size)[0]
    return values, columns.T
