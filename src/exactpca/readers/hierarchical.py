"""HDF5 and Zarr stores, and AnnData in either."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactpca.errors import InputError
from exactpca.extras import require
from exactpca.readers.arrays import ArrayTable, Matrix, check_loadable
from exactpca.readers.columns import listed, no_such
from exactpca.readers.table import Origin, ReadOptions, Table

MAX_DEPTH = 16  # HDF5 links can form a cycle

# Opens the root. An HDF5 file is closed between reads: while it is open it cannot be rewritten,
# and the traceback of an error about its contents would keep it open.
Store = Callable[[], AbstractContextManager[Any]]


def open_store(origin: Origin, options: ReadOptions) -> Table:
    store: Store
    root: Any
    if origin.path.is_dir():
        store = partial(nullcontext, require("zarr", "hdf5").open(str(origin.path), mode="r"))
    else:
        store = partial(require("h5py", "hdf5").File, origin.path.resolve(), "r")
    with store() as root:
        if hasattr(root, "shape"):
            matrix = dataset_matrix(root)
        elif "obs" in root and "var" in root:
            matrix = _anndata(store, root, origin.name, options.dataset)
        else:
            path = _dataset_path(root, origin.name, options.dataset)
            matrix = Matrix(_Stored(store, path), notes=[f"The dataset is {path!r}."])
    return ArrayTable(origin.name, matrix, options)


class _Stored:
    """A dense or CSR matrix in a store that is opened for each read."""

    def __init__(self, store: Store, path: str) -> None:
        self._store, self._path = store, path
        with store() as root:
            values = _readable(root[path])
            self.shape, self.dtype = values.shape, values.dtype
            self.chunks = getattr(values, "chunks", None)

    def __getitem__(self, rows: slice) -> Any:
        with self._store() as root:
            return _readable(root[self._path])[rows]


def _readable(member: Any) -> Any:
    if hasattr(member, "shape"):
        return dataset_matrix(member).values
    return require("anndata.io", "hdf5").sparse_dataset(member, should_cache_indptr=False)


class _Unpacked:
    """A dataset whose attributes mark gaps or pack values, as NetCDF's do."""

    ATTRIBUTES = ("_FillValue", "missing_value", "scale_factor", "add_offset")

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.shape, self.chunks, self.dtype = dataset.shape, dataset.chunks, np.dtype(float)

    def __getitem__(self, rows: slice) -> NDArray[np.float64]:
        stored, attributes = self._dataset[rows], self._dataset.attrs
        values: NDArray[np.float64] = stored.astype(float)
        for marker in (np.asarray(attributes.get(key, [])) for key in self.ATTRIBUTES[:2]):
            if marker.dtype.kind in "iuf":
                values[np.isin(stored, marker.astype(stored.dtype))] = np.nan
        values *= attributes.get("scale_factor", 1)
        values += attributes.get("add_offset", 0)
        return values


def dataset_matrix(dataset: Any) -> Matrix:
    packed = dataset.dtype.kind in "iuf" and any(k in dataset.attrs for k in _Unpacked.ATTRIBUTES)
    return Matrix(_Unpacked(dataset) if packed else dataset)


def _matrices(group: Any, prefix: str = "") -> Iterator[str]:
    for key in sorted(group.keys()):
        member = group.get(key)
        if hasattr(member, "shape"):
            if len(member.shape or ()) == 2 and member.dtype.kind in "biuf":
                yield prefix + key
        elif hasattr(member, "keys") and prefix.count("/") < MAX_DEPTH:
            yield from _matrices(member, f"{prefix}{key}/")


def _dataset_path(root: Any, file: str, wanted: str | None) -> str:
    if wanted is not None and hasattr(root.get(wanted), "shape"):
        return wanted
    paths = list(_matrices(root))
    if wanted is not None:
        raise no_such("dataset", wanted, file, paths)
    if not paths:
        raise InputError(f"{file} has no two-dimensional dataset of numbers. Save the data as one.")
    if len(paths) > 1:
        raise InputError(
            f"{file} has several two-dimensional datasets: {listed(paths)}. Choose one with the "
            "dataset option."
        )
    return paths[0]


def _anndata(store: Store, root: Any, file: str, wanted: str | None) -> Matrix:
    io = require("anndata.io", "hdf5")
    paths = [path for path in ("X", "raw/X") if path in root]
    paths += [f"{group}/{key}" for group in ("layers", "obsm") for key in root.get(group, {})]
    wanted = wanted or "X"
    path = next((p for p in (wanted, f"layers/{wanted}", f"{wanted}/X") if p in paths), None)
    if path is None:
        raise no_such("dataset", wanted, file, paths)

    values: Any = _Stored(store, path)
    stored = None if hasattr(root[path], "shape") else root[path]["data"].shape[0]
    if stored is not None and _readable(root[path]).format == "csc":
        check_loadable(24 * stored, file, "to turn its columns into rows")
        values = io.read_elem(root[path]).tocsr()

    def column(frame: str, key: str | None = None) -> NDArray[Any]:
        """By default, the frame's index."""
        with store() as opened:
            cells = io.read_elem(opened[frame][key or opened[frame].attrs["_index"]])
        if cells.dtype.kind in "iuf":
            return np.asarray(cells, dtype=float)
        gaps = require("pandas", "hdf5").isna(cells)
        return np.where(gaps, "", np.asarray(cells).astype(str)).astype(object)

    obs, var = root["obs"], "raw/var" if path == "raw/X" else "var"
    if "_index" not in obs.attrs:
        raise InputError(f"{file} is in an old AnnData format. Read it with anndata and save it.")
    return Matrix(
        values,
        None if path.startswith("obsm/") else [str(name) for name in column(var)],
        partial(column, "obs"),
        "obs_names",
        {str(key): partial(column, "obs", key) for key in obs.attrs["column-order"]},
        stored,
        notes=[f"The matrix is {path!r}, of {listed(paths)}."],
    )
