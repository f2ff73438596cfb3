"""Applying a decomposition to rows, and going back."""

from typing import Any

import numpy as np

from exactpca.arrays import FLOAT32, Array, Floats
from exactpca.decomposition import Decomposition
from exactpca.sources.base import Centre, Source

# float32 arithmetic keeps five digits of the scores of components within this of the first.
_ROUGH_SPAN = 1e3
_FEW_CELLS = 2**14


def centre_of(fitted: Decomposition) -> Centre:
    return Centre(fitted.mean, fitted.mean_residual, fitted.column_variances)


def _whitening(fitted: Decomposition) -> Floats:
    deviations = np.sqrt(fitted.variances)
    return np.divide(1, deviations, out=np.zeros(len(deviations)), where=deviations > 0)


def transform(fitted: Decomposition, source: Source, whiten: bool, keep_gaps: bool) -> Any:
    vectors, variances = fitted.components, fitted.variances
    if fitted.scales is not None:
        vectors = vectors / fitted.scales
    if whiten:
        vectors = vectors * _whitening(fitted)[:, None]
    rough = len(variances) > 0 and 1e-20 < variances[0] < min(1e20, _ROUGH_SPAN * variances[-1])
    if rough and fitted.scales is not None:
        rough = fitted.scales.min() > 1e-15 and fitted.scales.max() < 1e15
    return source.project(vectors, centre_of(fitted), keep_gaps=keep_gaps, rough=bool(rough))


def transform_few(fitted: Decomposition, rows: Any, whiten: bool) -> Array | None:
    """The scores of a few plain, finite rows with the least overhead, or None for other input."""
    if not (
        type(rows) is np.ndarray
        and rows.ndim == 2
        and rows.dtype.char in "fd"
        and rows.shape[1] == len(fitted.mean)
        and (len(rows) == 1 or 0 < rows.size <= _FEW_CELLS)
        and np.count_nonzero(np.isfinite(rows)) == rows.size
    ):
        return None
    centred = rows - fitted.mean
    centred -= fitted.mean_residual
    if fitted.scales is not None:
        centred /= fitted.scales
    scores: Array = centred.dot(fitted.components.T)
    if whiten:
        scores *= _whitening(fitted)
    return scores.astype(FLOAT32) if rows.dtype.char == "f" else scores


def inverse_transform(fitted: Decomposition, scores: Source, whiten: bool, keep_gaps: bool) -> Any:
    vectors = fitted.components
    if fitted.scales is not None:
        vectors = vectors * fitted.scales
    if whiten:
        vectors = vectors * np.sqrt(fitted.variances)[:, None]
    return scores.expand(vectors, fitted.mean, keep_gaps=keep_gaps)


def reconstruct(fitted: Decomposition, source: Source, keep_gaps: bool) -> Any:
    forward = back = fitted.components
    if fitted.scales is not None:
        forward, back = forward / fitted.scales, back * fitted.scales
    forward, back, mean = map(source.resident, (forward, back, fitted.mean))

    def rebuilt(centred: Any) -> Any:
        rows = centred @ forward.T @ back
        rows += mean
        return rows

    return source.map_resident(rebuilt, centre_of(fitted), len(fitted.mean), keep_gaps=keep_gaps)


def reconstruction_error(fitted: Decomposition, source: Source, keep_gaps: bool) -> Any:
    components, ones = map(source.resident, (fitted.components, np.ones((len(fitted.mean), 1))))
    scales = None if fitted.scales is None else source.resident(fitted.scales)

    def squared_distances(centred: Any) -> Any:
        if scales is not None:
            centred /= scales
        centred -= centred @ components.T @ components
        centred *= centred
        return centred @ ones

    centre = centre_of(fitted)
    return source.map_resident(squared_distances, centre, 1, keep_gaps=keep_gaps, dtype=np.float64)
