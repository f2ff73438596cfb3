"""`exactpca fit`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from exactpca import api, memory
from exactpca.analysis import interpretation
from exactpca.analysis.rotation import Rotation
from exactpca.arrays import Floats
from exactpca.cli import results
from exactpca.cli.annotations import Annotations
from exactpca.cli.destinations import check_destinations, writing
from exactpca.cli.matrix import square_matrix
from exactpca.cli.messages import naming_columns, say
from exactpca.cli.reading import NO_MEAN, account_of, advice_on, read_options
from exactpca.cli.rows import Rows, as_text, labels_of
from exactpca.cli.tables import table_output, write_per_row
from exactpca.cli.variable import most_variable
from exactpca.errors import InputError
from exactpca.extras import require
from exactpca.inputs import open_data
from exactpca.labels import Labels, Preparation, component_names
from exactpca.model import Model
from exactpca.readers import open_table
from exactpca.readers.cells import GAPS
from exactpca.text import counted

_HELD_BYTES = 32 << 20
_HELD_SHARE = 1 / 8  # of the memory, for rows that are needed many times
_ONE_PASS_COLUMNS = 2000


def run(options: Namespace) -> None:
    outputs = ("scores", "loadings", "model", "report")
    check_destinations(
        {f"--{name}": getattr(options, name) for name in outputs},
        [*options.files, options.metadata],
    )
    if options.report:
        require("matplotlib", "plot")
        require("jinja2", "plot")
    annotations = Annotations(options)
    rows = _open(options, annotations)
    joined = annotations.join(rows)
    weights = annotations.weights(options.weights, rows) if options.weights else None
    with naming_columns(lambda: rows.names):
        if options.covariance:
            matrix = square_matrix(rows)
            model = api.fit_covariance(matrix, options.covariance, options.k, scale=options.scale)
        else:
            model = _fit(options, rows, weights)
    model = replace(model, labels=Labels(rows.names))
    rule = options.k if isinstance(options.k, str) else None
    notes = [*account_of(rows), *joined, *_choices(options, rows, model)]
    advice = advice_on(model, rows.names)
    for sentence in notes + advice:
        say(sentence)
    rotation = model.rotate(options.rotate) if options.rotate else None

    _write_files(options, rows, annotations, weights, model, rotation, notes)
    with writing("-"):
        if options.json:
            print(results.as_json(model, rotation, rows, rule, notes + advice), flush=True)
        elif "-" not in (options.scores, options.loadings):
            rotated = [results.rotation_text(rotation, rows.names)] if rotation else []
            print(model, *rotated, sep="\n\n", flush=True)


def _open(options: Namespace, annotations: Annotations) -> Rows:
    file = open_table(options.files, read_options(options, annotations.in_file))
    labelled = ("scores", "report", "metadata", "weights", "covariance")
    rows = Rows(file, options.missing, any(getattr(options, name) for name in labelled))
    revisited = (
        options.report
        or options.missing == "impute"
        or options.k == "cv"
        or file.n_columns > _ONE_PASS_COLUMNS
    )
    if file.array is None or options.prepare or options.top_variable:
        rows.hold(_HELD_SHARE * memory.limit() if revisited else _HELD_BYTES)
    if file.n_rows == 0:
        raise InputError(f"{file.name} has no rows of data. Check that it was saved in full.")
    return rows


def _fit(options: Namespace, rows: Rows, weights: Floats | None) -> Model:
    """The model of the prepared rows."""
    steps = Preparation(tuple(options.prepare or ()), rows.n_columns, rows.raw_names, None)
    if steps.steps:
        rows.set_preparation(steps)
    if (options.top_variable or rows.n_columns) < rows.n_columns:
        # Gaps in the columns that are not kept must cost no rows.
        rows.missing = "drop"
        kept = most_variable(rows, options.top_variable, weights)
        rows.missing = options.missing
        rows.set_preparation(steps._replace(kept=kept))
    opened = open_data(rows.data())._replace(labels=Labels(rows.names))
    # Where a whole pass has found no gap, the engine need not look for any.
    complete = rows.gaps.is_complete and not rows.gaps.n_rows_with_gaps
    missing = options.missing or "drop"
    during = "error" if complete and missing == "drop" else missing
    model = api.fit(opened, options.k, scale=options.scale, weights=weights, missing=during)
    return replace(model, missing=missing)


def _choices(options: Namespace, rows: Rows, model: Model) -> list[str]:
    sentences = []
    if options.covariance:
        behind = counted(options.covariance, "observation")
        sentences.append(f"The numbers are taken as the covariances or correlations of {behind}.")
        if options.model:
            sentences.append(NO_MEAN)
    if options.color:
        also = "" if options.color in rows.raw_names else ", and is not a variable"
        sentences.append(f"Column {options.color!r} gives the groups{also}.")
    if options.weights:
        sentences.append(f"Column {options.weights!r} gives the rows' weights.")
        dropped = 0 if options.missing == "impute" else rows.gaps.n_rows_with_gaps
        if unweighted := rows.gaps.n_rows - dropped - model.n_samples:
            sentences.append(f"Left out {counted(unweighted, 'row')} of weight 0.")
    if isinstance(options.k, str):
        kept = counted(model.n_components, "component")
        sentences.append(f"The rule {options.k!r} keeps {kept}.")
    return sentences


def _write_files(
    options: Namespace,
    rows: Rows,
    annotations: Annotations,
    weights: Floats | None,
    model: Model,
    rotation: Rotation | None,
    notes: list[str],
) -> None:
    """`model` and `rotation` take prepared rows."""
    replaying = replace(model, labels=model.labels._replace(preparation=rows.preparation))
    columns = rotation.names if rotation else component_names(model.n_components)
    if options.model:
        with writing(options.model):
            replaying.save(options.model)
        say(f"Saved the model to {options.model}.")
    if options.loadings:
        loadings = rotation.pattern if rotation else interpretation.loadings(model.decomposition)
        with table_output(options.loadings, columns) as write:
            write(loadings, {"variable": np.array(rows.names, object)})
        _confirm("loadings", options.loadings)
    if options.scores:
        groups = [options.color] if options.color else []
        write_per_row(
            options.scores,
            rows,
            columns,
            (rotation or model).transform,
            lambda batch: {name: annotations.column(name, batch) for name in groups},
        )
        _confirm("scores", options.scores)
    if options.report:
        from exactpca.report import write_report

        paths = [origin.name for origin in rows.file.origins] + [options.metadata or ""]
        title, *reading = (_without_folders(text, paths) for text in (rows.file.name, *notes))
        with writing(options.report):
            write_report(
                options.report,
                replaying,
                None if options.covariance else rows.raw_data(),
                title=title,
                weights=weights,
                reading=reading,
                rotation=rotation and replace(rotation, labels=replaying.labels),
                rule=options.k if isinstance(options.k, str) else None,
                **({} if options.covariance else _about_rows(rows, annotations, options.color)),
            )
        _confirm("report", options.report)


def _without_folders(text: str, paths: list[str]) -> str:
    """A report is sent to other people, who need not learn where the files are kept."""
    for path in paths:
        text = text.replace(path, Path(path).name or path)
    return text


def _about_rows(rows: Rows, annotations: Annotations, color: str | None) -> dict[str, Any]:
    labels, groups = [], []
    for batch in rows.raw_batches():
        labels.append(labels_of(batch))
        groups += [annotations.column(color, batch)] if color else []
    about: dict[str, Any] = {"row_labels": np.concatenate(labels)}
    if color:
        column = np.concatenate(groups)
        numeric = column.dtype.kind in "fiu"
        texts = column if numeric else [None if t.lower() in GAPS else t for t in as_text(column)]
        about |= {"groups": texts, "group_name": color}
    return about


def _confirm(what: str, name: str) -> None:
    if name != "-":
        say(f"Wrote the {what} to {name}.")
