"""The inner loops of a symmetric product A'A: packing a panel of A, and one register tile.

A panel is one vector wide and holds consecutive rows of A, shifted and converted. Its kind is
float64, float32, PAIRS (each lane has the 16-bit values of two rows) or QUADS (8 bits of four).
"""

from collections.abc import Callable

from exactpca.kernels.ahead import fetcher
from exactpca.kernels.emit import F32, F64, I16, I32, U32, Emitter, Int, Kind, Value, inline
from exactpca.kernels.target import LANES, PAIR_PRODUCT, TILE_ROWS, VECTOR_BYTES, VNNI

UNROLL = 2
PAIRS, QUADS = I32, U32
# One operand of the QUADS instruction is unsigned, so each product gains BIAS times the other.
BIAS = 128
_SIGN_BITS = 0x80808080 - 2**32
_ROUNDER = 1.5 * 2**23  # adding this leaves a float32's nearest integer in its low bits


def _lanes(kind: Kind) -> int:
    return LANES if kind is None else int(VECTOR_BYTES * 8 // kind.bitwidth)


def _joined(e: Emitter, values: list[Value]) -> Value:
    """The low bits of each of two or four int32 vectors, side by side in each lane."""
    bits, lanes = 32 // len(values), values[0].type.count
    joined = e.zeros(I32, lanes)
    for place, value in enumerate(values):
        low = e.builder.and_(value, e.constant(I32, lanes, 2**bits - 1))
        joined = e.builder.or_(joined, e.builder.shl(low, e.constant(I32, lanes, bits * place)))
    return joined


def _flip_signs(e: Emitter, quads: Value) -> Value:
    return e.builder.xor(quads, e.constant(I32, quads.type.count, _SIGN_BITS))


def _multiply_add(e: Emitter, packed: Kind, a: Value, b: Value, addend: Value) -> Value:
    if packed == QUADS:
        return e.call(str(VNNI).format("vpdpbusd"), a.type, addend, _flip_signs(e, b), a)
    if packed != PAIRS:
        return e.multiply_add(a, b, addend)
    if VNNI:
        return e.call(VNNI.format("vpdpwssd"), a.type, addend, a, b)
    pairs = (e.builder.bitcast(vector, e.vector(I16, 2 * a.type.count)) for vector in (a, b))
    return e.add(addend, e.call(str(PAIR_PRODUCT), a.type, *pairs))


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
    Integer panels take 8-bit cells, whose shift is always the middle of their range.
    """
    lanes = _lanes(packed)

    def starts(row: Int) -> list[Int]:
        assert lane_stride is not None
        return [
            source + row * row_stride + last_lane.at_most(i) * lane_stride for i in range(lanes)
        ]

    def cells(row: Int) -> Value:
        if lane_stride is None:
            return e.load(source + row * row_stride, kind, lanes)
        return e.gather(starts(row), kind)

    def square(row: Int, kind: Kind) -> list[Value]:
        return e.transposed([e.load(start, kind, lanes) for start in starts(row)])

    # Where a lane's rows are adjacent, whole squares are read and turned in the registers.
    turned = None if lane_stride is None else rows.if_equal(row_stride, kind.bitwidth // 8)
    if packed in (PAIRS, QUADS):
        totals = _pack_bytes(e, panel, packed, cells, square, kind, rows, turned)
    else:
        shift = None if lane_shift is None else e.load(lane_shift, F64, lanes)
        totals, done = [e.zeros(F64, lanes)] * 2, rows * 0

        def keep(row: Int, read: Value) -> None:
            by = shift if row_shift is None else e.broadcast(row_shift + row * 8, F64, lanes)
            value = weighted = e.subtract(e.convert(read, kind), by)
            if row_factors is not None:
                factor = e.broadcast(row_factors + row * 8, F64, lanes)
                value = e.multiply(value, factor)
                weighted = e.multiply(value, factor)
            if packed is not None:
                e.store(panel + row * VECTOR_BYTES, e.convert(value, F64, packed))
            totals[:] = e.add(totals[0], weighted), e.multiply_add(value, value, totals[1])

        if turned is not None:
            done = turned // lanes * lanes
            with e.loop(turned // lanes, totals) as step:
                for i, read in enumerate(square(step * lanes, kind)):
                    keep(step * lanes + i, read)
        with e.loop(rows - done, totals) as step:
            keep(done + step, cells(done + step))
    e.add_to(sums, totals[0])
    e.add_to(squares, totals[1])


def _pack_bytes(
    e: Emitter,
    panel: Int,
    packed: Kind,
    cells: Callable[[Int], Value],
    square: Callable[[Int, Kind], list[Value]],
    kind: Kind,
    rows: Int,
    turned: Int | None,
) -> list[Value]:
    lanes, per_step = _lanes(packed), 2 if packed == PAIRS else 4
    zeros, middle = e.zeros(I32, lanes), e.constant(I32, lanes, 0 if kind.signed else 128)
    ones, totals = _joined(e, [e.constant(I32, lanes, 1)] * per_step), [zeros, zeros]
    if packed == QUADS:
        ones = _flip_signs(e, ones)

    def keep(step: Int, joined: Value) -> None:
        e.store(panel + step * VECTOR_BYTES, joined)
        totals[0] = _multiply_add(e, packed, joined, ones, totals[0])
        totals[1] = _multiply_add(e, packed, joined, joined, totals[1])

    done = rows * 0
    if packed == QUADS and turned is not None:  # four rows are one 32-bit cell already
        done = turned // (4 * lanes) * lanes
        with e.loop(done // lanes, totals) as step:
            for i, quads in enumerate(square(step * (4 * lanes), I32)):
                keep(step * lanes + i, quads if kind.signed else _flip_signs(e, quads))
    with e.loop((rows + (per_step - 1)) // per_step - done, totals) as step:
        values = []
        for row in ((done + step) * per_step + i for i in range(per_step)):
            value = e.subtract(e.convert(cells(row.at_most(rows - 1)), kind, I32), middle)
            values.append(e.builder.select(row.below(rows), value, zeros))
        keep(done + step, _joined(e, values))
    if packed == QUADS:
        totals[1] = e.subtract(totals[1], e.builder.mul(totals[0], e.constant(I32, lanes, BIAS)))
    return [e.convert(total, I32) for total in totals]


@inline
def narrow_panel(e: Emitter, pairs: Int, units: Int, panel: Int, steps: Int) -> None:
    """Round 2·steps rows of a float32 panel to PAIRS, and store each lane's float32 unit.

    The unit is the finest at which a lane's squares stay under 2³¹, so no product can overflow.
    """
    lanes = _lanes(F32)

    def rows(step: Int) -> list[Value]:
        return [e.load(panel + (step * 2 + i) * VECTOR_BYTES, F32, lanes) for i in range(2)]

    sizes = [e.zeros(F32, lanes)] * 4
    with e.loop(steps, sizes) as step:
        for i, row in enumerate(rows(step)):
            square = e.multiply(row, row)
            sizes[i], sizes[2 + i] = e.add(sizes[i], square), e.larger(square, sizes[2 + i])
    total = e.multiply(e.add(*sizes[:2]), e.constant(F32, lanes, 1 / 46_000**2))
    peak = e.multiply(e.larger(*sizes[2:]), e.constant(F32, lanes, 1 / 32_700**2))
    square = e.larger(e.larger(total, peak), e.constant(F32, lanes, 2.0**-126))
    unit = e.call(f"llvm.sqrt.v{lanes}f32", square.type, square)
    e.store(units, unit)
    per_unit = e.builder.fdiv(e.constant(F32, lanes, 1), unit)
    rounder = e.constant(F32, lanes, _ROUNDER)
    with e.loop(steps, []) as step:
        rounded = [e.multiply_add(row, per_unit, rounder) for row in rows(step)]
        bits = [e.builder.bitcast(row, e.vector(I32, lanes)) for row in rounded]
        e.store(pairs + step * VECTOR_BYTES, _joined(e, bits))


@inline
def cross_tile(
    e: Emitter,
    out: Int,
    out_stride: Int,
    left: Int,
    right: Int,
    panel_stride: Int,
    packed: Kind,
    units: Int | None,
    depth: Int,
    cursor: Int,
    panels: int,
) -> None:
    """Add TILE_ROWS lanes of one panel, times `panels` whole panels, to float64 `out`.

    `units` is the place of the lanes' units within a panel, if it has any.
    """
    lanes, size = _lanes(packed), packed.bitwidth // 8
    for i in range(TILE_ROWS):
        for offset in range(0, panels * lanes * 8, 64):
            e.prefetch(out + out_stride * i + offset, locality=3)
    sums = [e.zeros(packed, lanes)] * (TILE_ROWS * panels)
    fetch = fetcher(e, cursor, depth // UNROLL, 1 if panels == 3 else 2)
    with e.loop(depth // UNROLL, sums) as step:
        fetch(step)
        for repeat in range(UNROLL):
            at = (step * UNROLL + repeat) * VECTOR_BYTES
            vectors = [e.load(right + panel_stride * j + at, packed, lanes) for j in range(panels)]
            for i in range(TILE_ROWS):
                scalar = e.broadcast(left + at + i * size, packed, lanes)
                for place, vector in enumerate(vectors, i * panels):
                    sums[place] = _multiply_add(e, packed, scalar, vector, sums[place])
    for place, total in enumerate(sums):
        (i, j), kind = divmod(place, panels), PAIRS if packed == QUADS else packed
        if units is not None:
            own = e.broadcast(left + units + i * size, F32, lanes)
            unit = e.multiply(own, e.load(right + panel_stride * j + units, F32, lanes))
            total, kind = e.multiply(e.convert(total, I32, F32), unit), F32
        e.add_to(out + out_stride * i + j * lanes * 8, e.convert(total, kind))
