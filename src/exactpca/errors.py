"""The errors that exactpca raises on purpose."""


class ExactPCAError(Exception):
    """Base of every error below."""


class InputError(ExactPCAError, ValueError):
    """The data or an argument cannot be used. The message names the cause and the place."""


class CellError(InputError):
    """One cell is missing or infinite. `row` and `column` count from 0."""

    def __init__(self, row: int, column: int, value: float, place: str | None = None) -> None:
        super().__init__(row, column, value, place)
        self.row, self.column, self.value, self.place = row, column, value, place

    def __str__(self) -> str:
        place = self.place or f"row {self.row}, column {self.column} (counting from 0)"
        if self.value == self.value:
            return f"The data contains infinity at {place}. Correct or remove that value."
        return (
            f"The data contains a missing value (NaN) at {place}. Fit with missing='drop' to "
            "leave out such rows, or missing='impute' to estimate the gaps."
        )


class InputTypeError(InputError, TypeError):
    """The data is not made of real numbers."""


class TooLargeError(ExactPCAError, MemoryError):
    """The work or its result would not fit in memory."""


class ConvergenceError(ExactPCAError, ArithmeticError):
    """The promised accuracy was not reached, so there is no answer."""


class ArchiveError(InputError):
    """A saved file is damaged, is not ours, or comes from a newer release."""


class MissingExtraError(ExactPCAError, ImportError):
    """An optional library is not installed."""
