"""Independent columns like the data's, for rows that are too many to shuffle.

Chance correlations have the same variance for any columns. Only their tails differ from those of
normal columns, when two cells that each hold much of a column's variance meet in one row. So one
pass collects such cells, and each round drops them on random rows of normal columns.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactpca.analysis.rows import each_part
from exactpca.arrays import Array, Floats
from exactpca.decomposition import Decomposition
from exactpca.engine.scoring import centre_of
from exactpca.sources.base import Centre, MatrixSource, Source
from exactpca.sources.partitioned import Part, PartitionedSource
from exactpca.sources.running import no_rows, part_summary
from exactpca.sources.summary import Detail

_MOST_A_COLUMN = 1024
_RIDGE = 1e-9


class Spikes(NamedTuple):
    """Cells of the varying columns, centred and scaled so that each column has length 1."""

    columns: Array
    values: Floats


class _Finder:
    """Keeps the columns and values of the cells that lie far from a centre."""

    def __init__(self) -> None:
        self.rows = 0
        self.found = [(np.empty(0, np.intp), np.empty(0))]

    def search(self, part: Source, centre: Centre, reach: Floats) -> None:
        def collect(block: Floats) -> Floats:
            rows, columns = np.nonzero(np.abs(block) > reach)
            self.found.append((columns, block[rows, columns] + centre.mean[columns]))
            return np.zeros((len(block), 1))

        self.rows += len(part.map_rows(collect, centre, 1))


class WatchedStream(PartitionedSource):
    """A stream that can be read once, which keeps what may prove to be spikes as it is fitted."""

    def __init__(self, stream: PartitionedSource) -> None:
        vars(self).update(vars(stream))
        self.finder, self._seen = _Finder(), no_rows(stream.n_columns)

    def each(self, step: Callable[[Part], object], task: str = "Reading") -> None:
        def watch(part: Part) -> None:
            step(part)
            self._seen = seen = self._seen.merge(part_summary(part.source, Detail.COLUMNS))
            # Sums of squares only grow. The 2 allows for a mean that has yet to settle.
            squares = seen.squares * (seen.count / seen.weight)
            reach = np.where(squares > 0, np.sqrt(squares / (2 * _MOST_A_COLUMN)), np.inf)
            self.finder.search(
                part.source, Centre(seen.shift, seen.offset, squares / seen.count), reach
            )

        super().each(watch, task)


def spikes_of(fitted: Decomposition, source: Source | None, varying: Array) -> Spikes | None:
    """The cells beyond 6 standard deviations: nearer in few rows, and further in very many.

    None if there are none, or if the fitted rows cannot be seen.
    """
    n, finder = fitted.n_samples, _Finder()
    lengths = np.where(varying, np.sqrt(n * fitted.column_variances), np.inf)
    bound = np.sqrt(max(1 / _MOST_A_COLUMN, min(36 / n, 1 / 16)))
    if isinstance(source, WatchedStream):
        finder = source.finder
    elif isinstance(source, MatrixSource | PartitionedSource) and source.rereadable:
        each_part(source, lambda part, *_: finder.search(part, centre_of(fitted), bound * lengths))
    columns, values = map(np.concatenate, zip(*finder.found, strict=True))
    values = (values - fitted.mean[columns]) / lengths[columns]
    order = np.lexsort((values, columns))  # threads append in any order
    order = order[np.abs(values[order]) > bound]
    if finder.rows != n or not len(order):
        return None
    return Spikes((np.cumsum(varying) - 1)[columns[order]], values[order])


def normal_factor(n: int, p: int, random: np.random.Generator) -> Floats:
    """Bartlett's decomposition draws the R factor of n normal rows without drawing the rows."""
    diagonal = np.arange(min(n, p))
    factor = np.triu(random.standard_normal((len(diagonal), p)), 1)
    factor[diagonal, diagonal] = np.sqrt(random.chisquare(n - diagonal))
    return factor


def spiked_factor(spikes: Spikes, n: int, p: int, random: np.random.Generator) -> Floats:
    """F of min(n + 1, 2p) rows or fewer, whose F'F is the scatter of n + 1 such rows."""
    from scipy import sparse

    rows = random.integers(0, n + 1, len(spikes.values))
    if n <= p:
        placed = sparse.coo_array((spikes.values, (rows, spikes.columns)), (n + 1, p)).toarray()
        placed -= placed.mean(axis=0)
        noise = random.standard_normal(placed.shape)
        noise -= noise.mean(axis=0)
    else:
        # Normal rows look alike in any basis, so take one in which the spikes fill the first p.
        rows = np.unique(rows, return_inverse=True)[1]
        cells = sparse.csr_array((spikes.values, (rows, spikes.columns)), (len(rows), p))
        sums = cells.sum(axis=0)
        scatter = (cells.T @ cells).toarray() - np.outer(sums, sums / (n + 1))
        placed = np.linalg.cholesky(scatter + _RIDGE * np.eye(p), upper=True)
        noise = np.vstack([random.standard_normal((p, p)), normal_factor(n - p, p, random)])
    noise *= np.sqrt(np.maximum(1 - np.sum(placed**2, axis=0), 0) / n)
    noise[: len(placed)] += placed
    return np.asarray(noise)
