"""Filling the gaps of rows from a fitted model."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exactpca.analysis.interpretation import scales_of
from exactpca.analysis.rows import origin
from exactpca.arrays import Array, Floats
from exactpca.decomposition import Decomposition
from exactpca.errors import CellError
from exactpca.inputs import Opened, open_for_model
from exactpca.kernels.threads import spans
from exactpca.labels import Labels
from exactpca.sources.base import Centre, MatrixSource, Source

_LEAST_NOISE = 1e-12  # of a component's variance: keeps a row with few values solvable
_BATCH_CELLS = 2**18


class EmptyRowWarning(UserWarning):
    """A row had no values at all, and was filled with the mean."""


class Imputation(NamedTuple):
    """What a fit did about gaps, and the rule that fills them: z = z·W'W at each gap."""

    vectors: Floats  # W: components times the square roots of their shrinkage
    n_filled: int
    empty_rows: tuple[int, ...]  # counting from 0
    iterations: int

    @property
    def rank(self) -> int:
        """The number of components that estimated the gaps."""
        return len(self.vectors)


@dataclass(frozen=True, eq=False)
class ImputedDecomposition(Decomposition):
    """The fit of a completed table. Truncating it does not change how gaps are filled."""

    imputation: Imputation


def imputation_of(fitted: Decomposition) -> Imputation | None:
    return fitted.imputation if isinstance(fitted, ImputedDecomposition) else None


def shrunk(components: Floats, variances: Floats, noise: float) -> Floats:
    """Each component times the square root of the share of its variance that is not noise."""
    noisy = np.divide(noise, variances, out=np.ones(len(variances)), where=variances > noise)
    return np.asarray(components * np.sqrt(1 - np.maximum(noisy, _LEAST_NOISE))[:, None])


def _filling_vectors(fitted: Decomposition) -> Floats:
    """The fit's own rule or, after a fit without gaps, that of probabilistic PCA."""
    if imputation := imputation_of(fitted):
        return imputation.vectors
    k, p = fitted.components.shape
    left = fitted.total_variance * fitted.residual_powers[0]
    noise = left / (p - k) if k < p else fitted.variances[-1]
    return shrunk(fitted.components, fitted.variances, noise)


def _estimates(known: Floats, gaps: Array, vectors: Floats) -> Floats:
    """The fixed point at the gaps, in row order, of standardised rows that hold 0 there."""
    counts, columns = gaps.sum(axis=1), np.nonzero(gaps)[1]
    starts, scores, k = np.cumsum(counts) - counts, known @ vectors.T, len(vectors)
    values = np.empty(len(columns))
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for batch in spans(len(alike), _BATCH_CELLS // max(count * k, 1)):
            places = starts[alike[batch], None] + np.arange(count)
            parts, seen = vectors.T[columns[places]], scores[alike[batch], :, None]
            if count <= k:  # the same solution from whichever system is smaller
                found = np.linalg.solve(np.eye(count) - parts @ parts.mT, parts @ seen)
            else:
                found = parts @ np.linalg.solve(np.eye(k) - parts.mT @ parts, seen)
            values[places] = found[:, :, 0]
    return values


class FilledSource(Source):
    """Rows whose gaps a model fills as they are read. They can be scored, but not fitted."""

    def __init__(self, source: Source, fitted: Decomposition) -> None:
        self.source, self.fitted, self.vectors = source, fitted, _filling_vectors(fitted)
        self.n_rows, self.n_columns, self.dtype = source.n_rows, source.n_columns, source.dtype
        self.rereadable = source.rereadable

    def _fill(self, block: Floats, centre: Centre) -> Floats:
        gaps = np.isnan(block)
        rows = np.flatnonzero(gaps.any(axis=1))
        if not len(rows):
            return block
        fitted, lacking, scales = self.fitted, gaps[rows], scales_of(self.fitted)
        if lacking.all(axis=1).any():
            warnings.warn("A row with no values was filled with the mean.", EmptyRowWarning, 2)
        mean = (fitted.mean - centre.mean) + (fitted.mean_residual - centre.residual)
        known = np.where(lacking, 0, (block[rows] - mean) / scales)
        columns = np.nonzero(lacking)[1]
        block[gaps] = _estimates(known, lacking, self.vectors) * scales[columns] + mean[columns]
        return block

    def map_rows(
        self,
        function: Callable[[Floats], Array],
        centre: Centre,
        width: int,
        *,
        keep_gaps: bool = False,
        dtype: Any = None,
    ) -> Any:
        def on_filled(block: Floats) -> Array:
            return function(self._fill(block, centre))

        return self.source.map_rows(on_filled, centre, width, keep_gaps=True, dtype=dtype)

    def project(
        self, vectors: Floats, centre: Centre, *, keep_gaps: bool = False, rough: bool = False
    ) -> Any:
        if isinstance(self.source, MatrixSource):
            with suppress(CellError):  # rows without gaps keep their storage's own fast product
                return self.source.project(vectors, centre, rough=rough)
        return self.map_rows(lambda rows: rows @ vectors.T, centre, len(vectors))

    def _not_fitted(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError("Filled rows must be brought into memory before they are fitted.")

    work = summary = normal_product = weighted = without_gaps = _not_fitted


def treated(source: Source, fitted: Decomposition, missing: str) -> Source:
    """The same rows, with their gaps filled if that is the model's way."""
    return FilledSource(source, fitted) if missing == "impute" else source


def filling(fitted: Decomposition, opened: Opened) -> Opened:
    """The same data, with its gaps filled by the model."""
    return opened._replace(source=FilledSource(opened.source, fitted))


def open_rows(data: Any, fitted: Decomposition, labels: Labels, missing: str) -> Opened:
    """Data with a model's columns, and with its gaps filled if that is the model's way."""
    opened = open_for_model(data, labels, len(fitted.mean))
    return filling(fitted, opened) if missing == "impute" else opened


def impute(fitted: Decomposition, source: Source) -> Any:
    """The rows with their gaps filled, and every other cell as it was."""
    p = len(fitted.mean)
    return FilledSource(source, fitted).map_rows(lambda rows: rows, origin(p), p)
