"""Tables written batch by batch, which appear whole or not at all."""

import io
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from exactpca.arrays import Array
from exactpca.atomic import replacing
from exactpca.errors import InputError

# Takes a batch of numbers, and optionally columns to put before them, such as row labels.
Write = Callable[[Array, Mapping[str, Array]], None]

SUFFIXES = (".csv", ".tsv", ".parquet", ".arrow", ".feather", ".npy")
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


@contextmanager
def table_writer(
    path: str | os.PathLike[str], names: Sequence[str], suffix: str | None = None
) -> Iterator[Write]:
    """Yield `write(values, leading)`. The format follows `suffix`, by default the path's own.

    `names` are those of the columns of `values`. A .npy file holds only `values`.
    """
    suffix = suffix or Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(
            f"Cannot tell which format to write {os.fspath(path)!r} in. End its name with one of "
            f"{', '.join(SUFFIXES)}."
        )
    with replacing(path) as scratch, scratch.open("wb") as file, ExitStack() as closing:
        if suffix == ".npy":
            write = _npy_writer(file)
        elif suffix in (".csv", ".tsv"):
            write = text_writer(file, names, "," if suffix == ".csv" else "\t")
        else:
            write = _arrow_writer(file, names, suffix == ".parquet", closing)
        yield write
        if file.seekable() and not file.tell():
            write(np.empty((0, len(names))), {})


def inert(text: str) -> str:
    """Text that a spreadsheet shows as it is, and never runs as a formula."""
    return f"'{text}" if re.search(_FORMULA, text) and not re.match(_NUMBER, text) else text


def _columns(values: Array, names: Sequence[str], leading: Mapping[str, Array]) -> dict[str, Array]:
    columns = {}
    for name, column in leading.items():
        while name in names or name in columns:
            name += "_"
        columns[name] = column
    return columns | dict(zip(names, np.ascontiguousarray(values.T), strict=True))


def text_writer(file: IO[bytes], names: Sequence[str], separator: str = ",") -> Write:
    """CSV with the shortest digits that read back exactly, and an empty cell for NaN."""
    import polars as pl

    started = False

    def series(name: str, column: Array) -> Any:
        if column.dtype.kind in "fiub":
            return pl.Series(inert(name), column, nan_to_null=True)
        cells = ["" if cell is None else str(cell) for cell in column.tolist()]
        text = pl.Series(cells, dtype=pl.String)  # its methods take a name like ^a$ for a pattern
        live = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
        return text.zip_with(~live, "'" + text).alias(inert(name))

    def write(values: Array, leading: Mapping[str, Array]) -> None:
        nonlocal started
        frame = pl.DataFrame([series(*item) for item in _columns(values, names, leading).items()])
        encoded = io.BytesIO()
        frame.write_csv(encoded, include_header=not started, separator=separator)
        file.write(encoded.getbuffer())
        started = True

    return write


def _arrow_writer(
    file: IO[bytes], names: Sequence[str], parquet: bool, closing: ExitStack
) -> Write:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    writer, schema = None, None

    def write(values: Array, leading: Mapping[str, Array]) -> None:
        nonlocal writer, schema
        table = pa.table(_columns(values, names, leading))
        if writer is None:
            schema = table.schema
            # Scores hardly repeat, so a dictionary would only cost time.
            writer = closing.enter_context(
                ParquetWriter(file, schema, use_dictionary=False)
                if parquet
                else pa.ipc.new_file(file, schema)
            )
        writer.write_table(table if table.schema == schema else table.cast(schema))

    return write


def _npy_writer(file: IO[bytes]) -> Write:
    rows, dtype = 0, None

    def write(values: Array, leading: Mapping[str, Array]) -> None:
        nonlocal rows, dtype
        rows, dtype = rows + len(values), values.dtype if dtype is None else dtype
        # NumPy pads the header so that the row count can grow in place.
        header = {"descr": dtype.str, "fortran_order": False, "shape": (rows, values.shape[1])}
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)
        file.seek(0, os.SEEK_END)
        file.write(np.ascontiguousarray(values, dtype).tobytes())

    return write
