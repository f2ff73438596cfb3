"""Parquet and Arrow IPC (Feather)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from exactpca.errors import InputError
from exactpca.readers.cells import Kind, Notation, exact_integers, rounding_note, side_by_side
from exactpca.readers.columns import Role, distinct_names, role_of, select
from exactpca.readers.table import Batch, Origin, ReadOptions, Table, cell_place, rows_per_batch

SAMPLE_ROWS = 1000
SAMPLE_CELLS = 200_000
READ_BUFFERS_BYTES = 32 << 20


class ColumnarTable(Table):
    def __init__(self, origin: Origin, options: ReadOptions, parquet: bool) -> None:
        super().__init__(origin.name)
        self._path, self._parquet = str(origin.path), parquet
        if parquet:
            with self._parquet_file() as file:
                self._schema, self.n_rows = file.schema_arrow, file.metadata.num_rows
        else:
            with pa.memory_map(self._path) as source:
                if source.read(4) == b"FEA1":
                    raise InputError(
                        f"{self.name} is in version 1 of Feather, which Arrow has retired. Write "
                        "it again as version 2, or as Parquet."
                    )
                source.seek(0)
                self._schema = _ipc_reader(source).schema
        self.all_columns = distinct_names(self._schema.names, self)
        self._roles = self._judge_columns()
        self._selection = select(self, self._roles, options)
        self._notation = Notation(options.decimal, self.note)
        for index in self._selection.variables:
            kind = self._schema.field(index).type
            if self._roles[index] is Role.OTHER and not pa.types.is_boolean(kind):
                raise InputError(
                    f"{self.name}: column {self.all_columns[index]!r} holds {str(kind)!r}, not "
                    "numbers. Convert or exclude it."
                )

    def _parquet_file(self, buffer_size: int = 0) -> Any:
        from pyarrow.parquet import ParquetFile

        # The default reads whole row groups ahead, which takes gigabytes.
        return ParquetFile(self._path, pre_buffer=False, buffer_size=buffer_size)

    def _records(self, columns: Sequence[int], n_rows: int) -> Iterator[dict[int, Any]]:
        """Arrow arrays of at most `n_rows`, by their position in the file."""
        if self._parquet:
            names = self._schema.names
            # Parquet selects by name, which cannot tell repeats or nested paths apart.
            by_name = tuple(names) == self.all_columns and not any("." in name for name in names)
            wanted = [names[index] for index in columns] if by_name else None
            with self._parquet_file(min(1 << 20, READ_BUFFERS_BYTES // len(names))) as file:
                for record in file.iter_batches(n_rows, columns=wanted):
                    yield {i: record.column(names[i] if by_name else i) for i in columns}
            return
        with pa.memory_map(self._path) as source:
            reader = _ipc_reader(source)
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                reader = map(reader.get_batch, range(reader.num_record_batches))
            for record in reader:
                for start in range(0, record.num_rows, n_rows):
                    yield {i: record.column(i).slice(start, n_rows) for i in columns}

    def _judge_columns(self) -> list[Role]:
        types = self._schema.types
        indexes = (self._schema.pandas_metadata or {}).get("index_columns", [])
        roles = [Role.NUMBER if _is_number(kind) else Role.OTHER for kind in types]
        # Only integers can be identifiers, and only text needs a look to tell what it holds.
        unsure = [i for i, kind in enumerate(types) if pa.types.is_integer(kind) or _is_text(kind)]
        n_rows = min(SAMPLE_ROWS, max(20, SAMPLE_CELLS // max(len(unsure), 1)))
        sample = next(self._records(unsure, n_rows), {}) if unsure else {}
        for index, array in sample.items():
            kind = Kind.NUMBER if roles[index] is Role.NUMBER else None
            roles[index] = role_of(self.all_columns[index], _texts(array), index == 0, kind)
        for index, name in enumerate(self._schema.names):
            if name in indexes:
                roles[index] = Role.INDEX
            elif pa.types.is_null(types[index]):
                roles[index] = Role.EMPTY
            elif roles[index] is Role.EMPTY:
                roles[index] = Role.TEXT
        return roles

    def _read(self, labels: bool, batch_bytes: int) -> Iterator[Batch]:
        variables, kept = self._selection.variables, self._selection.kept
        label = self._selection.label if labels else None
        needed = sorted({*variables, *kept.values(), *([] if label is None else [label])})
        start = 0
        for record in self._records(needed or [0], rows_per_batch(batch_bytes, 8 * len(needed))):
            n_rows = len(next(iter(record.values())))
            columns = [self._numbers(record[index], index, start) for index in variables]
            yield Batch(
                side_by_side(columns, self.feature_names or (), n_rows, self.note),
                self._placer(start, variables),
                None if label is None else np.array(_texts(record[label]), dtype=object),
                {
                    name: self._numbers(record[index], index, start)
                    if self._roles[index] in (Role.NUMBER, Role.COUNT)
                    else np.array(_texts(record[index]), dtype=object)
                    for name, index in kept.items()
                },
            )
            start += n_rows

    def _placer(self, start: int, columns: Sequence[int]) -> Callable[[int, int], str]:
        return lambda row, column: cell_place(
            self.name, f"row {start + row + 1}", self.all_columns[columns[column]]
        )

    def _numbers(self, array: Any, index: int, start: int) -> NDArray[Any]:
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if pa.types.is_boolean(array.type):
            array = array.cast(pa.uint8())
        if not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
            place = self._placer(start, [index])
            cells = _texts(array)
            notation = Notation(".", self.note) if _is_number(array.type) else self._notation
            parsed = notation.parse(cells, lambda row: place(row, 0))
            integers = exact_integers(cells)
            return parsed if integers is None else integers
        if array.null_count and pa.types.is_integer(array.type):
            try:
                array = array.cast(pa.float64())
            except pa.ArrowInvalid:
                self.note(rounding_note(self.all_columns[index]))
        if not array.null_count:
            return np.from_dlpack(array)  # to_numpy would import pandas
        values: NDArray[Any] = array.to_numpy(zero_copy_only=False)
        return values


def _ipc_reader(source: Any) -> Any:
    is_file = source.read(6) == b"ARROW1"
    source.seek(0)
    return pa.ipc.open_file(source) if is_file else pa.ipc.open_stream(source)


def _is_number(kind: Any) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _texts(array: Any) -> list[str]:
    return ["" if cell is None else str(cell) for cell in array.to_pylist()]
