"""Telling other libraries' objects apart without importing the libraries."""

import sys
from typing import Any

import numpy as np


def is_a(data: Any, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def in_scipy_terms(data: Any) -> Any:
    """A pydata/sparse matrix as SciPy's, or dense if what it leaves out is not 0."""
    if not is_a(data, "sparse", "SparseArray"):
        return data
    return (
        data.asformat("coo").tocsr() if data.ndim == 2 and data.fill_value == 0 else data.todense()
    )


def on_device(data: Any) -> bool:
    return (
        is_a(data, "torch", "Tensor")
        or is_a(data, "cupy", "ndarray")
        or (hasattr(data, "__array_namespace__") and not isinstance(data, np.ndarray | np.generic))
    )


def on_host(data: Any) -> Any:
    """A device's array as a NumPy array, and anything else as it is."""
    if not on_device(data):
        return data
    from exactpca.inputs.devices import host_copy

    return host_copy(data)
