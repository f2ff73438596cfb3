"""Data as the engine takes it, with what is needed to answer in the user's own terms."""

from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any, NamedTuple

from exactpca.errors import CellError
from exactpca.labels import Labels
from exactpca.sources.base import Source


def as_is(result: Any, names: Sequence[str] | str) -> Any:
    return result[:, 0] if isinstance(names, str) else result


class Opened(NamedTuple):
    """As a context, it adds the column's name to an error about a cell."""

    source: Source
    labels: Labels = Labels()
    # Puts a result with one row per input row into the input's kind of container, given the names
    # of its columns. A single name asks for a one-dimensional result.
    wrap: Callable[[Any, Sequence[str] | str], Any] = as_is

    def __enter__(self) -> "Opened":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        names = self.labels.feature_names
        if isinstance(error, CellError) and names and error.place is None:
            error.place = f"row {error.row} (counting from 0), column {names[error.column]!r}"
