"""A fit as it appears on standard output."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from exactpca.analysis.rotation import Rotation
from exactpca.cli.rows import Rows
from exactpca.model import Model
from exactpca.text import printable

_MOST_VARIABLES, _MOST_FACTORS, _LONGEST_NAME = 30, 10, 28


def as_json(
    model: Model, rotation: Rotation | None, rows: Rows, rule: str | None, notes: Sequence[str]
) -> str:
    accuracy, imputed = model.accuracy, rows.missing == "impute"
    with_gaps = rows.gaps.row_numbers()
    result = {
        "n_samples": model.n_samples,
        "n_components": model.n_components,
        "rule": rule,
        "feature_names": model.feature_names,
        "variances": model.variances,
        "variance_ratios": model.variance_ratios,
        "singular_values": model.singular_values,
        "total_variance": model.total_variance,
        "rank": model.rank,
        "components": model.components,
        "mean": model.mean,
        "scales": model.decomposition.scales,
        "preparation": rows.preparation.steps if rows.preparation else [],
        "label_column": rows.file.label_column,
        "ignored_columns": rows.file.ignored_columns,
        "dropped_rows": [] if imputed else with_gaps,
        "imputed_rows": with_gaps if imputed else [],
        "accuracy": vars(accuracy),
        "rotation": rotation
        and {
            "method": rotation.method,
            "loadings": rotation.pattern,
            "variances": rotation.variances,
            "factor_correlations": rotation.phi,
        },
        "notes": notes,
    }
    return json.dumps(result, allow_nan=False, default=_plain)


def _plain(numbers: Any) -> Any:
    """JSON has no infinity, which an error estimate can be."""
    finite = np.isfinite(numbers)
    return (numbers if finite.all() else np.ma.masked_array(numbers, ~finite)).tolist()


def rotation_text(rotation: Rotation, names: Sequence[str]) -> str:
    pattern, factors = rotation.pattern, rotation.names[:_MOST_FACTORS]
    shares = rotation.variances / rotation.decomposition.total_variance
    weightiest = np.argsort(-(pattern**2).sum(axis=1), kind="stable")[:_MOST_VARIABLES]
    table = [["", *factors], ["share", *(f"{share:.1%}" for share in shares)], [""]]
    for j in np.sort(weightiest):
        table.append([printable(names[j])[:_LONGEST_NAME], *(f"{x:z.4f}" for x in pattern[j])])
    if rotation.method != "varimax":
        table += [[""], ["correlations"]]
        for name, row in zip(factors, rotation.phi, strict=False):
            table.append([name, *(f"{value:z.4f}" for value in row)])
    first = max(len(row[0]) for row in table)
    width = 2 + max(len(cell) for row in table for cell in row[1:])
    lines = [
        (name.ljust(first) + "".join(cell.rjust(width) for cell in cells[: len(factors)])).rstrip()
        for name, *cells in table
    ]
    if len(weightiest) < len(names) or len(factors) < len(shares):
        lines += ["", "This is part of the table. --loadings writes all of it."]
    return "\n".join([f"Loadings after {rotation.method} rotation", "", *lines])
