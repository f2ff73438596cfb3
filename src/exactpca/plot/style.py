"""The look that all plots share, and users' names made safe for Matplotlib."""

from collections.abc import Sequence
from numbers import Integral

from matplotlib.axes import Axes

from exactpca.errors import InputError
from exactpca.model import Model
from exactpca.text import printable

# Two schemes designed for colour-blind readers: Okabe and Ito's, and Paul Tol's "muted".
FEW_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
MANY_COLOURS = (
    *("#332288", "#CC6677", "#117733", "#88CCEE", "#882255"),
    *("#DDCC77", "#44AA99", "#AA4499", "#999933", "#000000"),
)
MAIN, ACCENT, INK, MUTED, FAINT = "#0072B2", "#D55E00", "#1F2933", "#9AA5B1", "#E4E7EB"
BACKING = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.7, "linewidth": 0}
SMALL = 8.5  # points, for labels and legends


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    """The user's axes or new ones, in our style."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(which="both", color=MUTED, labelsize=9)
    ax.set_axisbelow(True)
    return ax


def cross_hairs(ax: Axes) -> None:
    ax.axhline(0, color=FAINT, linewidth=1, zorder=0.5)
    ax.axvline(0, color=FAINT, linewidth=1, zorder=0.5)


def legend_above(ax: Axes) -> None:
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=SMALL)


def short(name: object, most: int = 28) -> str:
    """Printable, and cut in the middle: long names tend to differ at their ends."""
    text = printable(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 - most + 1 :]}"


def plain(name: object) -> str:
    """A name that Matplotlib shows as it is, rather than as a formula between dollar signs."""
    return short(name).replace("$", r"\$")


def percent(share: float) -> str:
    """A share that is never rounded to all or nothing."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{share:.1%}"


def component_title(model: Model, index: int) -> str:
    return f"PC{index + 1} ({percent(model.variance_ratios[index])})"


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(
            f"model must be what exactpca.fit returns, not a {type(model).__name__}. "
            "A fitted exactpca.PCA has it as model_."
        )


def indices(model: Model, components: Sequence[int]) -> list[int]:
    """Component numbers, which count from 1, as array indices."""
    check_model(model)
    if not len(components):
        raise InputError("components must hold at least one number, such as 1.")
    for number in components:
        if not isinstance(number, Integral) or not 1 <= number <= model.n_components:
            raise InputError(
                f"There is no component {number!r}: they count from 1, and the model has "
                f"{model.n_components}. Choose others, or fit more."
            )
    return [number - 1 for number in components]


def plane(model: Model, components: Sequence[int]) -> list[int]:
    if isinstance(components, Integral) or len(set(components)) != 2 or len(components) != 2:
        raise InputError(f"components must be two numbers such as (1, 2), not {components!r}.")
    return indices(model, components)
