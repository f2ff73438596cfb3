"""Estimates of work, in float64 multiplications at full speed or their like in time."""

import math

SMALL_MATRIX = 160  # up to here, a whole decomposition is the cheapest
_STEP_OVERHEAD = 1.5e7  # the interpreter's share of one Lanczos step
COARSE_PROBES = 12


def eigen_work(size: int, count: int) -> float:
    """Reducing a symmetric matrix to tridiagonal form, and finding `count` eigenvectors."""
    return size * size * (1.5 * size + 700.0 + 3.0 * count)


def lanczos_vectors(count: int, block: int, digits: float, decay: float = 1.0) -> float:
    """The basis that `count` pairs need when the j-th value is like j**-decay. Fitted to runs."""
    return count * (1 + decay**-0.5) + 0.9 * digits * math.sqrt(count * block / decay) + 2 * block


def lanczos_work(vectors: float, size: int, block: int, vector_work: float) -> float:
    """The products, the orthogonalisation and the looks at convergence."""
    steps = vectors / block
    return vectors * (vector_work + 1.5 * vectors * size) + steps * _STEP_OVERHEAD + 20 * vectors**3


def matrix_vector_work(size: int) -> float:
    return 1.6 * size * size


def leading_eigen_work(size: int, count: int, tol: float) -> tuple[float, float]:
    """The work for `count` pairs of a formed matrix: directly, and by Lanczos."""
    vectors = lanczos_vectors(count, 8, -math.log10(max(tol, 1e-15)))
    iterative = lanczos_work(vectors, size, 8, matrix_vector_work(size))
    return eigen_work(size, count), iterative if vectors < size / 2 else math.inf


def corrected_vectors(count: int) -> int:
    """The vectors to correct for `count`: a few spare, and whole tiles with the probes."""
    return (count + COARSE_PROBES + 10) // 8 * 8 - COARSE_PROBES


def correction_work(size: int, count: int, vector_work: float) -> float:
    """One round on a coarse matrix: a first solution, a pass, and the patch."""
    vectors = corrected_vectors(count)
    if size < 5 * vectors:
        return math.inf
    first = min(leading_eigen_work(size, vectors, 1e-6))
    return first + 0.7 * (vectors + COARSE_PROBES) * vector_work + (4 * vectors + 200) * size * size
