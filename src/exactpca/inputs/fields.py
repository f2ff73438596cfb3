"""An xarray DataArray as a table: a row for each sample, and a column for each cell of its maps."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.errors import InputError, InputTypeError
from exactpca.inputs import chosen
from exactpca.inputs.opened import Opened
from exactpca.inputs.opening import open_data
from exactpca.kernels.threads import spans
from exactpca.labels import component_names

COMPONENT = "component"
_SCAN_CELLS = 2**22


def _without(array: Any, dims: Sequence[Hashable]) -> dict[Hashable, Any]:
    """The coordinates that lie along none of `dims`."""
    return {key: c.variable for key, c in array.coords.items() if not set(c.dims) & set(dims)}


class Grid:
    """The cells of one map, in C order, with their coordinates and none of the data."""

    def __init__(self, array: Any, sample: Hashable) -> None:
        self.kind, self.name, self.attrs = type(array), array.name, dict(array.attrs)
        self.dims = tuple(dim for dim in array.dims if dim != sample)
        self.shape = tuple(array.sizes[dim] for dim in self.dims)
        self.size = math.prod(self.shape)
        self.coords = {key: c.compute() for key, c in _without(array, [sample]).items()}

    @cached_property
    def blank(self) -> Any:
        return self.kind(np.broadcast_to(np.nan, self.shape), self.coords, self.dims)

    def names(self) -> list[str]:
        """Such as "lat=10.0, lon=2.5", whatever the order of the dimensions."""
        if len(self.dims) == 1:
            return [str(value) for value in self.blank[self.dims[0]].values]
        axes = [[f"{dim}={value!s}" for value in self.blank[dim].values] for dim in self.dims]
        order = sorted(range(len(axes)), key=lambda axis: str(self.dims[axis]))
        return [", ".join([parts[axis] for axis in order]) for parts in product(*axes)]

    def maps(self, rows: Any, columns: Array, dim: Hashable, coords: dict[Hashable, Any]) -> Any:
        """Rows of values for the cells `columns`, as maps along `dim` with NaN in other cells."""
        if not chosen.is_all(columns, self.size):
            if isinstance(rows, np.ndarray):
                rows = _spread(columns, self.size, rows)
            else:
                whole, spread = rows.rechunk({1: -1}), partial(_spread, columns, self.size)
                rows = whole.map_blocks(
                    spread, chunks=(whole.chunks[0], self.size), meta=whole._meta
                )
        values = rows.reshape(rows.shape[0], *self.shape)
        return self.kind(values, self.coords | coords, (dim, *self.dims))

    def flattened(self, values: Any, what: str) -> Floats:
        """A number for each cell, from a DataArray along some of the grid's dimensions."""
        from xarray import align

        if not isinstance(values, self.kind) or not set(values.dims) <= set(self.dims):
            raise InputError(f"{what} must be a DataArray along some of {self.dims}.")
        try:
            values = align(self.blank, values, join="left")[1]
        except ValueError as error:
            raise InputError(f"{what} do not fit the data's grid: {error}") from None
        sizes = dict(zip(self.dims, self.shape, strict=True))
        return np.asarray(values.variable.set_dims(sizes).values, np.float64).ravel()


def _spread(columns: Array, size: int, rows: Array) -> Array:
    spread = np.full((len(rows), size), np.nan, rows.dtype)
    spread[:, columns] = rows
    return spread


class Field:
    """A DataArray along `sample`, which by default is "time" or else the first dimension."""

    def __init__(self, array: Any, sample: Hashable | None = None) -> None:
        from xarray import DataArray

        if not isinstance(array, DataArray):
            raise InputTypeError(
                f"The data must be an xarray DataArray, not a {type(array).__name__}. From a "
                "Dataset, pick one variable or call to_dataarray()."
            )
        if sample is None:
            others = (dim for dim in array.dims if dim != COMPONENT)
            sample = "time" if "time" in array.dims else next(others, None)
        if sample not in array.dims or array.ndim < 2:
            raise InputError(
                f"The data needs the sample dimension {sample!r} and at least one other, but has "
                f"{array.dims}. For a single map, call expand_dims({sample!r})."
            )
        if array.dtype.kind not in "fiub":
            raise InputTypeError(f"The data has dtype {array.dtype}. Convert it to real numbers.")
        if array.chunks is None and array.nbytes <= chosen.SMALL_BYTES:
            array = array.compute()
        self.array, self.sample, self.grid = array, sample, Grid(array, sample)
        self.n_rows, self.names = array.sizes[sample], self.grid.names()

    def _span(self, rows: slice) -> Array:
        # Slicing first keeps a file-backed array from being read whole.
        part = self.array.variable.isel({self.sample: rows}).compute().transpose(self.sample, ...)
        return np.asarray(part.values).reshape(part.shape[0], self.grid.size)

    def columns_for(self, wanted: Sequence[str] | None) -> Array:
        """The cells that a model names, or those that are not missing in every sample."""
        if wanted is None and self.grid.dims == (COMPONENT,):
            in_order = component_names(self.grid.size)
            wanted = in_order if set(in_order) == set(self.names) else None  # scores, in any order
        if wanted is not None:
            return chosen.columns_named(wanted, self.names, "Make the coordinates unique.")
        if self.array.dtype.kind != "f" or not self.n_rows:
            return np.arange(self.grid.size)
        absent = np.isnan(self._span(slice(0, 1))[0])
        if absent.any() and self.array.chunks is not None:
            absent = self.array.isnull().all(self.sample).values.ravel()
        elif absent.any():
            for rows in spans(self.n_rows, max(_SCAN_CELLS // self.grid.size, 1)):
                absent &= np.isnan(self._span(rows)).all(axis=0)
        if self.grid.size and absent.all():
            raise InputError("Every value of the data is missing. Check its mask and selection.")
        return np.flatnonzero(~absent)

    def open(self, columns: Array) -> Opened:
        names, variable = [self.names[j] for j in columns], self.array.variable
        everything = chosen.is_all(columns, self.grid.size)
        if variable.chunks is not None:
            flat = variable.transpose(self.sample, ...).data.reshape(self.n_rows, self.grid.size)
            opened = open_data(flat if everything else flat[:, columns])
        elif variable._in_memory:  # xarray has no public way to ask without loading
            opened = chosen.open_columns(variable.transpose(self.sample, ...).values, columns)
        else:
            opened = chosen.open_rows(
                lambda rows: self._span(rows)[:, columns], self.n_rows, names, variable.dtype
            )
        return chosen.named(opened, names)._replace(wrap=partial(self._wrap, opened, columns))

    @property
    def sample_coords(self) -> dict[Hashable, Any]:
        return _without(self.array, self.grid.dims)

    def _wrap(self, inner: Opened, columns: Array, result: Any, names: Sequence[str] | str) -> Any:
        result, kind, coords = inner.wrap(result, names), self.grid.kind, self.sample_coords
        if isinstance(names, str):
            return kind(result, coords, (self.sample,), name=names)
        if list(names) == [self.names[j] for j in columns]:
            maps = self.grid.maps(result, columns, self.sample, coords).transpose(*self.array.dims)
            return maps.rename(self.grid.name).assign_attrs(self.grid.attrs)
        dim = COMPONENT if list(names) == component_names(len(names)) else "variable"
        return kind(result, coords | {dim: list(names)}, (self.sample, dim))
