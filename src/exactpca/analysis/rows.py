"""Rows brought into memory, for work that revisits or resamples them."""

from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.inputs import Opened
from exactpca.sources.base import Centre, MatrixSource, Source
from exactpca.sources.cells import ArrayCells
from exactpca.sources.dense import DenseSource


def origin(columns: int) -> Centre:
    """The centre that leaves rows as they are."""
    zeros = np.zeros(columns)
    return Centre(zeros, zeros, zeros)


def gathered(result: Any) -> Array:
    """A result with one row per input row as a NumPy array, wherever it was computed."""
    return np.asarray(result)


def copy_of(source: Source, centre: Centre | None = None) -> Floats:
    """The rows less `centre`, in a new float64 array with NaN for gaps."""
    p = source.n_columns
    centre = centre or origin(p)
    return gathered(source.map_rows(lambda rows: rows, centre, p, keep_gaps=True, dtype=np.float64))


def holding(values: Floats, like: Source) -> DenseSource:
    """A source of `values`, which are as precise as the source that they came from."""
    return DenseSource(ArrayCells(values.astype(like.result_dtype, copy=False)))


def in_memory(opened: Opened) -> Opened:
    """The data with all its rows at hand. It is copied only if they are not."""
    if isinstance(opened.source, MatrixSource):
        return opened
    return opened._replace(source=holding(copy_of(opened.source), opened.source))


def weights_of(source: Source) -> Floats:
    """One weight a row of a source that is in memory."""
    assert isinstance(source, MatrixSource)
    return np.ones(source.n_rows) if source.weights is None else source.weights
