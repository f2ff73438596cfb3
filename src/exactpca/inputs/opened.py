"""Data as the engine takes it, with what is needed to answer in the user's own terms."""

from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any, NamedTuple

from exactpca.arrays import Floats
from exactpca.errors import CellError, InputError
from exactpca.labels import Labels
from exactpca.sources.base import Source


def as_is(result: Any, names: Sequence[str] | str) -> Any:
    return result[:, 0] if isinstance(names, str) else result


class Opened(NamedTuple):
    """As a context, it adds the cell's place in the user's terms to an error about a cell."""

    source: Source
    labels: Labels = Labels()
    # Puts a result with one row per input row into the input's kind of container, given the names
    # of its columns. A single name asks for a one-dimensional result.
    wrap: Callable[[Any, Sequence[str] | str], Any] = as_is
    place: Callable[[int, int], str] | None = None  # of a cell, where a file was read whole
    table: Any = None  # the `readers.Table`, if the data is one
    weight_column: str | None = None  # set aside from the variables; a stream's parts carry it
    weights: Floats | None = None  # that column, if the rows are in memory

    def for_two_passes(self, task: str) -> "Opened":
        """Refuse a stream that `task` would use up before it could answer."""
        if not self.source.rereadable:
            raise InputError(
                f"{task} reads the data twice, and this stream can be read once. Pass a file or a "
                "list of batches, or call fit and then transform on a fresh stream."
            )
        return self

    def __enter__(self) -> "Opened":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not isinstance(error, CellError) or error.place is not None:
            return
        if self.place is not None:
            error.place = self.place(error.row, error.column)
        elif names := self.labels.feature_names:
            error.place = f"row {error.row} (counting from 0), column {names[error.column]!r}"
