"""A shifted matrix A times vectors, which are always rows: V·A', and V·A'·W·A in one visit."""

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.kernels.shifted import Shifted, unshifted

MOST_COMPILED_VECTORS = 32  # with more, packing pays for itself


def _adjacent(values: Array) -> bool:
    return values.strides[1] == values.itemsize


def _tuned() -> bool:
    from exactpca.kernels.target import TUNED

    return TUNED


def times(vectors: Array, block: Shifted, compiled: bool, out: Array | None = None) -> Array:
    """V·A', with at least the precision of the vectors."""
    count, (rows, columns) = len(vectors), block.values.shape
    if compiled and 0 < count <= MOST_COMPILED_VECTORS:
        from exactpca.kernels.thin_compiled import padded, sweep

        operand, room = padded(count, columns, vectors), padded(count, rows)
        if _adjacent(block.values.T) and (rows > 1 or not _adjacent(block.values)):
            sweep(block.T, None, operand, None, room)
        else:
            adjacent = block.values if _adjacent(block.values) else block.values.copy()
            sweep(block._replace(values=adjacent), operand, room, None, None)
        if out is None:
            return room[:count, :rows]
        out[:] = room[:count, :rows]
        return out
    if not (compiled and count and _tuned()):
        formed: Array = np.matmul(vectors, block.formed(vectors.dtype).T, out=out)
        return formed
    from exactpca.kernels.product_compiled import product

    operands = unshifted(vectors).T, block.T
    if out is None:
        return product(*operands, vectors.dtype)
    if _adjacent(out):
        out[:] = product(*operands, vectors.dtype)
    else:
        out.T[:] = product(*operands[::-1], vectors.dtype)
    return out


def normal_times(
    vectors: Floats,
    block: Shifted,
    start: Floats,
    weights: Floats | None,
    compiled: bool,
    crossed: bool,
) -> tuple[Floats, Floats | None]:
    """With scores T = V·A' + `start` (one number a vector): T·W·A, and T·W·T' if `crossed`."""
    count, (rows, columns) = len(vectors), block.values.shape
    if compiled and count <= MOST_COMPILED_VECTORS and not crossed and _adjacent(block.values):
        from exactpca.kernels.thin_compiled import padded, sweep

        out, scores = padded(count, columns), padded(count, rows, start[:, None])
        sweep(block, padded(count, columns, vectors), scores, weights, out)
        return out[:count, :columns], None
    formed = None if compiled else block.formed()
    scores = times(vectors, block, True) if formed is None else vectors @ formed.T
    scores += start[:, None]
    weighted = scores if weights is None else scores * weights
    product = times(weighted, block.T, True) if formed is None else weighted @ formed
    return product, weighted @ scores.T if crossed else None
