"""Which rows have gaps, and whether leaving them out unasked is fair."""

from collections.abc import Sequence

import numpy as np

from exactpca.arrays import Array
from exactpca.cli.messages import percent, some
from exactpca.errors import CellError, InputError
from exactpca.inputs.steps import first_cell, stored_values
from exactpca.readers import Batch
from exactpca.text import counted

_LISTED = 20


class Gaps:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.is_complete = False
        self.n_rows = self.n_rows_with_gaps = 0
        self._by_column = np.zeros(len(names), np.int64)
        self._rows: list[Array] = []
        self._first_place = ""

    def add(self, batch: Batch, refuse: bool) -> None:
        """Count a batch's gaps, or `refuse` the first. Infinity is always refused."""
        rows, stored = batch.values, stored_values(batch.values)
        self.n_rows += rows.shape[0]
        if stored.dtype.kind != "f" or np.isfinite(stored).all():
            return
        absent = np.isnan(stored)
        if (bad := np.isinf(stored) | (absent & refuse)).any():
            row, column, value = first_cell(rows, bad)
            raise CellError(row, column, value, batch.place(row, column))
        self._first_place = self._first_place or batch.place(*first_cell(rows, absent)[:2])
        if isinstance(rows, np.ndarray):
            with_gaps = np.flatnonzero(absent.any(axis=1))
            self._by_column += absent.sum(axis=0)
        else:
            with_gaps = np.unique(rows.indptr.searchsorted(np.flatnonzero(absent), "right") - 1)
            self._by_column += np.bincount(rows.indices[absent], minlength=len(self.names))
        self._rows.append(with_gaps + (batch.first_row + 1))
        self.n_rows_with_gaps += len(with_gaps)

    def finish(self, few_only: bool) -> None:
        self.is_complete = True
        if few_only and 10 * self.n_rows_with_gaps > self.n_rows:
            raise InputError(
                f"Values are missing in {self._share()}, too many to leave out unasked. "
                f"{self._where()} Choose --missing drop to leave those rows out, --missing impute "
                "to estimate the values, or --exclude to leave columns out."
            )

    def row_numbers(self) -> Array:
        """Of the rows with gaps, counting the rows of data from 1."""
        return np.concatenate([np.empty(0, np.int64), *self._rows])

    def sentences(self, imputed: bool) -> list[str]:
        if not self.n_rows_with_gaps:
            return []
        if imputed:
            cells = counted(int(self._by_column.sum()), "missing value")
            return [f"Estimated {cells} in {self._share()}.", self._where()]
        listed = [str(number) for number in self.row_numbers()[:_LISTED]]
        numbers = some(listed, self.n_rows_with_gaps, _LISTED)
        which = f"row{'s' * (len(listed) > 1)} {numbers} of the data"
        return [f"Left out {self._share()} for missing values: {which}.", self._where()]

    def _share(self) -> str:
        count = self.n_rows_with_gaps
        return f"{count:,} of {counted(self.n_rows, 'row')} ({percent(count / self.n_rows)})"

    def _where(self) -> str:
        order = np.argsort(-self._by_column, kind="stable")[: np.count_nonzero(self._by_column)]
        columns = some([f"{self.names[j]!r} ({self._by_column[j]:,})" for j in order])
        return f"Missing, by column: {columns}. The first is at {self._first_place}."
