"""Whether the columns are related enough for a PCA: KMO, and Bartlett's test of sphericity."""

import math
from typing import Any, NamedTuple

import numpy as np

from exactpca.analysis import tables
from exactpca.analysis.interpretation import column_variances, share
from exactpca.decomposition import Decomposition
from exactpca.errors import InputError
from exactpca.labels import Labels

_LEAST_P_VALUE = 1e-290


class Adequacy(NamedTuple):
    """The Kaiser-Meyer-Olkin measure, and Bartlett's test that no two columns are correlated."""

    kmo: float
    kmo_by_variable: Any  # a table
    chi2: float
    df: int
    p_value: float
    log_p_value: float  # finite also where `p_value` underflows


def adequacy(fitted: Decomposition, labels: Labels) -> Adequacy:
    """Both are functions of the correlation matrix, which a complete fit holds at any scale."""
    _check(fitted, labels)
    p, n = len(fitted.mean), fitted.degrees + fitted.ddof
    deviations, lengths = np.sqrt(column_variances(fitted)), np.sqrt(fitted.variances)[:, None]
    root, inverse_root = (
        fitted.components * lengths / deviations,
        fitted.components / lengths * deviations,
    )
    inverse_root /= np.linalg.norm(inverse_root, axis=0)
    plain, partial = (
        (((factor.T @ factor) * (1 - np.eye(p))) ** 2).sum(axis=0)
        for factor in (root, inverse_root)
    )
    log_determinant = 2 * float(np.log(lengths).sum() - np.log(deviations).sum())
    chi2, df = max(-(n - 1 - (2 * p + 5) / 6) * log_determinant, 0.0), p * (p - 1) // 2
    log_p_value = _log_upper_tail(chi2, df)
    return Adequacy(
        float(share(plain.sum(), (plain + partial).sum())),
        tables.by_variable(share(plain, plain + partial)[:, None], labels, ["kmo"]),
        chi2,
        df,
        math.exp(log_p_value),
        log_p_value,
    )


def _check(fitted: Decomposition, labels: Labels) -> None:
    k, p = fitted.components.shape
    start = "KMO and Bartlett's test need"
    if p < 2 or not fitted.centered:
        raise InputError(f"{start} a centred fit of at least 2 columns.")
    if (constant := np.flatnonzero(column_variances(fitted) == 0)).size:
        name = labels.columns(p)[constant[0]]
        raise InputError(f"{start} columns that vary, and {name!r} is constant. Leave it out.")
    if fitted.n_samples <= p:
        raise InputError(f"{start} more rows than columns, not {fitted.n_samples} for {p}.")
    if k < p:
        raise InputError(f"{start} all {p} components, not {k}. Fit with n_components=None.")
    if not fitted.variances.all():
        raise InputError(
            f"{start} independent columns, and some are combinations of others. Leave out those "
            "that exactpca.null_directions(data) names."
        )


def _log_upper_tail(chi2: float, df: int) -> float:
    from scipy.special import chdtrc

    tail = float(chdtrc(df, chi2))
    if tail > _LEAST_P_VALUE:
        return math.log(tail)
    # This far out, the incomplete gamma function's asymptotic series is exact to rounding.
    a, x = df / 2, chi2 / 2
    series = np.cumprod((a - np.arange(1, min(a, 10_000) + 20)) / x).sum()
    return (a - 1) * math.log(x) - x - math.lgamma(a) + math.log1p(series)
