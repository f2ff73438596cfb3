"""Directions of zero variance, as equations between columns."""

from dataclasses import dataclass

import numpy as np

from exactpca.arrays import Floats
from exactpca.decomposition import Decomposition
from exactpca.labels import Labels
from exactpca.text import printable


@dataclass(frozen=True, eq=False)
class NullDirections:
    """`count` directions have no variance. The first few are given, and print as equations."""

    count: int
    directions: Floats  # orthonormal rows in the data's own units, spanning `relations`
    relations: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.relations)

    def __repr__(self) -> str:
        more = [f"... and {self.count - len(self):,} more"] * (self.count > len(self))
        return "\n".join([*self.relations, *more]) or "No column is a combination of others."


def null_directions(fitted: Decomposition, labels: Labels, limit: int) -> NullDirections:
    """From a complete, scaled fit: express each redundant column by the columns before it.

    The components' columns obey the same relations as the data's, and are far better conditioned.
    """
    assert fitted.rank is not None and fitted.scales is not None
    span, (rank, p) = fitted.components[: fitted.rank], (fitted.rank, len(fitted.mean))
    negligible = 10 * fitted.accuracy.tol
    names, basis = labels.columns(p), np.empty((rank, rank))
    free: list[int] = []
    vectors: list[Floats] = []
    relations = []
    for j in range(p):
        if len(vectors) == limit:
            break
        left, known = span[:, j], basis[: len(free)]
        for _ in range(2):
            left = left - known @ left @ known
        length = np.linalg.norm(left)
        if len(free) < rank and length > negligible * np.linalg.norm(span[:, j]):
            basis[len(free)] = left / length
            free.append(j)
            continue
        scaled = np.linalg.solve(known @ span[:, free], known @ span[:, j])
        scaled[np.abs(scaled) <= negligible / 10] = 0
        vector = np.zeros(p)
        vector[free] = scaled * fitted.scales[j] / fitted.scales[free]
        constant = fitted.mean[j] - vector @ fitted.mean
        size = np.abs(vector) @ np.abs(fitted.mean) * 1e-4 + fitted.scales[j] * vector.any()
        terms = [(vector[i], printable(names[i])) for i in np.flatnonzero(vector)]
        terms += [(constant, "")] * bool(abs(constant) > negligible * size or not terms)
        relations.append(f"{printable(names[j])} = {_sum_of(terms)}")
        vector[j] = -1
        vectors.append(vector)
    directions = np.linalg.qr(np.reshape(vectors, (-1, p)).T)[0].T
    return NullDirections(p - rank, directions, tuple(relations))


def _sum_of(terms: list[tuple[float, str]]) -> str:
    parts = []
    for factor, name in terms:
        size = f"{abs(factor):.5g}"
        term = size if not name else name if size == "1" else f"{size}*{name}"
        parts.append(f"{'-' if factor < 0 else '+'} {term}")
    text = " ".join(parts)
    return text[2:] if text[0] == "+" else "-" + text[2:]
