"""The leading eigenpairs of a symmetric matrix, through its tridiagonal form."""

import numpy as np
from scipy.linalg import eigh_tridiagonal, lapack

from exactpca.arrays import EPSILON, Floats
from exactpca.solvers.solution import NOTHING, Rest, Wanted

_CLEAR = 1e-9  # a power sum this far below the largest value's power has cancelled


def some_pairs(matrix: Floats, wanted: Wanted, compiled: bool) -> tuple[Floats, Floats, Rest]:
    """Descending values, their vectors in rows, and what is left out."""
    size = len(matrix)
    reflectors, diagonal, beside, scalars, _ = lapack.dsytrd(matrix.T, lower=1, lwork=32 * size)
    found = _apart(diagonal, beside, wanted) if compiled else None
    values, vectors, rest = found or _all(diagonal, beside, wanted)
    columns = vectors.T
    columns[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], scalars, columns[1:], 80 * size)[0]
    return values, vectors, rest


def _all(diagonal: Floats, beside: Floats, wanted: Wanted) -> tuple[Floats, Floats, Rest]:
    values, columns = eigh_tridiagonal(diagonal, beside, lapack_driver="stevd")
    count = wanted.among(values := values[::-1])
    return values[:count], columns.T[::-1][:count].copy(), NOTHING.joined(values[count:])


def _apart(diagonal: Floats, beside: Floats, wanted: Wanted) -> tuple[Floats, Floats, Rest] | None:
    """Only the wanted pairs, each on its own. None if they prove too close for that."""
    from exactpca.kernels.tridiagonal_compiled import bisect, twisted_vectors

    unit = 2.0 ** np.frexp(diagonal.max() + np.abs(beside).max())[1]
    diagonal, beside, values = diagonal / unit, beside / unit, np.empty(0)
    while (count := wanted.among(values * unit)) >= len(values):
        if 2 * len(values) > len(diagonal):
            return None
        values = np.r_[values, bisect(diagonal, beside, len(values))]
    following, values = values[count], values[:count]
    vectors = np.empty((count, len(diagonal)))
    residual = twisted_vectors(diagonal, beside, values, vectors)
    overlaps = vectors @ vectors.T - np.eye(count)
    traces = (
        diagonal.sum(),
        diagonal @ diagonal + 2 * beside @ beside,
        (diagonal**3).sum() + 3 * beside**2 @ (diagonal[1:] + diagonal[:-1]),
    )
    first, second, third = (trace - (values**m).sum() for m, trace in enumerate(traces, 1))
    accurate = residual < 24 * EPSILON * values[0] and np.abs(overlaps).max() < 1e-9
    if not (accurate and third > _CLEAR * values[0] ** 3):
        return None
    vectors -= overlaps @ vectors / 2
    powers = first * unit, second * unit**2, third * unit**3
    return values * unit, vectors, Rest(following * unit, powers)
