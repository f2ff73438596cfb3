"""Columns that add nothing, or little, to the others."""

from dataclasses import replace

import numpy as np

from exactpca.analysis import interpretation
from exactpca.analysis.relations import null_directions
from exactpca.model import Model
from exactpca.plot.variables import is_spectrum
from exactpca.report.study import Study
from exactpca.report.words import listed, signed
from exactpca.text import counted

_MOST_NAMED, _MOST_PAIRED, _LONGEST_RELATION = 4, 2_000, 160
_STRONG = 0.9


def sentences(study: Study) -> list[str]:
    model = study.model
    constant = np.flatnonzero(model.decomposition.column_variances == 0)
    varying, result = len(model.mean) - len(constant), []
    if len(constant):
        names = listed([study.names[j] for j in constant[:_MOST_NAMED]], len(constant))
        result.append(f"Constant, and so without any part in the components: {names}.")
    if varying < 2:
        return result or ["There is only one column."]
    if not model.decomposition.centered:
        return [*result, "Redundancy is judged only for centred data."]
    if varying >= model.n_samples:
        directions = counted(model.n_samples - 1, "direction")
        result.append(
            f"{model.n_samples:,} rows can vary in at most {directions}, so "
            f"the {varying:,} varying columns are bound to be combinations of one another. That "
            "says nothing about new rows."
        )
    elif study.is_complete:
        result += _relations(model, len(constant))
    if len(model.mean) > _MOST_PAIRED:
        return [*result, f"More than {_MOST_PAIRED:,} columns are not compared in pairs."]
    if not study.is_complete:
        return [*result, "Comparing the columns needs all the components, or the fitted rows."]
    return result + _pairs(study)


def _relations(whole: Model, constants: int) -> list[str]:
    assert whole.rank is not None
    count = len(whole.mean) - whole.rank - constants
    if not count:
        return [f"No {'other ' * bool(constants)}column is an exact combination of others."]
    fitted = replace(whole.decomposition, scales=whole.scales)
    found = null_directions(fitted, whole.labels, constants + _MOST_NAMED).relations
    names, variances = whole.labels.columns(len(whole.mean)), whole.decomposition.column_variances
    skipped = tuple(f"{names[j]} = " for j in np.flatnonzero(variances == 0))
    shown = [
        text if len(text) <= _LONGEST_RELATION else text[:_LONGEST_RELATION] + "…"
        for text in found
        if not text.startswith(skipped)
    ][:_MOST_NAMED]
    more = f"; and {count - len(shown):,} more" * (count > len(shown))
    offset = ", apart from a constant" * (whole.accuracy.passes == 0)
    lead = f"{counted(count, 'column')} can be computed exactly from others{offset}"
    return [f"{lead}: {'; '.join(shown)}{more}."]


def _pairs(study: Study) -> list[str]:
    with_components = interpretation.correlations(study.model.decomposition)
    matrix = np.triu(with_components @ with_components.T, 1)
    sizes = np.abs(matrix).ravel()
    strong = np.flatnonzero(sizes >= _STRONG)

    def named(place: int) -> str:
        i, j = divmod(place, len(matrix))
        return f"{study.names[i]} with {study.names[j]} ({signed(matrix[i, j])})"

    if not len(strong):
        if sizes.max() < 0.005:
            return ["No two columns are correlated."]
        return [f"No two are near copies. The closest pair is {named(int(sizes.argmax()))}."]
    lead = f"{counted(len(strong), 'pair')} of columns {'has' if len(strong) == 1 else 'have'}"
    lead += f" a correlation of {_STRONG} or more in size"
    if is_spectrum(study.model):
        return [f"{lead}, as is usual where neighbouring columns form a smooth curve."]
    closest = strong[np.argsort(-sizes[strong], kind="stable")[:_MOST_NAMED]]
    return [f"{lead}: {listed([named(place) for place in closest], len(strong))}."]
