"""How variables and rows relate to the components. Matrices have one column a component."""

from typing import Any

import numpy as np

from exactpca.analysis.rows import gathered
from exactpca.arrays import Floats
from exactpca.decomposition import Decomposition
from exactpca.engine.scoring import centre_of
from exactpca.inputs import Opened, open_data, select_rows
from exactpca.labels import component_names
from exactpca.sources.standardized import Scaling, Standardized
from exactpca.sources.summary import Detail

_DOMINANT_SHARE, _DOMINANT_RATIO = 1 / 3, 10  # two large columns may split the variance


def share(part: Floats, whole: Any) -> Floats:
    """part / whole, and 0 where there is no whole."""
    out = np.zeros(np.broadcast_shapes(np.shape(part), np.shape(whole)))
    np.divide(part, whole, out=out, where=whole != 0)
    return out


def scales_of(fitted: Decomposition) -> Floats:
    return np.ones(len(fitted.mean)) if fitted.scales is None else fitted.scales


def column_variances(fitted: Decomposition) -> Floats:
    """In the fitted units, and 0 for a column that the fit took as constant."""
    variances = fitted.column_variances / scales_of(fitted) ** 2
    if fitted.rank is not None and fitted.rank <= len(fitted.variances):
        variances[~fitted.components[: fitted.rank].any(axis=0)] = 0
    return variances


def with_variance(fitted: Decomposition) -> Decomposition:
    """The fit without its components of zero variance, whose directions are arbitrary."""
    return fitted.truncated(int(np.count_nonzero(fitted.variances)))


def dominant_column(fitted: Decomposition) -> tuple[int, float] | None:
    """The column of an unscaled fit that dwarfs the others, and its share of the variance."""
    variances = fitted.column_variances
    top, others = int(variances.argmax()), np.sort(variances[variances > 0])[:-1]
    if fitted.scales is not None or not len(others):
        return None
    part = float(variances[top] / variances.sum())
    dwarfs = part > _DOMINANT_SHARE and variances[top] > _DOMINANT_RATIO * np.median(others)
    return (top, part) if dwarfs else None


def summary(fitted: Decomposition) -> dict[str, Floats]:
    return {
        "variance": fitted.variances,
        "std": np.sqrt(fitted.variances),
        "ratio": fitted.variance_ratios,
        "cumulative": np.cumsum(fitted.variance_ratios),
    }


def loadings(fitted: Decomposition) -> Floats:
    return fitted.components.T * np.sqrt(fitted.variances)


def correlations(fitted: Decomposition) -> Floats:
    """Of each variable with each component's scores; cosines, if the fit was not centred."""
    return np.clip(share(loadings(fitted), np.sqrt(column_variances(fitted))[:, None]), -1, 1)


def cos2(fitted: Decomposition) -> Floats:
    """The share of each variable's variance that each component holds."""
    return correlations(fitted) ** 2


def contributions(fitted: Decomposition) -> Floats:
    """Each variable's share of each component's variance."""
    return fitted.components.T**2 * (fitted.variances > 0)


def row_cos2(fitted: Decomposition, opened: Opened, keep_gaps: bool) -> Any:
    """The share of each row's squared distance from the mean that each component holds."""
    scales, k = scales_of(fitted), len(fitted.variances)

    def shares(rows: Floats) -> Floats:
        rows /= scales
        return share((rows @ fitted.components.T) ** 2, np.einsum("ij,ij->i", rows, rows)[:, None])

    with opened:
        result = opened.source.map_rows(shares, centre_of(fitted), k, keep_gaps=keep_gaps)
        return opened.wrap(result, component_names(k))


def row_contributions(fitted: Decomposition, opened: Opened, keep_gaps: bool, weights: Any) -> Any:
    """Each row's share of each component's variance. The fitted rows' shares sum to 1."""
    k = len(fitted.variances)
    vectors = share(fitted.components / scales_of(fitted), fitted.singular_values[:, None])
    with opened:
        result = opened.source.map_rows(
            lambda rows: (rows @ vectors.T) ** 2, centre_of(fitted), k, keep_gaps=keep_gaps
        )
        if weights is not None:
            result = gathered(result)
            result *= _relative_weights(fitted, weights, np.isnan(result[:, :1]).any(axis=1))
        return opened.wrap(result, component_names(k))


def _relative_weights(fitted: Decomposition, weights: Any, dropped: Any) -> Floats:
    """A column of the weights over the divisor that the fit made of them, times n - ddof."""
    used = select_rows(open_data(np.where(dropped, np.nan, 0)[:, None]), weights, True, False)
    divisor = Standardized(used, Scaling(ddof=fitted.ddof), Detail.COLUMNS).divisor
    return np.asarray(weights, np.float64)[:, None] * (fitted.degrees / divisor)
