"""The interface between storage and solvers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exactpca.arrays import FLOAT32, FLOAT64, Array, Floats
from exactpca.sources.summary import Detail, Summary

_EPSILONS = {"e": 2.0**-10, "f": 2.0**-23, "d": 2.0**-52, "g": 2.0**-52}


class Centre(NamedTuple):
    """The point to subtract from each row: `mean + residual`, the second far below the first."""

    mean: Floats
    residual: Floats
    variances: Floats  # the columns' own, which tell where the mean is too large to subtract late


class Work(NamedTuple):
    """What the planner knows of a storage, in float64 multiplications or their like in time."""

    cross: float  # the p x p cross-product
    gram: float  # the n x n one; infinite where the rows are not all at hand
    vector: float  # both products with one vector
    block: int  # the vectors that one pass should carry
    rows_side: float = 1.0  # Lanczos is cheaper on the rows' side while n < rows_side·p
    coarse: tuple[float, float] = (math.inf, math.inf)  # `cross` and `gram` in 16-bit products
    scaled_gram: float = 0.0  # `gram` with scaled columns, where that is more


# The product of some vectors with a scatter matrix, and with the vectors again if that was asked.
Products = tuple[Floats, Floats | None]


class Source(ABC):
    """Rows of numbers X with positive weights w. Below, Y is X less a centre, and vectors are rows.

    A missing or infinite cell raises `CellError`, in `summary` or where scores are made.
    """

    n_rows: int | None  # None until a pass has counted them
    n_columns: int
    dtype: np.dtype[Any]
    rereadable = True
    compiled = False  # whether the job is large enough to repay loading Numba
    exact_to_noise = False  # only a rounded cross-product exists, so what it cannot resolve is 0

    @property
    def epsilon(self) -> float | Floats:
        """The relative precision of the input, for all columns or each."""
        return precision(self.dtype)

    @property
    def threaded(self) -> bool:
        """Whether our own threads share out the work, so that BLAS's should keep off the cores."""
        return self.compiled

    @property
    def result_dtype(self) -> np.dtype[Any]:
        return FLOAT32 if self.dtype.char == "f" else FLOAT64

    @abstractmethod
    def work(self) -> Work: ...

    @abstractmethod
    def summary(self, detail: Detail) -> Summary:
        """One pass, with at least the precision asked for. Only a rough one is ever written to."""

    @abstractmethod
    def normal_product(self, vectors: Floats, centre: Centre, crossed: bool = False) -> Products:
        """V·Y'·W·Y, and if `crossed` V·Y'·W·Y·V', formed from the scores to keep small ones."""

    @abstractmethod
    def project(
        self, vectors: Floats, centre: Centre, *, keep_gaps: bool = False, rough: bool = False
    ) -> Any:
        """Y·V' in `result_dtype`; in float32 arithmetic if that is the dtype and `rough` allows.

        With `keep_gaps`, a row that has a missing cell gives a row of NaN.
        """

    @abstractmethod
    def map_rows(
        self,
        function: Callable[[Floats], Array],
        centre: Centre,
        width: int,
        *,
        keep_gaps: bool = False,
        dtype: Any = None,
    ) -> Any:
        """Stack what `function` gives, `width` numbers a row, for dense blocks of rows of Y.

        The function owns its block and may run in several threads at once.
        """

    def resident(self, values: Floats) -> Any:
        """`values` as an array of the rows' own library, on their device."""
        return values

    def map_resident(
        self,
        function: Callable[[Any], Any],
        centre: Centre,
        width: int,
        *,
        keep_gaps: bool = False,
        dtype: Any = None,
    ) -> Any:
        """`map_rows` for a function that uses only operators and `resident` arrays."""
        return self.map_rows(function, centre, width, keep_gaps=keep_gaps, dtype=dtype)

    def expand(self, vectors: Floats, shift: Floats, *, keep_gaps: bool = False) -> Any:
        """X·V + shift, in `result_dtype`."""
        zeros = np.zeros(self.n_columns)
        return self.map_rows(
            lambda rows: rows @ vectors + shift,
            Centre(zeros, zeros, zeros),
            len(shift),
            keep_gaps=keep_gaps,
        )

    @abstractmethod
    def weighted(self, weights: Floats) -> "Source":
        """This source with one weight a row. Rows of weight 0 are left out."""

    @abstractmethod
    def without_gaps(self) -> "Source":
        """This source without the rows that have a missing cell."""


class MatrixSource(Source):
    """A source with all its rows at hand, so that it can also be approached from the rows' side.

    These products ignore the row weights, and may be off by a constant in each column of Y:
    `Standardized` applies the one and projects out the other. D is diag(`factors`).
    """

    n_rows: int
    weights: Floats | None

    @abstractmethod
    def gram(self, centre: Centre, factors: Floats | None) -> Floats:
        """Y·D²·Y'."""

    def coarse_gram(self, centre: Centre, factors: Floats | None) -> Floats:
        """The same, in 16-bit products where those are cheaper."""
        return self.gram(centre, factors)

    @abstractmethod
    def gram_product(
        self, vectors: Floats, centre: Centre, factors: Floats | None, crossed: bool = False
    ) -> Products:
        """U·Y·D²·Y', and if `crossed` that times U'."""

    @abstractmethod
    def back_project(self, vectors: Floats, centre: Centre) -> Floats:
        """U·Y."""


def precision(dtype: np.dtype[Any]) -> float:
    """The epsilon of a dtype as we read it: 0 for integers, and float64's for longer floats."""
    return _EPSILONS.get(dtype.char, 0.0)
