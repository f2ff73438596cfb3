"""The page itself: its parts, put through the template and written whole."""

import base64
import hashlib
import os
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from exactpca import __version__, atomic
from exactpca.analysis.beside import column_or_values, name_of
from exactpca.errors import InputError
from exactpca.extras import require
from exactpca.model import Model
from exactpca.plot.style import check_model
from exactpca.report import accuracy
from exactpca.report.explorer import explorer_of
from exactpca.report.figures import figures_of
from exactpca.report.findings import findings_of
from exactpca.report.rows import About
from exactpca.report.study import study_of
from exactpca.report.tables import tables_of
from exactpca.text import counted, printable


def write_report(
    path: str | os.PathLike[str],
    model: Model,
    data: Any = None,
    *,
    title: str | None = None,
    row_labels: Any = None,
    groups: Any = None,
    group_name: str | None = None,
    weights: Any = None,
    reading: Sequence[str] | None = None,
    rotation: Any = None,
    rule: str | None = None,
) -> None:
    """Write the findings, figures, tables and accuracy of a fit as one HTML file.

    Args:
        path: An earlier file there is replaced only by a whole report.
        data: The rows to show, usually those that were fitted. Without them the report describes
            only the components and the columns.
        row_labels: One name a row. This, `groups` and `weights` may name a column of `data`.
        groups: One value a row, to colour by. Text and a few repeated numbers are categories.
        group_name: What `groups` are. By default, their own name if they have one.
        weights: Those of the fit, if it had any. They make the rows worth fewer against chance.
        reading: Sentences on how the data was read.
        rotation: The result of `model.rotate`.
        rule: The name of the rule that chose the number of components.
    """
    jinja2 = require("jinja2", "plot")
    check_model(model)
    sources = data if isinstance(data, list | tuple) else [data]
    if any(isinstance(one, str | os.PathLike) and _same_file(one, path) for one in sources):
        raise InputError(f"The report would replace the data, {printable(path)}. Choose another.")
    group_name = group_name or name_of(groups)
    if data is not None:
        row_labels, groups, weights = (
            column_or_values(data, given) for given in (row_labels, groups, weights)
        )
    with atomic.replacing(path) as scratch:
        study = study_of(model, data, About(row_labels, groups, group_name), weights, rule)
        package = files(__package__)
        template, css, script = (
            package.joinpath(name).read_text("utf-8")
            for name in ("report.html", "report.css", "explorer.js")
        )
        environment = jinja2.Environment(
            autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        page = environment.from_string(template).render(
            title=printable(title or "PCA report"),
            facts=_facts(model),
            findings=findings_of(study),
            explorer=explorer_of(study),
            figures=figures_of(study),
            tables=list(tables_of(study, rotation)),
            reading=[printable(sentence) for sentence in reading or ()],
            accuracy=accuracy.sentences(model),
            version=__version__,
            css=css,
            script=script,
            script_hash=f"sha256-{digest}",
        )
        scratch.write_bytes(page.encode())


def _same_file(one: str | os.PathLike[str], other: str | os.PathLike[str]) -> bool:
    return os.path.exists(one) and os.path.exists(other) and os.path.samefile(one, other)


def _facts(model: Model) -> list[str]:
    fitted = model.decomposition
    steps = model.labels.preparation.steps if model.labels.preparation else ()
    centring = "centred" if fitted.centered else "not centred"
    return [
        counted(model.n_samples, "row"),
        counted(len(model.mean), "column"),
        *map(printable, steps),
        f"{centring} and scaled" if fitted.scales is not None else f"{centring}, not scaled",
        counted(model.n_components, "component") + " kept" * bool(fitted.residual_powers[0]),
        *["gaps estimated"] * (model.missing == "impute"),
    ]
