"""Plots against the number of components."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from exactpca.analysis import choosing, parallel
from exactpca.analysis.checks import whole_number
from exactpca.analysis.spectrum import free_shape
from exactpca.arrays import Floats
from exactpca.errors import InputError
from exactpca.model import Model
from exactpca.plot import style
from exactpca.plot.rows import leading_scores

_MOST_NUMBERED = 10
_RULE_NAMES = {
    "parallel": "parallel analysis",
    "kaiser": "Kaiser's rule",
    "gavish-donoho": "Gavish–Donoho",
    "mle": "Minka's rule",
    "cv": "cross-validation",
}


def scree(
    model: Model,
    *,
    keep: int | None = None,
    rule: str | None = None,
    most: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Each component's share of the variance, and their running total.

    Args:
        keep: The number of components chosen, marked by a line.
        rule: "parallel", "kaiser", "gavish-donoho", "mle" or "cv". Without `keep`, the rule
            chooses among a full model's components, and is taken to have chosen a shorter
            model's. The first two are drawn as the share that a component must pass.
        most: The number of components shown.
    """
    style.check_model(model)
    fitted, threshold = model.decomposition, None
    if rule is not None:
        choosing.check_rule(rule)
        if rule == "parallel" and fitted.total_variance:
            threshold = parallel.thresholds(fitted)
        if keep is None and fitted.residual_powers[0] > 0:
            keep = model.n_components
        elif keep is None and threshold is not None:
            keep = parallel.count_above(fitted, threshold)
        elif keep is None:
            keep = choosing.count_by(rule, fitted, None)
    return draw_scree(ax, model, keep, rule, threshold, most)


def draw_scree(
    ax: Axes | None,
    model: Model,
    keep: int | None,
    rule: str | None,
    noise: Floats | None,
    most: int = 20,
) -> Axes:
    """`noise` holds the variances that unrelated columns would give."""
    count = _count(model, most, keep)
    shares, numbers = model.variance_ratios[:count], np.arange(1, count + 1)
    ax = _count_axes(ax, "Component", "Share of the variance")
    colours = [style.MAIN if keep is None or j <= keep else style.MUTED for j in numbers]
    ax.bar(numbers, shares, 0.72, color=colours)
    total = np.cumsum(shares)
    # Where the variance is spread thinly, the running total would flatten the bars.
    with_total = shares[0] > 0.3 * total[-1] or count <= _MOST_NUMBERED
    if with_total:
        ax.plot(numbers, total, "o-", color=style.INK, lw=1.2, ms=3.5, label="running total")
    bound: dict[str, Any] = {"color": style.FEW_COLOURS[1], "linewidth": 1.6}
    if rule == "kaiser" and model.total_variance:
        ax.axhline(1 / free_shape(model.decomposition)[1], label="average column", **bound)
    elif noise is not None:
        chance = noise[:count] / model.total_variance
        ax.stairs(chance, np.arange(len(chance) + 1) + 0.5, baseline=None, label="chance", **bound)
    if count <= _MOST_NUMBERED:
        for number, share in zip(numbers, shares, strict=True):
            ax.annotate(
                style.percent(share),
                (number, share),
                (0, 5),
                textcoords="offset points",
                ha="right" if number == 1 < count else "center",  # clear of the running total
                fontsize=style.SMALL - (count > 7),
                bbox=style.BACKING,
            )
    _mark(ax, keep, rule, 0.5)
    ax.set_xlim(max(0.45 - 0.025 * count, 0.1), count + 0.7)
    ax.set_ylim(0, 1.1 * (ax.dataLim.ymax or 1.0))
    if ax.get_legend_handles_labels()[0]:
        style.legend_above(ax)
    return ax


def reconstruction_error(
    model: Model,
    data: Any = None,
    *,
    keep: int | None = None,
    most: int = 50,
    ax: Axes | None = None,
) -> Axes:
    """The share of the squared distance from the mean that k components leave, against k.

    The curve is that of the fitted rows. `data`, such as held-out rows, adds its own.
    """
    count = _count(model, most, keep)
    # Summed from the small end, which keeps the digits of a tiny remainder.
    left = _tail_sums(model.variance_ratios, model.decomposition.residual_powers[0])[: count + 1]
    ax = _count_axes(ax, "Components kept", "Variance not reconstructed")
    ax.plot(left, "o-", color=style.MAIN, markersize=3.5, clip_on=False, label="fitted rows")
    if data is not None:
        squares = leading_scores(model, data, count) ** 2
        rest = np.asarray(model.truncate(count).reconstruction_error(data), np.float64)
        sums = _tail_sums(np.nansum(squares, axis=0), np.nansum(rest))
        curve = sums / (sums[0] or 1.0)
        ax.plot(curve, "s--", color=style.FEW_COLOURS[1], markersize=3.5, label="given rows")
    _mark(ax, keep, None, 0)
    ax.set_ylim(0, 1.04)
    if data is not None or keep is not None:
        ax.legend(frameon=False, fontsize=style.SMALL, loc="upper right")
    return ax


def _tail_sums(parts: Any, rest: float) -> Any:
    return np.cumsum(np.append(parts, rest)[::-1])[::-1]


def _count(model: Model, most: int, keep: int | None) -> int:
    style.indices(model, [1])
    whole_number("most", most, 1)
    if keep is not None and keep not in range(model.n_components + 1):
        raise InputError(f"keep must be from 0 to the model's {model.n_components}, not {keep!r}.")
    return min(model.n_components, max(most, (keep or 0) + 1))


def _count_axes(ax: Axes | None, across: str, up: str) -> Axes:
    ax = style.axes(ax)
    ax.set(xlabel=across, ylabel=up)
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.6g}%"))
    ax.grid(axis="y", color=style.FAINT)
    return ax


def _mark(ax: Axes, keep: int | None, rule: str | None, shift: float) -> None:
    if keep is not None:
        label = f"{_RULE_NAMES.get(rule, style.plain(rule))}: {keep}" if rule else f"k = {keep}"
        ax.axvline(keep + shift, color=style.ACCENT, linestyle="--", linewidth=1.2, label=label)
