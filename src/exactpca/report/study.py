"""Everything that the report computes about the components, once."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exactpca import api
from exactpca.analysis import gaps, interpretation, parallel
from exactpca.analysis.rows import in_memory
from exactpca.analysis.spectrum import too_close
from exactpca.arrays import Array, Floats
from exactpca.errors import InputError
from exactpca.inputs import Opened, select_rows
from exactpca.model import Model
from exactpca.plot.style import short
from exactpca.report.rows import About, Rows, rows_of

MOST_SHOWN, USUAL_SHARE = 8, 0.8
_LONGEST_NAME = 40
# The largest data of which all the components, or a parallel analysis, take only seconds.
_LONGEST_SIDE, _MOST_CELLS, _MOST_WORK = 2_000, 2e7, 8e9


@dataclass(frozen=True, eq=False)
class Study:
    model: Model  # the user's, continued past the kept components where the data allows
    names: list[str]
    correlations: Floats  # columns by shown components
    keep: int  # the number of components that the findings discuss
    chosen: bool  # whether the user chose that number
    rule: str | None
    noise: Floats | None  # the variances that unrelated columns would give
    close: Array  # for each component, whether sampling could swap it with a neighbour
    rows: Rows | None

    @property
    def shown(self) -> int:
        return int(self.correlations.shape[1])

    @property
    def is_complete(self) -> bool:
        return _is_complete(self.model)

    @property
    def above_noise(self) -> int | None:
        return (
            None
            if self.noise is None
            else parallel.count_above(self.model.decomposition, self.noise)
        )


def study_of(given: Model, data: Any, about: About, weights: Any, rule: str | None) -> Study:
    # Rows are prepared as they are opened, and the study's model takes them so.
    model = Model(given.decomposition, given.labels._replace(preparation=None), given.missing)
    opened = None
    if data is not None:
        opened = gaps.open_rows(data, given.decomposition, given.labels, given.missing)
        if given.missing == "impute" or not opened.source.rereadable:
            with opened, warnings.catch_warnings():
                warnings.simplefilter("ignore", gaps.EmptyRowWarning)  # the fit has said so
                opened = in_memory(opened)
        model = _continued(model, opened, weights)
    elif about.labels is not None or about.groups is not None:
        raise InputError("row_labels and groups describe rows. Pass the data as well.")
    varying = int(np.count_nonzero(model.variances))
    shown, size = min(varying, MOST_SHOWN), _sample_size(model, weights)
    chosen = rule is not None or not _is_complete(given)
    noise = _noise(model, size, opened, weights)
    if chosen:
        keep = min(given.n_components, varying)
    else:
        keep = 0 if noise is None else parallel.count_above(model.decomposition, noise)
        keep = keep or min(count_holding(model, USUAL_SHARE), varying)
    return Study(
        model,
        [short(name, _LONGEST_NAME) for name in model.labels.columns(len(model.mean))],
        interpretation.correlations(model.decomposition.truncated(shown)),
        keep,
        chosen,
        rule,
        noise,
        _close(model.variance_ratios, size),
        rows_of(model, opened, about, shown, keep) if opened is not None and shown else None,
    )


def count_holding(model: Model, share: float) -> int:
    """The fewest components that hold `share`; one more than the model has if they do not."""
    return int(np.searchsorted(np.cumsum(model.variance_ratios), share - 1e-12)) + 1


def _is_complete(model: Model) -> bool:
    return model.rank is not None and model.rank <= model.n_components


def _continued(model: Model, opened: Opened, weights: Any) -> Model:
    """The model with its further components, if these are the rows that were fitted.

    A scree plot needs the components that were left out, and a score plot needs two.
    """
    fitted, k, p = model.decomposition, model.n_components, len(model.mean)
    side = min(model.n_samples, p)
    count = side if side <= _LONGEST_SIDE and side * p <= _MOST_CELLS else min(MOST_SHOWN, side)
    if _is_complete(model) or k >= count:
        return model
    try:
        refit = api.fit(
            opened,
            count,
            center=fitted.centered,
            scale=False if fitted.scales is None else fitted.scales,
            ddof=fitted.ddof,
            weights=weights,
            missing="drop",
        )
    except InputError:  # such as too few rows. Bad cells are named when the rows are scored.
        return model
    same = (
        refit.n_samples == model.n_samples
        and np.allclose(refit.variances[:k], model.variances, 1e-4, 0)
        and np.allclose(refit.components[:k], model.components, 0, 1e-4)
        and np.allclose(refit.mean, model.mean, 0, 1e-4 * np.sqrt(fitted.column_variances))
    )
    return replace(model, decomposition=refit.decomposition) if same else model


def _sample_size(model: Model, weights: Any) -> float:
    """Unequal weights make the rows worth fewer (Kish)."""
    if weights is None:
        return model.n_samples
    weights = np.asarray(weights, np.float64)
    return min(model.n_samples, float(weights.sum() ** 2 / (weights @ weights)))


def _noise(model: Model, size: float, opened: Opened | None, weights: Any) -> Floats | None:
    fitted = model.decomposition
    p = int(np.count_nonzero(interpretation.column_variances(fitted)))
    side = min(round(size) - 1, p)
    if not fitted.centered or side < 2 or side * p > _MOST_CELLS or side**2 * p > _MOST_WORK:
        return None
    if opened is None:
        return parallel.thresholds(fitted, rows=round(size) - 1)
    with opened:
        held = in_memory(opened) if parallel.can_copy(opened.source) else opened
        source = select_rows(held, weights, drop_gaps=True)
        return parallel.thresholds(fitted, source, rows=round(size) - 1)


def _close(shares: Floats, size: float) -> Array:
    """The bootstrap's test, with the noise of normal rows."""
    return too_close(shares, 4 * shares[:-1] * shares[1:] / size, 0.95)
