"""A file that holds a covariance or correlation matrix."""

import numpy as np

from exactpca.arrays import Array
from exactpca.cli.rows import Rows, labels_of, stacked
from exactpca.errors import InputError
from exactpca.readers.columns import tidy


def square_matrix(rows: Rows) -> Array:
    """The rows that go with the chosen columns. One triangle is enough, as papers print it."""
    batches, file, names = list(rows.raw_batches()), rows.file, rows.raw_names
    values = stacked(batches)
    values = values if isinstance(values, np.ndarray) else values.toarray()
    labels = [tidy(str(label)) for batch in batches for label in labels_of(batch)]
    unlabelled = [name for name in file.all_columns if name != file.label_column]
    for order in (labels, list(names), unlabelled):
        if len(order) == len(values) and set(names) <= set(order):
            break
    else:
        raise InputError(
            f"A covariance matrix is square, but {file.name} has {len(values):,} rows and "
            f"{len(names):,} columns of numbers. For rows of observations, leave out --covariance."
        )
    position = {name: at for at, name in enumerate(order)}
    chosen = [position[name] for name in names]
    matrix: Array = values[chosen]
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    if (bad := np.argwhere(~np.isfinite(matrix))).size:
        row, column = chosen[bad[0, 0]], int(bad[0, 1])
        batch = next(batch for batch in reversed(batches) if batch.first_row <= row)
        raise InputError(
            f"The matrix has no finite value at {batch.place(row - batch.first_row, column)}. "
            "Fill it in, or leave that variable out with --exclude."
        )
    return matrix
