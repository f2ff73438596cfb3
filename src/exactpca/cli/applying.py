"""`exactpca transform`, `reconstruct` and `monitor`: a saved model, applied to a file."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

import numpy as np

from exactpca import api
from exactpca.cli.destinations import check_destinations
from exactpca.cli.messages import say
from exactpca.cli.reading import NO_MEAN, account_of, names_in, read_options
from exactpca.cli.rows import Rows
from exactpca.cli.tables import leading_columns, pieces, table_output, write_per_row
from exactpca.errors import InputError
from exactpca.inputs.prepared import check_steps
from exactpca.labels import Labels, component_names, positions_of
from exactpca.model import Model
from exactpca.readers import Table, open_table
from exactpca.readers.columns import default_names
from exactpca.text import counted


def run(options: Namespace) -> None:
    check_destinations({"--output": options.output}, [options.model, *options.files])
    if options.files[-1].endswith(".npz") and not options.model.endswith(".npz"):
        raise InputError(f"The model comes first: give {options.files[-1]} before {options.model}.")
    saved = api.load(options.model)
    if options.k is not None:
        saved = saved.truncate(options.k)
    missing = options.missing or ("impute" if saved.missing == "impute" else "drop")
    preparation = saved.labels.preparation
    file, matching = _open(options, saved)
    rows = Rows(file, missing, with_labels=True)
    if preparation is not None:
        check_steps(preparation)
        rows.set_preparation(preparation)
    # `rows` does the preparing, a batch at a time.
    model = replace(saved, labels=Labels(saved.feature_names or rows.names), missing=missing)
    outcome = []
    if options.command == "monitor":
        outcome = _monitor(model, rows, options.alpha, options.output)
    elif options.command == "transform":
        names, scores = component_names(model.n_components), model.transform
        compute = partial(scores, whiten=options.whiten)
        write_per_row(options.output, rows, names, compute, lambda batch: batch.kept)
    else:
        variables = model.labels.columns(rows.n_columns)
        write_per_row(options.output, rows, variables, model.reconstruct, lambda batch: batch.kept)
        if preparation and preparation.steps:
            outcome = ["The reconstruction is of the prepared values."]
    if not saved.accuracy.passes:
        outcome.append(NO_MEAN)
    written = [] if options.output == "-" else [f"Wrote {options.output}."]
    for sentence in (*account_of(rows), *matching, *outcome, *written):
        say(sentence)


def _open(options: Namespace, model: Model) -> tuple[Table, list[str]]:
    """The model's columns: by name where both sides have names, and otherwise by position."""
    preparation = model.labels.preparation
    names = preparation.names if preparation else model.feature_names
    count = preparation.n_columns if preparation else len(model.mean)
    file = open_table(options.files, read_options(options, names_in(options.keep)))
    # Without a header, a column of labels or row numbers shifts V1, V2 and so on.
    found = set(file.all_columns)
    if not file.named and file.n_columns == count:
        found = set(file.feature_names or found)
    if names is not None and not options.columns and set(names) <= found:
        if (file.feature_names or file.all_columns) == names:
            return file, []
        return file.reopened(columns=names, exclude=()), []
    if names is not None and file.named and names != tuple(default_names(count)):
        positions_of(names, file.feature_names or ())
        return file.reopened(columns=names), []
    if file.n_columns != count:
        raise InputError(
            f"{file.name} has {counted(file.n_columns, 'column')} of numbers, and the model "
            f"expects {count:,}. Without names on both sides they are matched by position: choose "
            "them with --columns or --exclude, or add --transpose if the variables are rows."
        )
    return file, ["The columns are matched to the model's by position."]


def _monitor(model: Model, rows: Rows, alpha: float, output: str) -> list[str]:
    if output.lower().endswith(".npy"):
        raise InputError("monitor's result has text in it. Write .csv, .tsv or .parquet.")
    limits, alarms, judged = model.limits(alpha), 0, 0
    with table_output(output, ()) as write:
        for batch, span in pieces(rows, 1):
            values = batch.values[span]
            found = model.monitor(values, alpha)
            t2, q, alarm = (found[name].to_numpy() for name in ("t2", "q", "alarm"))
            flags = np.where(np.isnan(t2), None, np.where(alarm, "true", "false"))  # type: ignore[call-overload]
            results = {"t2": t2, "q": q, "alarm": flags}
            for statistic in ("t2", "q"):
                results[f"{statistic}_cause"] = np.full(len(t2), "", object)
            if alarm.any():
                flagged = np.flatnonzero(alarm)
                causes = model.alarms(values[flagged], alpha, top=1)
                for statistic, part in causes.groupby("statistic"):
                    results[f"{statistic}_cause"][flagged[part["row"]]] = part["variable"]
            leading = leading_columns(rows, batch, span, batch.kept)
            leading = {name + "_" * (name in results): cells for name, cells in leading.items()}
            write(np.empty((len(t2), 0)), leading | results)
            alarms, judged = alarms + int(alarm.sum()), judged + int(np.isfinite(t2).sum())
    return [
        f"The limits at alpha {alpha:g} are {limits.t2:.6g} for t2 and {limits.q:.6g} for q.",
        f"Alarms: {alarms:,} of {counted(judged, 'row')} ({alarms / max(judged, 1):.1%}).",
    ]
