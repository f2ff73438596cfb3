"""The inner loops of a symmetric product A'A: packing a panel of A, and one register tile.

A panel is one vector wide and holds consecutive rows of A, shifted and converted. Its kind is
float64, float32, or int32 holding the 16-bit values of two rows.
"""

from exactpca.kernels.emit import F64, I16, I32, Emitter, Int, Kind, Value, inline
from exactpca.kernels.target import LANES, PAIR_PRODUCT, TILE_ROWS, VECTOR_BYTES

UNROLL = 2


def _lanes(kind: Kind) -> int:
    return LANES if kind is None else int(VECTOR_BYTES * 8 // kind.bitwidth)


@inline
def pack_panel(
    e: Emitter,
    panel: Int,
    packed: Kind,
    source: Int,
    kind: Kind,
    rows: Int,
    row_stride: Int,
    lane_stride: Int | None,
    last_lane: Int,
    lane_shift: Int | None,
    row_shift: Int | None,
    row_factors: Int | None,
    sums: Int,
    squares: Int,
) -> None:
    """Write (source - shift) * factor to the panel, and add up its weighted sums and squares.

    Without `lane_stride` a row's lanes are adjacent. With it, lanes past `last_lane` repeat that.
    """
    lanes = _lanes(packed)
    working = I32 if packed == I32 else F64
    size = working.bitwidth // 8
    shift = None if lane_shift is None else e.load(lane_shift, working, lanes)

    def shifted(row: Int) -> Value:
        start = source + row * row_stride
        if lane_stride is None:
            cells = e.load(start, kind, lanes)
        else:
            cells = e.gather(
                [start + last_lane.at_most(i) * lane_stride for i in range(lanes)], kind
            )
        by = shift if row_shift is None else e.broadcast(row_shift + row * size, working, lanes)
        return e.subtract(e.convert(cells, kind, working), by)

    totals = [e.zeros(working, lanes), e.zeros(working, lanes)]
    if packed == I32:
        with e.loop((rows + 1) // 2, totals) as pair:
            low, high = shifted(pair * 2), shifted((pair * 2 + 1).at_most(rows - 1))
            high = e.builder.select((pair * 2 + 1).below(rows), high, e.zeros(I32, lanes))
            both = e.builder.or_(
                e.builder.and_(low, low.type([0xFFFF] * lanes)),
                e.builder.shl(high, high.type([16] * lanes)),
            )
            e.store(panel + pair * VECTOR_BYTES, both)
            totals[:] = e.add(totals[0], e.add(low, high)), _multiply_add(e, both, both, totals[1])
    else:
        with e.loop(rows, totals) as row:
            value = weighted = shifted(row)
            if row_factors is not None:
                factor = e.broadcast(row_factors + row * 8, F64, lanes)
                value = e.multiply(value, factor)
                weighted = e.multiply(value, factor)
            if packed is not None:
                e.store(panel + row * VECTOR_BYTES, e.convert(value, F64, packed))
            totals[:] = e.add(totals[0], weighted), e.multiply_add(value, value, totals[1])
    e.add_to(sums, e.convert(totals[0], working))
    e.add_to(squares, e.convert(totals[1], working))


def _multiply_add(e: Emitter, a: Value, b: Value, addend: Value) -> Value:
    if a.type != e.vector(I32, a.type.count):
        return e.multiply_add(a, b, addend)
    pairs = (e.builder.bitcast(vector, e.vector(I16, 2 * a.type.count)) for vector in (a, b))
    return e.add(addend, e.call(str(PAIR_PRODUCT), a.type, *pairs))


@inline
def cross_tile(
    e: Emitter,
    out: Int,
    out_stride: Int,
    left: Int,
    right: Int,
    panel_stride: Int,
    packed: Kind,
    depth: Int,
    ahead: Int,
    ahead_step: Int,
    panels: int,
) -> None:
    """Add TILE_ROWS lanes of one panel, times `panels` whole panels, to float64 `out`.

    Meanwhile fetch memory from `ahead` on, so that reading overlaps with arithmetic.
    """
    lanes, size = _lanes(packed), packed.bitwidth // 8
    for i in range(TILE_ROWS):
        for offset in [*range(0, panels * lanes * 8, 64), panels * lanes * 8 - 8]:
            e.prefetch(out + out_stride * i + offset, locality=3)
    sums = [e.zeros(packed, lanes)] * (TILE_ROWS * panels)
    with e.loop(depth // UNROLL, sums) as step:
        e.prefetch(ahead + step * ahead_step)
        for repeat in range(UNROLL):
            at = (step * UNROLL + repeat) * VECTOR_BYTES
            vectors = [e.load(right + panel_stride * j + at, packed, lanes) for j in range(panels)]
            for i in range(TILE_ROWS):
                scalar = e.broadcast(left + at + i * size, packed, lanes)
                for j, vector in enumerate(vectors):
                    sums[i * panels + j] = _multiply_add(e, scalar, vector, sums[i * panels + j])
    for place, total in enumerate(sums):
        i, j = divmod(place, panels)
        e.add_to(out + out_stride * i + j * lanes * 8, e.convert(total, packed))
