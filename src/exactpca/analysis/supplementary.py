"""Variables and categories that took no part in the fit, placed among its components."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from exactpca.analysis import tables
from exactpca.analysis.beside import columns_beside, weights_beside
from exactpca.analysis.gaps import open_rows, treated
from exactpca.analysis.interpretation import scales_of, share
from exactpca.analysis.rows import copy_of, each_part, gathered, holding
from exactpca.arrays import Array, Floats
from exactpca.decomposition import Decomposition
from exactpca.engine import scoring
from exactpca.errors import InputError
from exactpca.inputs import open_for_model
from exactpca.labels import Labels
from exactpca.progress import tracked
from exactpca.sources.base import Source
from exactpca.sources.summary import Detail

MOST_CATEGORIES = 10_000


class SupplementaryVariables(NamedTuple):
    """Tables with a row for each variable and a column for each component."""

    loadings: Any
    correlations: Any
    cos2: Any
    test_values: Any  # about standard normal for a variable that is unrelated to the component
    p_values: Any


class SupplementaryCategories(NamedTuple):
    """Tables with a row for each category, but for `eta2`, which has one for each variable."""

    scores: Any  # of the category's centre
    cos2: Any
    test_values: Any  # about standard normal for a category that is drawn at random
    p_values: Any
    summary: Any  # `count` of rows, and the centre's `distance` from the mean
    eta2: Any  # the share of a component's variance that lies between the categories


def variables(
    fitted: Decomposition, labels: Labels, missing: str, data: Any, given: Any, weights: Any
) -> SupplementaryVariables:
    """Each variable is compared with the scores over the rows where it is known."""
    from scipy.special import stdtr

    columns, weights = _beside(data, given, weights)
    with open_rows(data, fitted, labels, missing) as opened:
        scores = gathered(scoring.transform(fitted, opened.source, False, missing != "error"))
    _check_length(len(weights), len(scores))
    usable = (weights > 0) & ~np.isnan(scores).any(axis=1)
    correlations = np.empty((len(columns), scores.shape[1]))
    deviations, sizes = np.empty((2, len(columns), 1))
    for j, (name, column) in enumerate(columns.items()):
        values = _numbers(name, column)
        used = usable & ~np.isnan(values)
        shares = _shares(name, weights[used])
        y, x = _centred(values[used], shares), _centred(scores[used], shares)
        spread, squares = np.sqrt(shares @ y**2), shares @ shares
        correlations[j] = share(shares * y @ x, spread * _spreads(fitted, x, shares))
        sizes[j], deviations[j] = 1 / squares, spread / np.sqrt(1 - fitted.ddof * squares)
    correlations = np.clip(correlations, -1, 1)
    free = np.maximum(sizes - 2, 1e-9)
    with np.errstate(divide="ignore"):
        student = np.abs(correlations) * np.sqrt(free / (1 - correlations**2))
    found = (
        correlations * (deviations if fitted.scales is None else 1),
        correlations,
        correlations**2,
        correlations * np.sqrt(sizes - 1),
        2 * stdtr(free, -student),
    )
    index = {"variable": list(columns)}
    return SupplementaryVariables(*(tables.matrix_table(m, labels.library, index) for m in found))


def categories(
    fitted: Decomposition, labels: Labels, missing: str, data: Any, given: Any, weights: Any
) -> SupplementaryCategories:
    """Rows without a category are left out of that variable's figures."""
    from scipy.special import ndtr

    columns, weights = _beside(data, given, weights)
    coded = {name: _coded(name, column) for name, column in columns.items()}
    with open_for_model(data, labels, len(fitted.mean)) as opened:
        scores, sums = _scores_and_sums(fitted, missing, opened.source, coded, weights)
    usable = (weights > 0) & ~np.isnan(scores).any(axis=1)
    index: dict[str, list[str]] = {"variable": [], "category": []}
    parts, eta2 = [], []
    for name, (levels, codes) in coded.items():
        used = usable & (codes >= 0)
        shares, codes = _shares(name, weights[used]), codes[used]
        present, counts = np.unique(codes, return_counts=True)
        mass, squares = (np.bincount(codes, w)[present, None] for w in (shares, shares**2))
        centres = sums[name][present] / (mass * weights[used].sum()) / scales_of(fitted)
        places = centres @ fitted.components.T
        spreads = _spreads(fitted, _centred(scores[used], shares), shares)
        apart = share(places - mass.T @ places, spreads)
        # The variance of a category's mean less the whole mean, were its rows drawn at random.
        chance = squares * (1 / mass - 1) ** 2 + (squares.sum() - squares)
        chance *= (len(present) > 1) / (1 - squares.sum())
        parts.append((places, share(apart, np.sqrt(chance)), (centres**2).sum(axis=1), counts))
        eta2.append((mass * apart**2).sum(axis=0))
        index["variable"] += [name] * len(present)
        index["category"] += [levels[code] for code in present]
    places, tests, distances, counts = map(np.concatenate, zip(*parts, strict=True))
    found = places, share(places**2, distances[:, None]), tests, 2 * ndtr(-np.abs(tests))
    by_category = [tables.matrix_table(values, labels.library, index) for values in found]
    return SupplementaryCategories(
        *by_category,
        tables.table({"count": counts, "distance": np.sqrt(distances)}, labels.library, index),
        tables.matrix_table(np.array(eta2), labels.library, {"variable": list(coded)}),
    )  # type: ignore[call-arg]


def _scores_and_sums(
    fitted: Decomposition,
    missing: str,
    source: Source,
    coded: Mapping[str, tuple[list[str], Array]],
    weights: Floats,
) -> tuple[Floats, dict[str, Floats]]:
    """In one pass, the scores and each category's weighted sum of centred rows."""
    sums = {name: np.zeros((len(levels), len(fitted.mean))) for name, (levels, _) in coded.items()}
    blocks = [np.empty((0, len(fitted.variances)))]

    def step(part: Source, span: slice, _: Floats | None) -> None:
        if missing == "impute":
            part = holding(copy_of(treated(part, fitted, missing)), part)
        blocks.append(gathered(scoring.transform(fitted, part, False, missing != "error")))
        if len(weights[span]) != len(blocks[-1]):
            return  # refused below, once the rows are counted
        usable = weights[span] * ~np.isnan(blocks[-1]).any(axis=1)
        for name, (_levels, codes) in coded.items():
            for code in tracked(np.unique(codes[span][(usable > 0) & (codes[span] >= 0)]), name):
                summary = part.weighted(usable * (codes[span] == code)).summary(Detail.COLUMNS)
                mean = (summary.shift - fitted.mean) + (summary.offset - fitted.mean_residual)
                sums[name][code] += summary.weight * mean

    each_part(source, step)
    _check_length(len(weights), sum(map(len, blocks)))
    return np.concatenate(blocks), sums


def _beside(data: Any, given: Any, weights: Any) -> tuple[dict[str, Array], Floats]:
    columns, weights = columns_beside(data, given), weights_beside(data, weights)
    lengths = {len(column) for column in columns.values()}
    if not lengths:
        raise InputError("No supplementary column was given. Name one, or pass its values.")
    if len(lengths := lengths | (set() if weights is None else {len(weights)})) > 1:
        raise InputError(
            "The supplementary columns and the weights must have one value a row, but have the "
            f"lengths {sorted(lengths)}."
        )
    if weights is None:
        return columns, np.ones(lengths.pop())
    return columns, weights / (weights.max(initial=0) or 1)


def _check_length(values: int, rows: int) -> None:
    if values != rows:
        raise InputError(
            f"A supplementary column needs one value a row, but has {values:,} for {rows:,} rows."
        )


def _shares(name: str, weights: Floats) -> Floats:
    if len(weights) < 3:
        raise InputError(f"{name!r} is known in {len(weights)} usable rows, and 3 are needed.")
    return np.asarray(weights / weights.sum())


def _centred(values: Array, shares: Floats) -> Floats:
    shifted = values.astype(np.float64) - values[0]  # a constant becomes exactly 0
    return np.asarray(shifted - shares @ shifted)


def _spreads(fitted: Decomposition, centred: Floats, shares: Floats) -> Floats:
    """The scores' standard deviations, without the rounding along components of no variance."""
    return np.asarray(np.sqrt(shares @ centred**2) * (fitted.variances > 0))


def _numbers(name: str, column: Array) -> Floats:
    try:
        values = column.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name!r} does not hold numbers ({error}). For text, use supplementary_categories."
        ) from None
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise InputError(
            f"{name!r} is infinite in row {infinite[0]} (counting from 0). Correct it."
        )
    return values


def _coded(name: str, column: Array) -> tuple[list[str], Array]:
    """The categories in order, and each row's position among them, or -1 for none."""
    import pandas as pd

    codes, levels = pd.factorize(column, sort=True)
    if len(levels) > MOST_CATEGORIES:
        raise InputError(
            f"{name!r} has {len(levels):,} categories, and the limit is {MOST_CATEGORIES:,}. For "
            "numbers, use supplementary_variables."
        )
    whole = [int(v) if isinstance(v, float) and v.is_integer() else v for v in levels]
    return list(map(str, whole)), codes
