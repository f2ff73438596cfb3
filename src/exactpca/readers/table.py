"""What every reader takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from exactpca.errors import ExactPCAError, InputError
from exactpca.kernels.threads import starting_threads
from exactpca.text import printable

Item = TypeVar("Item")

BATCH_BYTES = 16 << 20
MAX_NOTES = 50


@dataclass(frozen=True)
class ReadOptions:
    """What the data means. The format is worked out from the file."""

    columns: Sequence[str] | None = None  # the variables, in order; () reads only labels and `keep`
    exclude: Sequence[str] = ()
    labels: str | None = None
    keep: Sequence[str] = ()  # carried along; variables only if also in `columns`
    transpose: bool = False
    sheet: str | None = None
    range: str | None = None
    encoding: str | None = None
    dataset: str | None = None  # in HDF5 and Zarr; in AnnData "raw/X" or a layer
    decimal: str | None = None  # "." or ",", for a file that does not settle it
    header: bool | None = None  # for a first row of numbers that could be either


@dataclass(frozen=True)
class Origin:
    """Where the bytes are, and what messages call them."""

    path: Path
    name: str


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. `values` may be read-only, and its type may differ between batches."""

    values: Any  # a 2-D NumPy array with NaN for gaps, or a SciPy CSR array
    place: Callable[[int, int], str]  # (row, column) of `values` -> the cell as the user sees it
    labels: NDArray[Any] | None = None
    kept: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    first_row: int = 0  # rows in earlier batches


class Table(ABC):
    """The variables of a file, to be read any number of times."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.feature_names: tuple[str, ...] | None = None
        self.named = True  # False where the file has no header and the names are ours
        self.all_columns: tuple[str, ...] = ()
        self.n_columns = 0
        self.n_rows: int | None = None
        self.label_column: str | None = None
        self.ignored_columns: dict[str, str] = {}
        self.notes: list[str] = []  # complete after the first pass
        self.array: Any = None
        self.options = ReadOptions()
        self.origins: Sequence[Origin] = ()
        self.opener: Callable[[ReadOptions], Table] | None = None

    def reopened(self, **changes: Any) -> "Table":
        """The same files, with some of the options changed."""
        if self.opener is None:
            raise InputError(f"The columns of {self.name} are fixed, and cannot be chosen by name.")
        return self.opener(replace(self.options, **changes))

    def batches(self, labels: bool = False, batch_bytes: int = BATCH_BYTES) -> Iterator[Batch]:
        """A fresh pass over the rows, in batches of roughly `batch_bytes`."""
        n_rows = 0
        with reading(self.name):
            for batch in self._read(labels, batch_bytes):
                if batch.values.shape[0]:
                    yield replace(batch, first_row=n_rows)
                    n_rows += batch.values.shape[0]
        self.n_rows = n_rows

    def note(self, sentence: str) -> None:
        """Record something about the reading, once however many passes meet it."""
        if len(self.notes) >= MAX_NOTES:
            sentence = "Further notes of these kinds are not listed."
        if sentence not in self.notes:
            self.notes.append(sentence)

    @abstractmethod
    def _read(self, labels: bool, batch_bytes: int) -> Iterator[Batch]: ...


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Fetch each item on another thread while the one before it is used."""
    with ThreadPoolExecutor(1, "exactpca-read") as aside:
        with starting_threads():
            pending = aside.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = aside.submit(next, items, None)
            yield item


def cell_place(file: str, row: str, column: str) -> str:
    return f"{file}, {row}, column {column!r}"


def rows_per_batch(batch_bytes: int, row_bytes: float) -> int:
    return max(1, int(batch_bytes / max(row_bytes, 1)))


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file in a library's failure. On damaged bytes they raise almost any type."""
    try:
        yield
    except (ExactPCAError, MemoryError, ImportError, Warning):
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {name}: {printable(error)[:300]}. Check that the file is readable, "
            "complete and undamaged, or export it again."
        ) from error
