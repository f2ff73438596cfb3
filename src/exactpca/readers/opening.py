"""From what the user named to a table: finding the files and telling their formats."""

import atexit
import glob
import os
import re
import sys
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

from exactpca.errors import InputError
from exactpca.readers.table import Origin, ReadOptions, Table, reading
from exactpca.text import printable

PathName = str | os.PathLike[str]

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"\x93NUMPY": "npy",
    b"\x89HDF": "store",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"%%MatrixMarket": "market",
}
# For a file without a signature: damaged, compressed, or HDF5 after a user block.
_ENDINGS = {
    "parquet": (".parquet",),
    "arrow": (".arrow", ".feather"),
    "npy": (".npy",),
    "store": (".h5", ".hdf5", ".h5ad"),
    "workbook": (".xlsx",),
    "market": (".mtx", ".mtx.gz"),
}
_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")
_ONLY_FOR = {"sheet": "workbook", "range": "workbook", "dataset": "store"}
_DEFAULTS = ReadOptions()


def open_table(source: PathName | Sequence[PathName], options: ReadOptions = _DEFAULTS) -> Table:
    """Open a path, a glob pattern, "-" for standard input, or a list of these."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {options.decimal!r}.")
    for option in ("columns", "exclude", "keep"):
        if isinstance(getattr(options, option), str):
            raise InputError(f"{option} takes a list of column names, not one string.")
    names = [source] if isinstance(source, str | os.PathLike) else source
    origins = [origin for name in names for origin in _origins(os.fspath(name))]
    if not origins:
        raise InputError("The list of files is empty. Name at least one.")
    return _open_all(origins, options)


def _open_all(origins: Sequence[Origin], options: ReadOptions) -> Table:
    if len(origins) == 1:
        table = _open_one(origins[0], options)
    else:
        from exactpca.readers.combined import CombinedTable

        table = CombinedTable(origins, options, _open_one)
    table.options, table.origins, table.opener = options, origins, partial(_open_all, origins)
    return table


def _origins(name: str) -> list[Origin]:
    if name == "-":
        return [_spooled(sys.stdin.buffer, "standard input")]
    path = Path(os.path.expanduser(name))
    if name and os.path.exists(path):
        if path.is_file() or path.is_dir():
            return [Origin(path, printable(name))]
        with reading(printable(name)), path.open("rb") as pipe:
            return [_spooled(pipe, printable(name))]
    matches = sorted(glob.glob(str(path), recursive=True), key=_natural_order) if name else []
    if not matches:
        raise InputError(f"There is no file {name!r}. Check its name and the current folder.")
    return [Origin(Path(match), printable(match)) for match in matches]


def _natural_order(name: str) -> list[tuple[str, int]]:
    """part2 comes before part10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name)]


@cache
def _spooled(stream: BinaryIO, name: str) -> Origin:
    """A copy on disk that can be reread. It lasts as long as the process."""
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="exactpca-", delete=False) as copy:
        path = Path(copy.name)
        atexit.register(path.unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return Origin(path, name)


def _open_one(origin: Origin, options: ReadOptions) -> Table:
    with reading(origin.name):
        if not options.transpose:
            return _open_upright(origin, options)
        from exactpca.readers.arrays import transposed

        return transposed(partial(_open_upright, origin), options)


def _format(path: Path) -> str:
    if path.is_dir():
        return "store" if any((path / name).exists() for name in _ZARR_MARKERS) else "market"
    with path.open("rb") as file:
        head = file.read(16)
    signed = (kind for signature, kind in _SIGNATURES.items() if head.startswith(signature))
    named = (kind for kind, endings in _ENDINGS.items() if path.name.lower().endswith(endings))
    kind = next(signed, None) if head else "text"  # which reports an empty file
    if kind == "parquet" and head[4:5] not in (b"\x15", b""):
        kind = None  # text that starts with a column called PAR1
    return kind or next(named, "text")


def _open_upright(origin: Origin, options: ReadOptions) -> Table:
    kind = _format(origin.path)
    for option, needed in _ONLY_FOR.items():
        if getattr(options, option) is not None and kind != needed:
            formats = "workbooks" if needed == "workbook" else "HDF5, Zarr and AnnData"
            raise InputError(f"The {option} option is for {formats}. Omit it for {origin.name}.")
    match kind:
        case "parquet" | "arrow":
            from exactpca.readers.columnar import ColumnarTable

            return ColumnarTable(origin, options, parquet=kind == "parquet")
        case "npy":
            from exactpca.readers.arrays import open_npy

            return open_npy(origin, options)
        case "store":
            from exactpca.readers.hierarchical import open_store

            return open_store(origin, options)
        case "workbook":
            from exactpca.readers.workbook import WorkbookTable

            return WorkbookTable(origin, options)
        case "market":
            from exactpca.readers.market import open_market

            return open_market(origin, options)
        case _:
            from exactpca.readers.delimited import DelimitedTable

            return DelimitedTable(origin, options)
