"""Rows brought into memory, for work that revisits or resamples them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from exactpca import memory
from exactpca.arrays import Array, Floats
from exactpca.inputs import Opened
from exactpca.inputs.kinds import on_host
from exactpca.sources.base import Centre, MatrixSource, Source
from exactpca.sources.cells import ArrayCells
from exactpca.sources.dense import DenseSource


def origin(columns: int) -> Centre:
    """The centre that leaves rows as they are."""
    zeros = np.zeros(columns)
    return Centre(zeros, zeros, zeros)


def gathered(result: Any) -> Array:
    """A result with one row per input row as a NumPy array, wherever it was computed."""
    return np.asarray(on_host(result))


def copy_of(source: Source, centre: Centre | None = None) -> Floats:
    """The rows less `centre`, in a new float64 array with NaN for gaps."""
    p = source.n_columns
    centre = centre or origin(p)
    return gathered(source.map_rows(lambda rows: rows, centre, p, keep_gaps=True, dtype=np.float64))


def holding(values: Floats, like: Source) -> DenseSource:
    """A source of `values`, which are as precise as the source that they came from."""
    return DenseSource(ArrayCells(values.astype(like.result_dtype, copy=False)))


def require_room(rows: int, columns: int, copies: int, budget: float | None) -> None:
    remedy = "Imputation, 'cv' and the bootstrap revisit the rows. Use a sample, or more memory."
    memory.require(8 * copies * rows * columns, f"Holding {rows:,} rows", remedy, budget)


def each_part(source: Source, step: Callable[[Source, slice, Floats | None], object]) -> None:
    """One pass in order: each part, where its rows stand, and the weights that it carries."""
    from exactpca.sources.partitioned import Part, PartitionedSource

    if not isinstance(source, PartitionedSource):
        step(source, slice(0, source.n_rows), None)
        return
    seen = 0

    def visit(part: Part) -> None:
        nonlocal seen
        step(part.source, slice(seen, seen := seen + (part.source.n_rows or 0)), part.weights)

    source.each(visit)


def in_memory(opened: Opened, budget: float | None = None) -> Opened:
    """The data with all its rows and their weights at hand. It is copied only if they are not."""
    source = opened.source
    if isinstance(source, MatrixSource):
        return opened
    blocks, carried = [np.empty((0, source.n_columns))], []

    def keep(part: Source, span: slice, weights: Floats | None) -> None:
        require_room(max(span.stop or 0, source.n_rows or 0), source.n_columns, 2, budget)
        blocks.append(copy_of(part))
        carried.extend([] if weights is None else [np.array(weights)])

    chunked: Any = source  # Dask is imported only by those who use it
    if getattr(chunked, "carried_weights", None):  # a frame, whose order can change in each pass
        for part, own in chunked.gathered_parts():
            keep(part, slice(0, sum(map(len, carried)) + len(own)), own)
    else:
        each_part(source, keep)
    weights = np.concatenate(carried) if carried else opened.weights
    return opened._replace(source=holding(np.concatenate(blocks), source), weights=weights)


def weights_of(source: Source) -> Floats:
    """One weight a row of a source that is in memory."""
    assert isinstance(source, MatrixSource)
    return np.ones(source.n_rows) if source.weights is None else source.weights
