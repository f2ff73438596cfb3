"""The steps that come before a fit: logarithms, SNV and library size, on a block of rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exactpca.arrays import FLOAT64, Array, Floats
from exactpca.errors import InputError
from exactpca.labels import Preparation

LIBRARY_SIZE = 1e4
Place = Callable[[int, int], str]  # (row, column) of a block -> the cell as the user sees it


def stored_values(rows: Any) -> Floats:
    values: Floats = rows if isinstance(rows, np.ndarray) else rows.data
    return values


def first_cell(rows: Any, marked: Array) -> tuple[int, int, float]:
    """The row, column and value of the first marked one among dense or CSR rows' stored values."""
    at = int(marked.argmax())
    if isinstance(rows, np.ndarray):
        row, column = divmod(at, rows.shape[1])
        return row, column, float(rows[row, column])
    return int(rows.indptr.searchsorted(at, "right")) - 1, int(rows.indices[at]), rows.data[at]


def _refuse(rows: Any, marked: Array, place: Place, reason: str) -> None:
    if marked.any():
        row, column, value = first_cell(rows, marked)
        raise InputError(f"The value at {place(row, column)} is {value:g}, and {reason}")


def _log1p(rows: Any, place: Place) -> None:
    reason = "the logarithm of 1 + x needs x above -1. Correct it, or leave the column out."
    _refuse(rows, stored_values(rows) <= -1, place, reason)
    np.log1p(stored_values(rows), out=stored_values(rows))


def _log2p1(rows: Any, place: Place) -> None:
    _log1p(rows, place)
    stored_values(rows)[...] /= math.log(2)


def _library_size(rows: Any, place: Place) -> None:
    """Scale each row to a common total. A row without counts stays zero."""
    values, dense = stored_values(rows), isinstance(rows, np.ndarray)
    reason = "library-size needs counts, which are not negative. Use the raw counts."
    _refuse(rows, values < 0, place, reason)
    if dense:
        totals = np.nansum(values, axis=1, keepdims=True)
    else:
        owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
        totals = np.bincount(owners, np.nan_to_num(values))[owners]
    values /= np.where(totals > 0, totals, 1)
    values *= LIBRARY_SIZE


def _snv(rows: Floats, place: Place) -> None:
    """Standard normal variates: each row less its mean, over its standard deviation."""
    present = rows == rows
    flat = np.fmax.reduce(rows, axis=1) == np.fmin.reduce(rows, axis=1)
    reason = "so is every value in its row, which leaves snv no spread. Remove the row."
    _refuse(rows, present & flat[:, None], place, reason)
    counts = np.maximum(present.sum(axis=1, keepdims=True), 2)  # an empty row stays empty
    for _ in range(2):  # the second round removes the rounding of a large mean
        rows -= np.nansum(rows, axis=1, keepdims=True) / counts
    rows /= np.fmax.reduce(np.abs(rows), axis=1, keepdims=True)  # so that no square overflows
    rows /= np.sqrt(np.nansum(rows**2, axis=1, keepdims=True) / (counts - 1))


class Step(NamedTuple):
    apply: Callable[[Any, Place], None]  # in place, to float64 rows
    keeps_zeros: bool
    words: str


STEPS = {
    "log1p": Step(_log1p, True, "ln(1 + x)"),
    "log2p1": Step(_log2p1, True, "log2(1 + x)"),
    "snv": Step(_snv, False, "each row scaled to mean 0 and standard deviation 1"),
    "library-size": Step(_library_size, True, f"each row scaled to a total of {LIBRARY_SIZE:,.0f}"),
}


def keeps_zeros(preparation: Preparation) -> bool:
    return all(STEPS[name].keeps_zeros for name in preparation.steps)


def prepare(rows: Any, preparation: Preparation, place: Place) -> Any:
    """Dense or CSR `rows`, prepared. They are not written to, and stay sparse if they can."""
    if preparation.steps:
        if not (isinstance(rows, np.ndarray) or keeps_zeros(preparation)):
            rows = rows.toarray()
        rows = rows.astype(FLOAT64)
        # A step across the row would turn infinity into gaps.
        _refuse(rows, np.isinf(stored_values(rows)), place, "must be finite. Correct or remove it.")
        for name in preparation.steps:
            STEPS[name].apply(rows, place)
    return rows if preparation.kept is None else rows[:, list(preparation.kept)]
