"""Some eigenpairs of a symmetric tridiagonal matrix whose norm is about 1."""

import numpy as np

from exactpca.arrays import Floats
from exactpca.kernels.target import kernel

GROUP = 32  # values that are bisected side by side, in vector registers
_TINY = 1e-60


@kernel
def bisect(diagonal: Floats, beside: Floats, skipped: int) -> Floats:
    """The GROUP values after the `skipped` largest, which lie in (-2, 2), by Sturm counts."""
    size, squares = len(diagonal), np.maximum(beside * beside, _TINY)
    middles, pivots, below = np.zeros(GROUP), np.empty(GROUP), np.empty(GROUP)
    for halving in range(56):
        for g in range(GROUP):
            pivots[g] = diagonal[0] - middles[g]
            below[g] = pivots[g] < 0
        for i in range(1, size):
            entry, square = diagonal[i], squares[i - 1]
            for g in range(GROUP):
                pivot = (entry - middles[g]) - square / pivots[g]
                pivots[g] = pivot
                below[g] += 1.0 if pivot < 0 else 0.0
        for g in range(GROUP):
            middles[g] += 0.5**halving * (1 if below[g] < size - skipped - g else -1)
    return middles


@kernel
def twisted_vectors(diagonal: Floats, beside: Floats, values: Floats, out: Floats) -> float:
    """Write each value's unit vector into a row of `out`, and return the largest residual.

    Factorisations from both ends meet at the vector's largest entry (Dhillon and Parlett).
    """
    size, worst = len(diagonal), 0.0
    down, up = np.empty(size), np.empty(size)
    for row in range(len(values)):
        value, vector = values[row], out[row]
        down[0], up[-1] = (diagonal[0] - value) or _TINY, (diagonal[-1] - value) or _TINY
        for i in range(1, size):
            j = size - 1 - i
            down[i] = (diagonal[i] - value - beside[i - 1] ** 2 / down[i - 1]) or _TINY
            up[j] = (diagonal[j] - value - beside[j] ** 2 / up[j + 1]) or _TINY
        misfits = np.abs(down + up - (diagonal - value))
        twist = misfits.argmin()
        vector[twist] = 1
        for i in range(twist - 1, -1, -1):
            vector[i] = -beside[i] / down[i] * vector[i + 1] * (abs(vector[i + 1]) > _TINY**2)
        for i in range(twist + 1, size):
            vector[i] = -beside[i - 1] / up[i] * vector[i - 1] * (abs(vector[i - 1]) > _TINY**2)
        vector /= np.sqrt((vector * vector).sum())
        image = (diagonal - value) * vector
        image[1:] += beside * vector[:-1]
        image[:-1] += beside * vector[1:]
        worst = np.maximum(worst, np.sqrt((image * image).sum()))
    return worst
