"""What every route's answer goes through: zeros, the count, null directions, signs and evidence."""

import math

import numpy as np

from exactpca.arrays import EPSILON, Floats
from exactpca.decomposition import Accuracy, Decomposition
from exactpca.engine.directions import complete, fix_signs
from exactpca.engine.plan import Plan
from exactpca.engine.settings import count_for_share
from exactpca.errors import ConvergenceError
from exactpca.solvers.solution import ZERO, Rest, Solution
from exactpca.sources.standardized import Standardized


def without_rounding(data: Standardized, found: Solution) -> tuple[Solution, float]:
    """Zero the values that are the route's rounding or the input's, and sum the latter."""
    values, vectors, errors, rest = found
    spread = 2 * data.source.epsilon * (1 + math.sqrt(data.n_columns / data.n_rows))
    rounding = (
        spread * data.true_mean
    ) ** 2 * data.summary.weight + spread**2 * data.summary.squares
    if data.factors is not None:
        rounding *= data.factors**2
    # Both limits are standard deviations: the route's has the divisor, the input's has not.
    rounding *= data.divisor / data.summary.weight
    route, most = ZERO**2 * values[0], rounding.max()
    if values[-1] > max(route, most):
        return found, 0.0
    zero = values <= route
    if data.source.exact_to_noise:
        zero |= values <= errors
    maybe = np.flatnonzero(~zero & (values <= most))
    made_up = maybe[values[maybe] <= vectors[maybe] ** 2 @ rounding]
    lost = float(values[made_up].sum())
    zero[made_up] = True
    values = np.where(zero, 0, values)
    if not zero[zero.argmax() :].all() and zero.any():
        order = np.argsort(zero, kind="stable")
        values, vectors, errors = values[order], vectors[order], errors[order]
    return Solution(values, vectors, errors, rest), lost


def settled(
    data: Standardized,
    found: Solution,
    lost: float,
    chosen: Plan,
    tol: float,
    asked: int | float | None,
    most: int,
) -> Decomposition:
    varying = int(np.count_nonzero(found.values))
    possible = min(data.n_rows - data.scaling.center, np.count_nonzero(data.diagonal))
    exhausted = varying >= possible or found.rest.largest <= ZERO**2 * found.values[0]
    if varying < len(found.values) and not lost:
        exhausted = True
    trace = max(data.trace - lost, 0) if varying or not exhausted else 0.0
    rank, count = varying if exhausted else None, most
    if isinstance(asked, float):
        count = min(count_for_share(asked, found.values, trace, rank), len(found.values))
    if exhausted:
        found = found._replace(rest=Rest(blur=found.rest.blur))
    values, vectors, errors, rest = found.padded(count).leading(count)
    kept = min(varying, count)
    relative = _relative_errors(values, errors, kept, tol, data.source.exact_to_noise)
    # Weights that rest on one row make the divisor a small difference.
    relative[:kept] += 4 * EPSILON * data.summary.weight / data.divisor
    if np.count_nonzero(data.diagonal) < data.n_columns:
        vectors[:kept, data.diagonal == 0] = 0
    if kept < count:
        _keep_or_complete(vectors, kept)
    angles = _angles(values, errors, rest.largest, rest.blur, count == data.n_columns)
    fix_signs(vectors, angles)
    to_variance = 1 / data.divisor / data.unit / data.unit
    scaling, whole = data.scaling, trace or 1.0
    rows = data.summary.weight if scaling.weights_count_rows else data.n_rows
    first, second, third = rest.powers
    return Decomposition(
        components=vectors,
        variances=values * to_variance,
        total_variance=trace * to_variance,
        residual_powers=np.array([first / whole, second / whole**2, third / whole**3]),
        mean=data.centre.mean,
        mean_residual=data.centre.residual,
        scales=data.scales,
        column_variances=data.squares / data.divisor,
        n_samples=data.n_rows,
        degrees=float(max(rows - scaling.ddof, data.divisor * (rows <= scaling.ddof))),
        ddof=scaling.ddof,
        centered=scaling.center,
        rank=rank,
        accuracy=Accuracy(chosen.route, chosen.reason, data.passes, tol, relative, angles),
    )


def _keep_or_complete(vectors: Floats, kept: int) -> None:
    """Null directions that the solver found stay; the rows that it left empty are filled."""
    empty = np.flatnonzero(~vectors[kept:].any(axis=1))
    if len(empty):
        complete(vectors, kept + int(empty[0]))


def _relative_errors(
    values: Floats, errors: Floats, kept: int, tol: float, lenient: bool
) -> Floats:
    """Also the last line of defence: an answer that may break the promise is not returned."""
    relative = np.zeros(len(values))
    np.divide(errors[:kept], values[:kept], out=relative[:kept])
    if kept and relative.max() > tol and not lenient:
        allowed = tol + 100 * EPSILON * np.sqrt(values[0] / values[:kept])
        if (over := np.flatnonzero(relative[:kept] > allowed)).size:
            raise ConvergenceError(
                f"The variance of component {over[0] + 1} could be off by {relative[over[0]]:.1e}, "
                f"more than tol={tol:g} allows. Keep fewer components, or use solver='svd'."
            )
    return relative


def _angles(values: Floats, errors: Floats, following: float, blur: float, last: bool) -> Floats:
    """First-order perturbation: the error between two neighbours, over their distance."""
    count = len(values)
    if not count:
        return np.empty(0)
    shifts, gaps = np.zeros(count + 1), np.ones(count + 1)
    shifts[1:-1], gaps[1:-1] = errors[:-1] + errors[1:], values[:-1] - values[1:]
    if not last:
        shifts[-1], gaps[-1] = 2 * errors[-1], max(values[-1] - following, 0)
    between = np.arctan2(shifts + 1e-300, gaps)
    angles: Floats = np.maximum(between[:-1], between[1:])
    if blur:
        angles += np.arctan2(blur, values - following)
    # A rough bound no longer holds once it is near 1.
    return np.minimum(2 * angles + 64 * EPSILON, np.pi / 2)
