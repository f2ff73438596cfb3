"""A computation on rows, answered in the data's own kind of container or streamed to a file."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from exactpca.inputs import Opened
from exactpca.sources.base import Source

Out = str | os.PathLike[str] | None


def applied(
    opened: Opened, compute: Callable[[Source], Any], names: Sequence[str] | str, out: Out
) -> Any:
    """A single name asks for a one-dimensional result. With `out`, the result is that path."""
    with opened:
        if out is None:
            return opened.wrap(compute(opened.source), names)
        from exactpca.inputs.writing import write_rows

        return write_rows(opened, compute, [names] if isinstance(names, str) else names, out)
