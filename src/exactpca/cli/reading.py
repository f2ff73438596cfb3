"""Opening the file as the flags describe it, and saying what was read."""

import csv
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from exactpca.analysis.interpretation import dominant_column
from exactpca.cli.messages import in_command_words, percent, some
from exactpca.cli.rows import Rows
from exactpca.inputs.steps import STEPS
from exactpca.model import Model
from exactpca.readers import ReadOptions
from exactpca.text import counted

NO_MEAN = (
    "A model made with --covariance knows no means, so it needs rows that are already centred "
    "(and scaled, for correlations)."
)
_MOST_LEFT_OUT = 40


def names_in(lists: Sequence[str]) -> list[str]:
    """Names separated by commas. One that holds a comma goes in double quotes."""
    return [
        name for text in lists for name in next(csv.reader([text], skipinitialspace=True)) if name
    ]


def read_options(options: Namespace, keep: Sequence[str]) -> ReadOptions:
    return ReadOptions(
        columns=names_in(options.columns) or None,
        exclude=names_in(options.exclude),
        labels=options.labels,
        keep=keep,
        transpose=options.transpose,
        sheet=options.sheet,
        range=options.range,
        encoding=options.encoding,
        dataset=options.dataset,
        decimal=options.decimal,
        header=options.header,
    )


def account_of(rows: Rows) -> list[str]:
    """How the file was read, in plain sentences. It is complete after a whole pass."""
    file, preparation = rows.file, rows.preparation
    sentences = [
        f"Read {counted(file.n_rows or 0, 'row')} from {file.name}.",
        *map(in_command_words, file.notes),
        f"Using {counted(file.n_columns, 'column')}: {some([*map(repr, rows.raw_names)])}.",
    ]
    if file.label_column not in (None, *file.all_columns):  # the reader tells of real columns
        sentences.append(f"The rows are labelled by {file.label_column!r}.")
    by_reason = defaultdict(list)
    for name, reason in file.ignored_columns.items():
        by_reason[reason].append(repr(name))
    for reason, names in by_reason.items():
        columns = counted(len(names), "column")
        sentences.append(f"Left out {columns} ({reason}): {some(names, most=_MOST_LEFT_OUT)}.")
    if preparation and preparation.steps:
        steps = ", then ".join(STEPS[name].words for name in preparation.steps)
        sentences.append(f"Prepared the values: {steps}.")
    if preparation and preparation.kept:
        sentences.append(f"Kept the {counted(len(preparation.kept), 'column')} that varied most.")
    return sentences + rows.gaps.sentences(imputed=rows.missing == "impute")


def advice_on(model: Model, names: Sequence[str]) -> list[str]:
    """What a reader should know about the columns before trusting the result."""
    variances = model.decomposition.column_variances
    sentences = []
    if constant := [repr(names[j]) for j in np.flatnonzero(variances == 0).tolist()]:
        columns, listed = counted(len(constant), "column"), some(constant, most=5)
        sentences.append(f"No weight goes to {columns} whose value never changes: {listed}.")
    if dominant := dominant_column(model.decomposition):
        sentences.append(
            f"Column {names[dominant[0]]!r} has {percent(dominant[1])} of all the variance, so it "
            "dominates the result. If the columns are in different units, add --scale."
        )
    return sentences
