"""Dask arrays and frames."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from exactpca.arrays import Floats
from exactpca.errors import InputTypeError
from exactpca.inputs.arrays import check_shape, dense_source, real_values, sparse_source
from exactpca.inputs.frames import open_frame
from exactpca.inputs.kinds import in_scipy_terms
from exactpca.inputs.opened import Opened
from exactpca.inputs.weights import open_weighted_frame
from exactpca.labels import Labels, positions_of
from exactpca.sources.base import Source, precision
from exactpca.sources.chunked import ChunkedSource

_JOINED_BYTES = 2**28  # the most that a task should gather from chunks that lie side by side
_SAMPLE_ROWS = 256


def open_dask_array(array: Any) -> Opened:
    if array.ndim == 2 and math.isnan(array.shape[1]):
        array = array.copy().compute_chunk_sizes()
    check_shape(array.shape)
    real_values(np.empty((0, 0), array.dtype))
    columns, sparse = array.shape[1], hasattr(array._meta, "nnz")
    most = max(1, _JOINED_BYTES // (columns * array.dtype.itemsize))
    known = not math.isnan(array.shape[0])
    if array.numblocks[1] > 1 and known and not sparse and max(array.chunks[0]) > most:
        array = array.rechunk({0: most})
    sample: Source = dense_source(np.zeros((1, columns)))
    if sparse and columns > _SAMPLE_ROWS:
        sample = _sparse_sample(columns)
    return Opened(ChunkedSource(array, joined_chunks, sample, precision(array.dtype)))


def open_dask_frame(frame: Any, wanted: Sequence[str] | None, weights: str | None) -> Opened:
    """A column of `weights` is brought to this process to be checked, and used where it lies."""
    import dask.array as da

    like = _frame_sample(frame, wanted, weights)
    names, own = like.labels.feature_names, [str(name) for name in frame.columns]
    used = names if names is None or weights is None else (*names, weights)
    values = frame if used is None else frame.iloc[:, positions_of(used, own)]
    # The chunks stay frames, because one dtype for all columns would round long integers.
    shape = math.nan, like.source.n_columns
    chunks = [da.from_delayed(part, shape, like.source.dtype) for part in values.to_delayed()]
    join, weigh = (_partition, None) if weights is None else (_all_but_last, _last_column)
    return Opened(
        ChunkedSource(da.concatenate(chunks), join, like.source, like.source.epsilon, weigh),
        Labels(names),
        weight_column=weights,
        weights=None if weights is None else frame[weights].compute().to_numpy(),
    )


def _frame_sample(frame: Any, wanted: Sequence[str] | None, weights: str | None) -> Opened:
    def opened(rows: Any) -> Opened:
        if weights is None:
            return open_frame(rows, wanted)
        return open_weighted_frame(rows, wanted, weights)

    with suppress(InputTypeError):
        return opened(frame._meta_nonempty)
    # Dask makes up the text of its sample, so only real cells can tell what is wrong.
    return opened(frame.partitions[0].compute().head(_SAMPLE_ROWS))


def _partition(chunks: Sequence[Any]) -> Source:
    return open_frame(chunks[0], None).source


def _all_but_last(chunks: Sequence[Any]) -> Source:
    return _partition([chunks[0].iloc[:, :-1]])


def _last_column(chunks: Sequence[Any]) -> Floats:
    return np.asarray(chunks[0].iloc[:, -1], np.float64)


def joined_chunks(chunks: Sequence[Any]) -> Source:
    """The chunks that hold the same rows, as one source."""
    chunks = [in_scipy_terms(chunk) for chunk in chunks]
    if any(hasattr(chunk, "tocsr") for chunk in chunks):
        from scipy.sparse import csr_array, hstack

        rows = [csr_array(chunk) for chunk in chunks]
        return sparse_source(rows[0] if len(rows) == 1 else hstack(rows, format="csr"))
    if len(chunks) == 1:
        return dense_source(chunks[0])
    masked = any(isinstance(chunk, np.ma.MaskedArray) for chunk in chunks)
    return dense_source(np.ma.hstack(chunks) if masked else np.hstack(chunks))


def _sparse_sample(columns: int) -> Source:
    """Looking at a real chunk would compute it, so the planner is told of a usual density."""
    from scipy.sparse import csr_array

    from exactpca.sources.sparse import SparseSource

    return SparseSource(csr_array(np.arange(columns)[None] % 20 == 0, dtype=float))
