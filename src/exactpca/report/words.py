"""The small parts of plain sentences."""

from collections.abc import Sequence
from typing import NamedTuple


class Finding(NamedTuple):
    heading: str
    sentences: list[str]
    caution: bool = False


def listed(items: Sequence[str], total: int | None = None) -> str:
    """As in "a, b and c". A larger `total` adds how many more there are."""
    more = (total or 0) - len(items)
    *others, last = [*items, *[f"{more:,} more"] * (more > 0)]
    return f"{', '.join(others)} and {last}" if others else last


def the_first(count: int) -> str:
    return "the first component" if count == 1 else f"the first {count:,} components"


def verb(count: int, stem: str) -> str:
    return stem + "s" * (count == 1)


def signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "−")
