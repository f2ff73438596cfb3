"""The arguments of a fit, checked once."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from exactpca.arrays import FLOAT32, Floats
from exactpca.decomposition import Decomposition
from exactpca.engine.plan import ROUTES
from exactpca.errors import InputError
from exactpca.solvers.solution import Wanted
from exactpca.sources.base import Source
from exactpca.sources.standardized import Scaling

LEAST_TOL, MOST_TOL = 1e-12, 1e-2
_BOOLEANS = (bool, np.bool_)


class Settings(NamedTuple):
    n_components: int | float | None
    scaling: Scaling
    tol: float
    solver: str = "auto"
    memory: float | None = None  # bytes for the fit's own arrays


def settings_for(
    source: Source,
    n_components: Any = None,
    *,
    center: Any = True,
    scale: Any = False,
    ddof: Any = 1,
    tol: Any = None,
    solver: Any = "auto",
    memory: float | None = None,
    weights_count_rows: bool = False,
) -> Settings:
    if not isinstance(center, _BOOLEANS):
        raise InputError(f"center must be True or False, not {center!r}.")
    if not (_is_number(ddof) and 0 <= ddof < np.inf):
        raise InputError(f"ddof must be a number from 0 up, usually 1 or 0, not {ddof!r}.")
    if tol is None:
        tol = 1e-5 if source.result_dtype == FLOAT32 else 1e-9
    elif not (_is_number(tol) and LEAST_TOL <= tol <= MOST_TOL):
        raise InputError(f"tol must be None, or from {LEAST_TOL} to {MOST_TOL}, not {tol!r}.")
    if solver != "auto" and solver not in ROUTES:
        raise InputError(f"solver must be 'auto' or one of {ROUTES}, not {solver!r}.")
    scaling = Scaling(bool(center), _scale(scale, source.n_columns), ddof, weights_count_rows)
    return Settings(checked_count(n_components), scaling, float(tol), solver, memory)


def _is_number(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Real) and not isinstance(value, bool))


def checked_count(n_components: Any) -> int | float | None:
    """None, a count, or a share of the variance."""
    if n_components is None:
        return None
    if _is_number(n_components):
        if isinstance(n_components, Integral):
            if int(n_components) >= 0:
                return int(n_components)
        elif 0 < n_components <= 1:
            return float(n_components)
    raise InputError(
        "n_components must be None, a whole number of components, a share of the variance above 0 "
        f"and up to 1.0, or the name of a rule, not {n_components!r}."
    )


def count_within(fitted: Decomposition, asked: Any) -> int:
    """How many of a fit's components a count or a share of the variance asks for."""
    asked, kept = checked_count(asked), len(fitted.variances)
    if isinstance(asked, float):
        count = count_for_share(asked, fitted.variances, fitted.total_variance, fitted.rank)
    else:
        count = kept if asked is None else asked
    if count > kept:
        raise InputError(
            f"The model has {kept} components with {fitted.variance_ratios.sum():.1%} of the "
            f"variance, too few for {asked}. Fit again with a larger n_components."
        )
    return count


def count_for_share(share: float, values: Floats, total: float, rank: int | None) -> int:
    """The fewest values whose sum passes the share, and for 1.0 all that are not 0."""
    passing = Wanted(len(values) + 1, amount_for_share(share, total)).among(values)
    if rank is None:
        return passing
    return max(rank if share == 1 else min(passing, rank), 1)


def amount_for_share(share: float, total: float) -> float:
    """A share that is reached exactly, but for rounding, is not passed."""
    return (share + 1e-14) * total


def _scale(scale: Any, columns: int) -> bool | str | Floats:
    if isinstance(scale, _BOOLEANS):
        return bool(scale)
    if isinstance(scale, str) and scale == "pareto":
        return scale
    divisors = np.array(scale)
    if divisors.dtype.kind not in "fiu" or divisors.shape != (columns,):
        given = repr(scale) if divisors.ndim == 0 else f"{divisors.shape} of {divisors.dtype}"
        raise InputError(
            f"scale must be False, True, 'pareto' or {columns} divisors, one a column, not {given}."
        )
    bad = np.flatnonzero(~(np.isfinite(divisors) & (divisors > 0)))
    if len(bad):
        raise InputError(
            f"scale must be positive and finite, but is {divisors[bad[0]]} for column {bad[0]} "
            "(counting from 0)."
        )
    return divisors.astype(np.float64)
