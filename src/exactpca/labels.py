"""The names that came with the data."""

from collections.abc import Sequence
from typing import NamedTuple

from exactpca.errors import InputError


class Preparation(NamedTuple):
    """What is done to raw rows before the model sees them."""

    steps: tuple[str, ...]  # applied in order, across all the raw columns
    n_columns: int  # of the raw rows
    names: tuple[str, ...] | None  # of the raw columns
    kept: tuple[int, ...] | None  # the columns that are then kept; None for all


class Labels(NamedTuple):
    feature_names: tuple[str, ...] | None = None
    library: str = "pandas"  # the frame library in which tables about the model are given
    preparation: Preparation | None = None

    def columns(self, count: int) -> tuple[str, ...]:
        """The names, or x0, x1, ... for columns that had none."""
        return self.feature_names or tuple(f"x{j}" for j in range(count))


def component_names(count: int) -> list[str]:
    return [f"PC{j + 1}" for j in range(count)]


def positions_of(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each of a model's columns stands among `names`."""
    position = {name: j for j, name in enumerate(names)}
    if absent := [name for name in wanted if name not in position]:
        more = f" and {len(absent) - 5} more" if len(absent) > 5 else ""
        raise InputError(
            f"The data lacks the column{'s' * (len(absent) > 1)} "
            f"{', '.join(map(repr, absent[:5]))}{more}, which the model was fitted on."
        )
    return [position[name] for name in wanted]
