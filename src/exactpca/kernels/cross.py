"""Column sums, squares and the symmetric product A'A of a matrix that is read in blocks of rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exactpca.arrays import Floats, ones
from exactpca.kernels.shifted import Shifted
from exactpca.kernels.threads import each, fold, spans

# What the workers' separate products may take together; beyond it they share out one product.
_PRIVATE_BYTES = 96 * 2**20
_STEP_PRODUCTS = 2**32  # multiplications between two looks for Ctrl-C
_CACHE_CELLS = 2**16


class Cross(NamedTuple):
    sums: Floats
    squares: Floats
    products: Floats | None


def block_cross(block: Shifted, row_factors: Floats | None, multiply: bool) -> Cross:
    """The sums of one block, by BLAS in float64."""
    values = block.formed()
    if row_factors is None:
        sums = ones(len(values)).dot(values)
    else:
        values *= row_factors[:, None]
        sums = row_factors @ values
    if not multiply:
        return Cross(sums, np.einsum("ij,ij->j", values, values), None)
    products = values.T.dot(values)
    return Cross(sums, products.diagonal().copy(), products)


class _BlasCross:
    """The counterpart of `CompiledCross` for jobs too small to repay loading Numba."""

    def __init__(self, columns: int, multiply: bool) -> None:
        self.totals = np.zeros((2, columns))
        self.products = np.zeros((columns * multiply, columns))
        self.rows = max(_CACHE_CELLS // columns, min(2 * columns, 2048) if multiply else 1)

    def add(self, block: Shifted, row_factors: Floats | None) -> None:
        for span in spans(len(block.values), self.rows):
            factors = None if row_factors is None else row_factors[span]
            sums, squares, products = block_cross(block.rows(span), factors, len(self.products) > 0)
            self.totals[0] += sums
            self.totals[1] += squares
            if products is not None:
                self.products += products


def cross(
    read: Callable[[slice], Shifted],
    shape: tuple[int, int],
    row_factors: Floats | None,
    product: Any,
    *,
    block_cells: int,
    workers: int,
    compiled: bool,
) -> Cross:
    """Add up the rows that `read` gives, each times its factor (and `sums` times it twice).

    `product` is None for no A'A, or the cheapest arithmetic allowed: np.float64; np.float32
    or np.int16, whose products are rounded, but not the sums and squares; or np.int8, which is
    exact, for 8-bit values that are shifted by the middle of their range.
    """
    rows, columns = shape
    parts = 1
    if compiled:
        from exactpca.kernels import cross_compiled

        compiled = product is None or cross_compiled.suits(columns)
    if product is not None and workers * columns * columns * 8 > _PRIVATE_BYTES:
        parts, workers = workers if compiled else 1, 1

    def start() -> list[Any]:
        if not compiled:
            return [_BlasCross(columns, product is not None)]
        return cross_compiled.CompiledCross.team(columns, product, parts)

    def step(team: list[Any], span: slice) -> None:
        block, factors = read(span), None if row_factors is None else row_factors[span]
        each(team, lambda member: member.add(block, factors), parts)

    most = block_cells // columns
    if product is not None:
        most = max(512, min(most, _STEP_PRODUCTS * parts // columns**2))
    first, *others = (team[0] for team in fold(spans(rows, most, workers), start, step, workers))
    with np.errstate(all="ignore"):
        for other in others:
            first.totals += other.totals
            first.products += other.products
    sums, squares = first.totals[:, :columns]
    if product is None:
        return Cross(sums, squares, None)
    products = first.products[:columns, :columns]
    if compiled:
        if first.bias:
            products -= first.bias * sums[:, None]
        mirror_lower(products)
    np.fill_diagonal(products, squares)
    return Cross(sums, squares, products)


def mirror_lower(matrix: Floats) -> None:
    """Copy the lower triangle over the upper, in cache-sized strips."""
    for strip in spans(len(matrix), 64):
        corner = matrix[strip, strip]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        matrix[: strip.start, strip] = matrix[strip, : strip.start].T
