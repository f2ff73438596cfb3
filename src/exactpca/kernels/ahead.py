"""Fetching the next block from memory while this one is multiplied.

A cursor is six integers in memory. The tiles move it over the block at an even pace, since a
burst of requests would stall them.
"""

from collections.abc import Callable

from exactpca.arrays import Array
from exactpca.kernels.emit import I64, Emitter, Int
from exactpca.kernels.target import kernel

CURSOR = 6
_PLACE, _PACE, _START, _STRIDE, _BITS, _LAST = range(CURSOR)


@kernel
def aim(cursor: Array, start: int, lines: int, stride: int, length: int, steps: int) -> None:
    """Cover `lines` runs of `length` bytes in about `steps` steps of the tiles."""
    if stride == length:
        lines, stride, length = 1, 0, lines * length
    bits = 6
    while 1 << bits < length:
        bits += 1
    total = ((lines - 1) << bits) + length
    cursor[_PLACE], cursor[_PACE], cursor[_START] = 0, total // max(steps, 1) + 1, start
    cursor[_STRIDE], cursor[_BITS], cursor[_LAST] = stride, bits, length - 1


def fetcher(e: Emitter, cursor: Int, steps: Int, lines: int) -> Callable[[Int], None]:
    """What a loop of `steps` calls in each, to fetch up to `lines` cache lines."""
    place, pace, start, stride, bits, last = (e.index(cursor + 8 * i, I64) for i in range(CURSOR))
    pace = pace.at_most(64 * lines)
    e.store(cursor, (place + pace * steps).value)

    def fetch(step: Int) -> None:
        at = place + pace * step
        line = at >> bits
        first = start + line * stride + (at - (line << bits)).at_most(last)
        for offset in range(0, 64 * lines, 64):
            e.prefetch(first + offset)

    return fetch
