"""AnnData and xarray objects, in memory or lazy."""

from collections.abc import Sequence
from typing import Any

from exactpca.inputs.annotated import open_annotated
from exactpca.inputs.fields import Field
from exactpca.inputs.opened import Opened


def open_container(data: Any, wanted: Sequence[str] | None) -> Opened:
    """An AnnData's X, or a DataArray along its usual sample dimension."""
    if hasattr(data, "var_names") and not hasattr(data, "dims"):
        return open_annotated(data, wanted)
    field = Field(data)
    return field.open(field.columns_for(wanted))
