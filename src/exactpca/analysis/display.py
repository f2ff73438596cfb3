"""A fitted PCA as a readable table, for a terminal or a notebook."""

from html import escape

import numpy as np

from exactpca.analysis.gaps import imputation_of
from exactpca.analysis.imputation import describe_empty
from exactpca.decomposition import Decomposition
from exactpca.labels import Labels, component_names
from exactpca.text import counted, printable

_MOST_COMPONENTS, _MOST_VARIABLES, _LONGEST_NAME = 8, 20, 28


def headline(fitted: Decomposition) -> str:
    k, p = fitted.components.shape
    centring = "centred" if fitted.centered else "NOT centred"
    scaling = "not scaled" if fitted.scales is None else "scaled"
    return (
        f"PCA of {counted(fitted.n_samples, 'row')} x {counted(p, 'column')} "
        f"({centring}, {scaling}): {counted(k, 'component')}, "
        f"{fitted.variance_ratios.sum():.1%} of the variance"
    )


def evidence(fitted: Decomposition) -> str:
    accuracy, plural = fitted.accuracy, "es" * (fitted.accuracy.passes != 1)
    return (
        f"Route: {printable(accuracy.route)}, {accuracy.passes} pass{plural}. "
        f"Variances within {accuracy.variance_error.max(initial=0):.0e} (relative)."
    )


def _table(fitted: Decomposition, labels: Labels) -> tuple[list[list[str]], list[str]]:
    """Rows of cells, with an empty row between the two parts, and notes on what was cut."""
    k, p = fitted.components.shape
    shown = min(k, _MOST_COMPONENTS)
    components, ratios = fitted.components[:shown], fitted.variance_ratios[:shown]
    rows = [
        ["", *component_names(shown)],
        ["variance", *(f"{value:.5g}" for value in fitted.variances[:shown])],
        ["share", *(f"{value:.1%}" for value in ratios)],
        ["cumulative", *(f"{value:.1%}" for value in np.cumsum(ratios))],
        [""] * (shown + 1),
    ]
    names = labels.columns(p)
    for j in np.sort(np.argsort(-(ratios @ components**2), kind="stable")[:_MOST_VARIABLES]):
        name = printable(names[j])
        name = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."
        rows.append([name, *(f"{value:z.4f}" for value in components[:, j])])
    notes = [f"Showing the first {shown} of {k} components."] * (shown < k)
    notes += [f"Showing the {_MOST_VARIABLES} weightiest of {p:,} columns."] * (p > _MOST_VARIABLES)
    if filled := imputation_of(fitted):
        notes.append(f"Missing cells imputed: {filled.n_filled:,}, at rank {filled.rank}.")
        notes += [describe_empty(filled.empty_rows)] * bool(filled.empty_rows)
    return rows, [*notes, evidence(fitted)]


def as_text(fitted: Decomposition, labels: Labels) -> str:
    rows, notes = _table(fitted, labels)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    ]
    return "\n".join([headline(fitted), "", *lines, "", *notes])


def as_html(fitted: Decomposition, labels: Labels) -> str:
    (header, *rows), notes = _table(fitted, labels)
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(
        f"<tr><th>{escape(name)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for name, *cells in rows
    )
    return (
        f"<div><p>{headline(fitted)}</p><table><thead><tr>{head}</tr></thead>"
        f"<tbody>{body}</tbody></table><p><small>{escape(' '.join(notes))}</small></p></div>"
    )
