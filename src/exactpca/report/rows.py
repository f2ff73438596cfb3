"""Everything that the report computes about the rows, once."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exactpca import memory
from exactpca.analysis.beside import name_of
from exactpca.analysis.interpretation import scales_of
from exactpca.analysis.rows import gathered, origin
from exactpca.arrays import Array, Floats
from exactpca.decomposition import Decomposition
from exactpca.engine.scoring import centre_of
from exactpca.errors import InputError
from exactpca.inputs import Opened
from exactpca.inputs.opened import as_is
from exactpca.model import Model
from exactpca.plot.colouring import Colouring, colouring_of, one_a_row
from exactpca.plot.diagnostics import Distances, distances_of
from exactpca.plot.style import short
from exactpca.plot.variables import weightiest

_MOST_COLUMNS, _MOST_LISTED, _BYTES_A_ROW = 16, 10, 500
_CHART_ALPHA, _ANY_ALPHA = 0.01, 0.05


class About(NamedTuple):
    """What the user says of the rows."""

    labels: Any
    groups: Any
    group_name: str | None


class Extreme(NamedTuple):
    row: int  # among the scored rows
    stands_out: bool
    by_residual: bool  # whether Q, rather than T², is the larger multiple of its limit
    column: int  # the one that adds most to that statistic


class Unusual(NamedTuple):
    distances: Distances
    standing_out: int  # the rows past a limit that 1 normal data set in 20 passes at all
    extremes: list[Extreme]  # the furthest first


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that have scores."""

    scores: Floats
    positions: Array  # in the data, from 0
    labels: Array | None
    colouring: Colouring | None
    group_name: str
    columns: dict[int, Floats]  # the values of the weightiest columns, to colour by
    unusual: Unusual | None

    def label(self, row: int) -> str:
        own = "" if self.labels is None else short(self.labels[row], 40)
        return own or f"row {self.positions[row] + 1}"


def rows_of(model: Model, opened: Opened, about: About, shown: int, keep: int) -> Rows:
    total = opened.source.n_rows or model.n_samples
    memory.require(_BYTES_A_ROW * total, f"A report of {total:,} rows", "Give it a sample of them.")
    scored = model.truncate(shown).transform(opened)
    scores = gathered(scored).astype(np.float64, copy=False)
    known = ~np.isnan(scores[:, 0])
    if not known.any():
        raise InputError("The data has no row without a gap. Fit with missing='impute'.")
    opened = opened._replace(wrap=as_is)
    chosen = np.sort(weightiest(model.components[:shown].T, _MOST_COLUMNS))
    p = len(model.mean)
    values = opened.source.map_rows(
        lambda rows: rows[:, chosen], origin(p), len(chosen), keep_gaps=True, dtype=np.float64
    )
    name = about.group_name or name_of(about.groups) or "group"
    return Rows(
        scores[known],
        np.flatnonzero(known),
        _labels(_own_labels(opened, scored) if about.labels is None else about.labels, known),
        None if about.groups is None else colouring_of(about.groups, known),
        short(name, 40),
        dict(zip(chosen.tolist(), gathered(values)[known].T, strict=True)),
        _unusual(model.truncate(keep), opened, known, _were_fitted(model, scores[known])),
    )


def _own_labels(opened: Opened, scored: Any) -> Any:
    """The names that a frame's or a file's rows came with. Numbers from 0 are no names."""
    if (table := opened.table) is not None and table.label_column is not None:
        return np.concatenate([batch.labels for batch in table.batches(labels=True)])
    index = getattr(scored, "index", None)
    if index is None or np.array_equal(index, np.arange(len(index))):
        return None
    return index.astype(str) if index.nlevels == 1 else index.map(str)


def _labels(labels: Any, known: Array) -> Array | None:
    import pandas as pd

    if labels is None:
        return None
    labels = one_a_row(labels, len(known), "row_labels")
    if labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)) + 1):
        return None
    return np.where(pd.isna(labels), "", labels.astype(object))[known]


def _were_fitted(model: Model, scores: Floats) -> bool:
    lengths = model.singular_values[: scores.shape[1]]
    return bool(np.allclose(np.linalg.norm(scores, axis=0), lengths, 1e-3, 1e-6 * lengths[0]))


def _unusual(model: Model, opened: Opened, known: Array, were_fitted: bool) -> Unusual | None:
    fitted, count = model.decomposition, int(known.sum())
    if not fitted.centered or model.n_components > model.n_samples - 3:
        return None
    # Rows that shaped the model lie nearer to it than new ones, and have their own limits.
    formulas: dict[str, Any] = {}
    if were_fitted:
        has_cubes = np.isfinite(fitted.residual_powers[2])
        formulas = {"t2_formula": "beta", "q_formula": "pearson" if has_cubes else "box"}
    distances = distances_of(model, opened, model.limits(_CHART_ALPHA, **formulas))
    tests = count * (1 + distances.has_residual)
    strict = model.limits(_ANY_ALPHA / tests, **formulas)
    ratios = np.where(known[:, None], distances.ratios(strict), 0)
    excess = ratios.max(axis=1)
    furthest = np.argsort(-excess, kind="stable")[: min(_MOST_LISTED, np.count_nonzero(excess))]
    causes, extremes = _causes(fitted, opened), []
    for position in furthest:
        row, which = int(known[:position].sum()), ratios[position].argmax()
        column = int(causes[position, which])
        extremes.append(Extreme(row, bool(excess[position] > 1), bool(which), column))
    distances = distances._replace(values=distances.values[known])
    return Unusual(distances, int(np.sum(excess > 1)), extremes)


def _causes(fitted: Decomposition, opened: Opened) -> Array:
    """For each row, the columns whose own cells add most to its T² and to its Q."""
    scales, vectors = scales_of(fitted), fitted.components

    def largest(rows: Floats) -> Array:
        rows /= scales
        scores = rows @ vectors.T
        parts = rows * (scores / fitted.variances @ vectors), np.abs(rows - scores @ vectors)
        return np.column_stack([part.argmax(axis=1) for part in parts])

    centre = centre_of(fitted)
    return gathered(opened.source.map_rows(largest, centre, 2, keep_gaps=True, dtype=np.float64))
