"""Components rotated towards simple structure."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exactpca.analysis import criteria, interpretation, tables
from exactpca.analysis.checks import one_of
from exactpca.analysis.gaps import open_rows
from exactpca.arrays import Floats
from exactpca.decomposition import Decomposition
from exactpca.engine.directions import fix_signs
from exactpca.engine.scoring import centre_of
from exactpca.errors import InputError
from exactpca.labels import Labels

METHODS = ("varimax", "promax", "oblimin")


@dataclass(frozen=True, eq=False, repr=False)
class Rotation:
    """Factors of variance 1 that span the same space as a model's components."""

    method: str
    matrix: Floats  # the model's loadings times this are the rotated ones
    decomposition: Decomposition
    labels: Labels
    missing: str

    @property
    def names(self) -> list[str]:
        return [f"RC{j + 1}" for j in range(len(self.matrix))]

    @property
    def pattern(self) -> Floats:
        """The p x k loadings: scores times their transpose rebuild the standardised rows."""
        return interpretation.loadings(self.decomposition) @ self.matrix

    @property
    def phi(self) -> Floats:
        """The k x k correlations of the factors."""
        if self.method == "varimax":
            return np.eye(len(self.matrix))
        inverse = np.linalg.inv(self.matrix)
        return np.asarray(inverse @ inverse.T, np.float64)

    @property
    def variances(self) -> Floats:
        """The variance that each factor accounts for. They sum to the components' variances."""
        pattern = self.pattern
        return np.asarray((pattern @ self.phi * pattern).sum(axis=0))

    def loadings(self) -> Any:
        """`pattern`, as a table."""
        return tables.by_variable(self.pattern, self.labels, self.names)

    def structure(self) -> Any:
        """The covariances of variables with factors: their correlations, after a scaled fit."""
        return tables.by_variable(self.pattern @ self.phi, self.labels, self.names)

    def factor_correlations(self) -> Any:
        """`phi`, as a table."""
        index = {"component": self.names}
        return tables.matrix_table(self.phi, self.labels.library, index, self.names)

    def summary(self) -> Any:
        """Each factor's variance and its share of the total."""
        ratios = self.variances / self.decomposition.total_variance
        columns = {"variance": self.variances, "ratio": ratios, "cumulative": np.cumsum(ratios)}
        return tables.by_component(columns, self.labels, self.names)

    def transform(self, data: Any) -> Any:
        """The factor scores of rows. Those of the fitted rows have the covariance `phi`."""
        fitted = self.decomposition
        whitening = fitted.components / np.sqrt(fitted.variances)[:, None]
        vectors = np.linalg.inv(self.matrix) @ whitening / interpretation.scales_of(fitted)
        with open_rows(data, fitted, self.labels, self.missing) as opened:
            gaps = self.missing != "error"
            scores = opened.source.project(vectors, centre_of(fitted), keep_gaps=gaps)
            return opened.wrap(scores, self.names)

    def __repr__(self) -> str:
        shares = self.variances / self.decomposition.total_variance
        listed = ", ".join(f"{n} {s:.1%}" for n, s in zip(self.names, shares, strict=True))
        return f"Rotation by {self.method}, with these shares of the variance: {listed}"


def rotate(
    fitted: Decomposition, labels: Labels, missing: str, method: str, normalize: bool | None
) -> Rotation:
    """Rotate the components that have variance; order the factors by theirs."""
    one_of("method", method, METHODS)
    fitted = interpretation.with_variance(fitted)
    if not len(fitted.variances):
        raise InputError("The model has no component with variance, so nothing can be rotated.")
    loadings = interpretation.loadings(fitted) / np.sqrt(fitted.variances[0])
    weighted = loadings
    if method != "oblimin" if normalize is None else normalize:
        weighted = interpretation.share(loadings, np.linalg.norm(loadings, axis=1, keepdims=True))
    # A constant column has no loadings, and must not count in the criterion's means.
    weighted = weighted[weighted.any(axis=1)]
    matrix = criteria.oblimin(weighted) if method == "oblimin" else criteria.varimax(weighted)
    if method == "promax":
        matrix = matrix @ criteria.promax(loadings @ matrix)
    order = np.argsort(-Rotation(method, matrix, fitted, labels, missing).variances, kind="stable")
    matrix = matrix[:, order]
    pattern = (loadings @ matrix).T
    signed = pattern.copy()
    fix_signs(signed, np.full(len(signed), 1e-7))
    matrix *= np.sign((signed * pattern).sum(axis=1))
    matrix.setflags(write=False)
    return Rotation(method, matrix, fitted, labels, missing)
