"""PyTorch, CuPy and other arrays that follow the array API standard."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from exactpca.arrays import Array
from exactpca.errors import InputTypeError
from exactpca.inputs.arrays import check_shape, dense_source
from exactpca.inputs.opened import Opened, as_is
from exactpca.sources.base import Source
from exactpca.sources.dense import DenseSource
from exactpca.sources.device import DeviceSource
from exactpca.sources.device_cells import Device, DeviceCells, on_host


def open_device(data: Any) -> Opened:
    data = _plain(data)
    check_shape(tuple(data.shape))
    cells = DeviceCells(data)
    source: Source
    if _in_host_memory(data) and not cells.bfloat16:
        source = dense_source(on_host(data))  # a view, for our own CPU kernels
    elif cells.device.has_float64:
        source = DeviceSource(cells)
    else:
        source = DenseSource(cells)  # float32 alone cannot keep the promise: blocks go to the host
    return Opened(source, wrap=partial(_wrap, cells.device))


def host_copy(array: Any) -> Array:
    """A small array, such as the weights, for NumPy."""
    array = _plain(array)
    device = Device(array)
    if device.dtype_name(array) == "bfloat16":
        array = device.xp.astype(array, device.xp.float32)
    return on_host(array)


def _in_host_memory(data: Any) -> bool:
    return bool(is_torch_array(data) and data.device.type == "cpu")


def _plain(data: Any) -> Any:
    """A tensor's values, without its gradient."""
    if not is_torch_array(data):
        return data
    if str(data.layout) != "torch.strided" or data.is_nested:
        raise InputTypeError(
            "A sparse or nested tensor is not supported. Pass a dense tensor, or a SciPy sparse "
            "matrix."
        )
    if data.is_meta:
        raise InputTypeError("A tensor on the meta device has no values. Pass a real one.")
    return data.detach().resolve_neg()


def _wrap(device: Device, result: Any, names: Sequence[str] | str) -> Any:
    return as_is(device.put(result) if isinstance(result, np.ndarray) else result, names)
