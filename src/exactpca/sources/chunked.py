"""A Dask array. Each task runs the in-memory code on one chunk of rows, and sums meet in a tree."""

import copy
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial, reduce
from operator import methodcaller
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.errors import CellError
from exactpca.kernels.threads import serial, single_threaded_blas
from exactpca.progress import DELAY_SECONDS
from exactpca.sources.base import Centre, Products, Source, Work
from exactpca.sources.dense import COMPILED_CELLS
from exactpca.sources.partitioned import (
    chosen_rows,
    one_pass_detail,
    row_work,
    total_work,
    wrong_weight_count,
)
from exactpca.sources.running import part_summary, use_kernels
from exactpca.sources.summary import Detail, Summary

FAN_IN = 8
# The weights that the chunks of the same rows hold. They have to travel with their rows, because a
# shuffled frame's rows come in another order each time that it is computed.
Weigh = Callable[[Sequence[Any]], Floats]


class _Job(NamedTuple):
    """What every task of a pass needs. It is sent to each worker once."""

    join: Callable[[Sequence[Any]], Source]  # the chunks of the same rows, as one source
    compute: Callable[[Source], Any]
    starts: tuple[float, ...]  # of each chunk of rows; NaN where unknown
    weigh: Weigh | None
    drops_gaps: bool
    large: bool


def _run(job: _Job, chunks: Sequence[Any], index: Any, weights: Floats | None = None) -> Any:
    index = int(np.ravel(index)[0])
    try:
        with serial(), single_threaded_blas():
            weights = weights if job.weigh is None else job.weigh(chunks)
            source = chosen_rows(job.join(chunks), weights, job.drops_gaps)
            cells = len(job.starts) * (source.n_rows or 0) * source.n_columns
            return job.compute(use_kernels(source, job.large or cells >= COMPILED_CELLS))
    except CellError as error:
        if math.isnan(job.starts[index]):
            error.place = (
                f"row {error.row} of chunk {index}, column {error.column} (counting from 0)"
            )
        else:
            error.row += int(job.starts[index])
        raise


def _in_units(weigh: Weigh, unit: float, chunks: Sequence[Any]) -> Floats:
    return weigh(chunks) / unit


def _products(vectors: Floats, centre: Centre, crossed: bool, source: Source) -> Products:
    if not source.n_rows:
        return np.zeros(vectors.shape), np.zeros((len(vectors),) * 2) if crossed else None
    return source.normal_product(vectors, centre, crossed)


def _added(first: Products, second: Products) -> Products:
    (product, cross), (more, more_cross) = first, second
    return product + more, None if cross is None or more_cross is None else cross + more_cross


def _combined(combine: Callable[[Any, Any], Any], *results: Any) -> Any:
    with single_threaded_blas():
        return reduce(combine, results)


def _rows_of(compute: Callable[[Source], Array], width: int, dtype: Any, source: Source) -> Array:
    return (
        compute(source).astype(dtype, copy=False) if source.n_rows else np.empty((0, width), dtype)
    )


class ChunkedSource(Source):
    """`sample` is like a few rows of the array, and tells the planner their costs."""

    def __init__(
        self,
        array: Any,
        join: Callable[[Sequence[Any]], Source],
        sample: Source,
        epsilon: float | Floats,
        carried_weights: Weigh | None = None,
    ) -> None:
        self._epsilon, self.carried_weights = epsilon, carried_weights
        self.array, self._join, self._row_work = array, join, row_work(sample)
        rows, self.n_columns = array.shape
        self.n_rows, self.dtype = None if math.isnan(rows) else int(rows), array.dtype
        self._lengths: Sequence[float] = array.chunks[0]
        self._weights: Floats | None = None
        self._weigh: Weigh | None = None
        self._drops_gaps = False

    @property
    def epsilon(self) -> float | Floats:
        return self._epsilon

    def work(self) -> Work:
        return total_work(self._row_work, self.n_rows, self.n_columns)

    def _job(self, compute: Callable[[Source], Any]) -> Any:
        starts = tuple(np.cumsum([0, *self._lengths[:-1]], dtype=float).tolist())
        large = (self.n_rows or 0) * self.n_columns >= COMPILED_CELLS
        job = _Job(self._join, compute, starts, self._weigh, self._drops_gaps, large)
        return dask.delayed(partial(_run, job), traverse=False)

    def _tasks(self, compute: Callable[[Source], Any]) -> list[Any]:
        job, grid = self._job(compute), self.array.to_delayed().tolist()
        weights: Sequence[Floats | None] = [None] * len(grid)
        if self._weights is not None:
            weights = np.split(self._weights, np.cumsum(self._lengths[:-1], dtype=int))
        call = dask.delayed(_call)
        return [call(job, chunks, index, weights[index]) for index, chunks in enumerate(grid)]

    def _reduced(self, compute: Callable[[Source], Any], combine: Callable[[Any, Any], Any]) -> Any:
        """The tree is fixed, so the bits do not depend on which worker ran what."""
        level, node = self._tasks(compute), dask.delayed(_combined)
        while len(level) > 1:
            level = [node(combine, *level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
        with _progress_bar():
            return level[0].compute()

    def summary(self, detail: Detail) -> Summary:
        summarize = partial(part_summary, detail=one_pass_detail(detail))
        summary: Summary = self._reduced(summarize, Summary.merge)
        if self._weights is None and self._weigh is None and not self._drops_gaps:
            self.n_rows = summary.count
        return summary

    def normal_product(self, vectors: Floats, centre: Centre, crossed: bool = False) -> Products:
        products: Products = self._reduced(partial(_products, vectors, centre, crossed), _added)
        return products

    def _lazy(self, compute: Callable[[Source], Array], width: int, dtype: Any) -> Any:
        numbers = da.arange(len(self._lengths), chunks=1)
        return da.blockwise(
            _call, "ik",
            self._job(partial(_rows_of, compute, width, dtype)), None,
            self.array, "ij",
            numbers, "i",
            new_axes={"k": width},
            adjust_chunks={"i": self.array.chunks[0]},
            align_arrays=False,
            meta=np.empty((0, 0), dtype),
            token="exactpca",
        )  # fmt: skip

    def project(
        self, vectors: Floats, centre: Centre, *, keep_gaps: bool = False, rough: bool = False
    ) -> Any:
        compute = methodcaller("project", vectors, centre, keep_gaps=keep_gaps, rough=rough)
        return self._lazy(compute, len(vectors), self.result_dtype)

    def map_rows(
        self,
        function: Callable[[Floats], Array],
        centre: Centre,
        width: int,
        *,
        keep_gaps: bool = False,
        dtype: Any = None,
    ) -> Any:
        dtype = dtype or self.result_dtype
        compute = methodcaller(
            "map_rows", function, centre, width, keep_gaps=keep_gaps, dtype=dtype
        )
        return self._lazy(compute, width, dtype)

    def weighted(self, weights: Floats) -> "ChunkedSource":
        chosen = copy.copy(self)
        if math.isnan(sum(self._lengths)):  # the weights have to be dealt out, which costs a pass
            chosen._lengths = dask.compute(*self._tasks(_row_count))
            chosen.n_rows = int(sum(chosen._lengths))
        if chosen.n_rows != len(weights):
            raise wrong_weight_count(len(weights), f"{chosen.n_rows:,}")
        chosen._weights = weights
        return chosen

    def weighted_by_chunks(self, unit: float, n_rows: int) -> "ChunkedSource":
        """Weighted by what the chunks carry, divided by `unit`."""
        assert self.carried_weights is not None
        chosen = copy.copy(self)
        chosen._weigh, chosen.n_rows = partial(_in_units, self.carried_weights, unit), n_rows
        return chosen

    def gathered_parts(self) -> Iterator[tuple[Source, Floats]]:
        """All the rows in this process, with the weights that they carry, from one computation."""
        assert self.carried_weights is not None
        for chunks in dask.compute(*self.array.to_delayed().tolist()):
            yield self._join(chunks), self.carried_weights(chunks)

    def without_gaps(self) -> "ChunkedSource":
        chosen = copy.copy(self)
        chosen._drops_gaps = True
        return chosen


def computed_chunks(result: Any, at_once: int = FAN_IN) -> Iterator[Array]:
    """A lazy result's chunks of rows, in order, with only a few in memory."""
    chunks = result.to_delayed().ravel().tolist()
    for first in range(0, len(chunks), at_once):
        yield from dask.compute(*chunks[first : first + at_once])


def _call(job: Callable[..., Any], *arguments: Any) -> Any:
    return job(*arguments)


def _row_count(source: Source) -> int | None:
    return source.n_rows


def _progress_bar() -> Any:
    """For Dask's local schedulers. A cluster has its dashboard."""
    if sys.stderr is None or not sys.stderr.isatty():
        return nullcontext()
    from dask.diagnostics import ProgressBar

    return ProgressBar(minimum=DELAY_SECONDS, out=sys.stderr)
