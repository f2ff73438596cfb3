"""The inner loops of a matrix times a few vectors, on lines of adjacent cells of any dtype.

Cells are converted and shifted in registers, by a vector along the line or by one number a line.
"""

from exactpca.kernels.ahead import fetcher
from exactpca.kernels.emit import F64, Emitter, Int, Kind, Value, inline
from exactpca.kernels.target import LANES

VECTORS = 4
DOT_LINES = 3 * LANES // 4
STEP_CELLS = DOT_LINES * LANES  # what either tile reads in one step
_FETCHED = -(-STEP_CELLS // 16)  # cache lines: half of those cells, in float64


def _shifted(
    e: Emitter, cells: Int, kind: Kind, lanes: int, along: Int | None, own: Int | None
) -> Value:
    value = e.convert(e.load(cells, kind, lanes), kind)
    if along is not None:
        return e.subtract(value, e.load(along, F64, lanes))
    return value if own is None else e.subtract(value, e.broadcast(own, F64, lanes))


def _offset(base: Int | None, by: Int) -> Int | None:
    return None if base is None else base + by


@inline
def dot_tile(
    e: Emitter,
    out: Int,
    out_stride: Int,
    lines: Int,
    kind: Kind,
    line_stride: Int,
    last_line: Int,
    length: Int,
    along: Int | None,
    own: Int | None,
    vectors: Int,
    vector_stride: Int,
    cursor: Int,
) -> None:
    """out[c, i] += line i · vector c. Lines past `last_line` repeat it, into padding."""
    size = kind.bitwidth // 8
    chosen = [last_line.at_most(i) for i in range(DOT_LINES)]

    def sweep(first: Int, steps: Int, lanes: int, sums: list[Value]) -> list[Value]:
        fetch = fetcher(e, cursor, steps, _FETCHED * (lanes > 1))
        with e.loop(steps, sums) as step:
            fetch(step)
            at = first + step * lanes
            cells = [
                _shifted(
                    e, lines + line * line_stride + at * size, kind, lanes,
                    _offset(along, at * 8), _offset(own, line * 8),
                )
                for line in chosen
            ]  # fmt: skip
            for c in range(VECTORS):
                vector = e.load(vectors + vector_stride * c + at * 8, F64, lanes)
                for i, cell in enumerate(cells):
                    sums[c * DOT_LINES + i] = e.multiply_add(cell, vector, sums[c * DOT_LINES + i])
        return [e.lane_sum(total) for total in sums]

    whole = length // LANES
    sums = sweep(whole * 0, whole, LANES, [e.zeros(F64, LANES)] * (VECTORS * DOT_LINES))
    for place, total in enumerate(sweep(whole * LANES, length - whole * LANES, 1, sums)):
        c, i = divmod(place, DOT_LINES)
        e.add_to(out + out_stride * c + i * 8, total)


@inline
def combine_tile(
    e: Emitter,
    out: Int,
    out_stride: Int,
    lines: Int,
    kind: Kind,
    line_stride: Int,
    count: Int,
    along: Int | None,
    own: Int | None,
    factors: Int,
    factor_stride: Int,
    cursor: Int,
    width: int,
) -> None:
    """out[c, :width] += Σ factors[c, i] * line i, over `count` lines."""
    lanes, size = min(width, LANES), kind.bitwidth // 8
    starts = range(0, width, lanes)
    sums = [e.zeros(F64, lanes)] * (VECTORS * len(starts))
    for c in range(VECTORS):
        for at in range(0, width, 8):
            e.prefetch(out + out_stride * c + at * 8, locality=3)
    fetch = fetcher(e, cursor, count, _FETCHED * (width > LANES))
    with e.loop(count, sums) as line:
        fetch(line)
        cells = [
            _shifted(
                e, lines + line * line_stride + at * size, kind, lanes,
                _offset(along, line * 0 + at * 8), _offset(own, line * 8),
            )
            for at in starts
        ]  # fmt: skip
        for c in range(VECTORS):
            factor = e.broadcast(factors + factor_stride * c + line * 8, F64, lanes)
            for j, cell in enumerate(cells):
                sums[c * len(starts) + j] = e.multiply_add(factor, cell, sums[c * len(starts) + j])
    for place, total in enumerate(sums):
        c, j = divmod(place, len(starts))
        e.add_to(out + out_stride * c + starts[j] * 8, total)
