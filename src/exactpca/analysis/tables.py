"""Plain arrays as labelled tables, in the user's frame library."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from exactpca.arrays import Array
from exactpca.labels import Labels, component_names


def table(
    columns: Mapping[str, Any], library: str, index: Mapping[str, Sequence[Any]] | None = None
) -> Any:
    """A frame of its own memory. Only pandas has an index; elsewhere it is the first columns."""
    if library != "pandas":
        import narwhals.stable.v2 as nw

        named = {name: list(values) for name, values in (index or {}).items()}
        named |= {name: np.array(values).tolist() for name, values in columns.items()}
        backend: Any = library
        return nw.from_dict(named, backend=backend).to_native()
    import pandas as pd

    return pd.DataFrame(dict(columns), _pandas_index(index) if index else None)


def _pandas_index(index: Mapping[str, Sequence[Any]]) -> Any:
    import pandas as pd

    if len(index) > 1:
        return pd.MultiIndex.from_arrays(list(index.values()), names=list(index))
    ((name, values),) = index.items()
    return pd.Index(list(values), name=name)


def matrix_table(
    values: Array, library: str, index: Mapping[str, Sequence[Any]], names: Sequence[str] = ()
) -> Any:
    """A matrix with one column a component, named PC1, PC2, ... unless `names` are given."""
    names = names or component_names(values.shape[1])
    if library != "pandas":
        return table(dict(zip(names, values.T, strict=True)), library, index)
    import pandas as pd

    return pd.DataFrame(values, _pandas_index(index), list(names), copy=True)


def by_variable(values: Array, labels: Labels, names: Sequence[str] = ()) -> Any:
    """A matrix with one row a variable."""
    return matrix_table(values, labels.library, {"variable": labels.columns(len(values))}, names)


def by_component(columns: Mapping[str, Array], labels: Labels, names: Sequence[str] = ()) -> Any:
    """Columns with one row a component."""
    names = names or component_names(len(next(iter(columns.values()))))
    return table(columns, labels.library, {"component": names})
