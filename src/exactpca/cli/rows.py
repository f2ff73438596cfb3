"""A file's rows on their way to a model: prepared, checked, and held in memory if they are few."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from exactpca.arrays import Array
from exactpca.cli.gaps import Gaps
from exactpca.inputs.prepared import prepared_batch
from exactpca.inputs.tables import resuming
from exactpca.labels import Preparation
from exactpca.readers import Batch, Table
from exactpca.readers.columns import default_names


class Rows(Table):
    """`file` as the model sees it. The first whole pass fills `gaps`, and may stop for them.

    `missing` is the user's choice, or None to accept gaps in only a tenth of the rows.
    """

    def __init__(self, file: Table, missing: str | None, with_labels: bool) -> None:
        super().__init__(file.name)
        self.file, self.missing = file, missing
        self.raw_names = file.feature_names or tuple(default_names(file.n_columns))
        self.n_rows = file.n_rows
        self._held: list[Batch] = []
        self._next_pass: Callable[[], Iterable[Batch]] = partial(file.batches, with_labels)
        self.is_held = False
        self.set_preparation(None)

    def set_preparation(self, preparation: Preparation | None) -> None:
        self.preparation = preparation
        kept = (preparation and preparation.kept) or range(len(self.raw_names))
        self.names: tuple[str, ...] = tuple(self.raw_names[j] for j in kept)
        self.feature_names = self.names
        self.all_columns, self.n_columns = self.names, len(self.names)
        self.gaps = Gaps(self.names)

    def hold(self, budget: float) -> None:
        """Read the file into memory if it fits `budget`. If not, the next pass resumes here."""
        batches = iter(self._next_pass())
        for batch in batches:
            self._held.append(batch)
            dense = isinstance(batch.values, np.ndarray)
            budget -= batch.values.nbytes if dense else 12 * batch.values.nnz
            if budget < 0:
                self._next_pass = resuming(self._held, batches, self._next_pass)
                return
        self.is_held, self.n_rows = True, self.file.n_rows

    def raw_batches(self) -> Iterable[Batch]:
        return self._held if self.is_held else self._next_pass()

    def _read(self, labels: bool, batch_bytes: int) -> Iterator[Batch]:
        gaps = None if self.gaps.is_complete else Gaps(self.names)
        for raw in self.raw_batches():
            batch = raw if self.preparation is None else prepared_batch(raw, self.preparation)
            if gaps is not None:
                gaps.add(batch, refuse=self.missing == "error")
            yield batch
        if gaps is not None:
            gaps.finish(few_only=self.missing is None)
            self.gaps = gaps

    def data(self) -> Any:
        """What to fit: one matrix where there is one, and otherwise these rows as a stream."""
        if self.file.array is not None and self.preparation is None:
            for _ in self.batches():
                pass  # only to look for gaps
            return self.file.array
        return stacked(list(self.batches())) if self.is_held else self

    def raw_data(self) -> Any:
        """The same for a model that replays the preparation itself."""
        if self.file.array is not None:
            return self.file.array
        return stacked(self._held) if self.is_held else self.file


def stacked(batches: Sequence[Batch]) -> Any:
    blocks = [batch.values for batch in batches]
    if len(blocks) == 1:
        return blocks[0]
    if isinstance(blocks[0], np.ndarray):
        return np.concatenate(blocks)
    from scipy.sparse import vstack

    return vstack(blocks, format="csr")


def labels_of(batch: Batch) -> Array:
    """The rows' labels, or else their numbers from 1."""
    if batch.labels is not None:
        return batch.labels
    return np.arange(batch.first_row, batch.first_row + batch.values.shape[0]) + 1


def as_text(column: Array) -> list[str]:
    """A column of groups as they were written: 2007 and not 2007.0, and nothing for a gap."""
    if column.dtype.kind == "f":
        return ["" if text == "nan" else text.removesuffix(".0") for text in column.astype(str)]
    return ["" if cell is None or cell != cell else str(cell) for cell in column.tolist()]
