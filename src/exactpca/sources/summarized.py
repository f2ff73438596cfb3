"""Rows of which only a summary is left."""

import math
from typing import Any, NoReturn

import numpy as np

from exactpca.arrays import Floats
from exactpca.errors import InputError
from exactpca.sources.base import Source, Work
from exactpca.sources.summary import Detail, Summary


class SummarizedSource(Source):
    rereadable = False

    def __init__(
        self, summary: Summary, dtype: np.dtype[Any], epsilon: float | Floats | None = None
    ) -> None:
        self.held, self.dtype, self._epsilon = summary, dtype, epsilon
        self.n_rows, self.n_columns = summary.count, len(summary.shift)

    @property
    def epsilon(self) -> float | Floats:
        return super().epsilon if self._epsilon is None else self._epsilon

    def work(self) -> Work:
        return Work(0, math.inf, math.inf, 1)

    def summary(self, detail: Detail) -> Summary:
        return self.held

    def _gone(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError("This needs the rows themselves, and only their summary was kept.")

    normal_product = project = map_rows = weighted = without_gaps = _gone
