"""Where the table starts among rows of text, and what its columns are called."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactpca.errors import InputError
from exactpca.readers.cells import Kind, column_kind, kind_of, rough_number
from exactpca.readers.table import ReadOptions

COMPARED_ROWS = 20
COMPARED_COLUMNS = 500


class Row(NamedTuple):
    number: int  # of the line or the sheet's row, from 1
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    above: list[Row]  # titles, units and the like
    start: int  # the number of the first row that may hold data
    width: int
    numeric: list[int]
    header_of_numbers: bool


def filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def find_layout(sample: Sequence[Row], file: str, options: ReadOptions) -> Layout:
    rows = [row for row in sample if filled(row.cells)]
    if not rows:
        raise InputError(f"{file} is empty. Check that it was saved or exported in full.")
    kinds = [[kind_of(cell) for cell in row.cells] for row in rows]
    width = _usual_width(kinds)
    # A table that is read only for its labels and groups need not have any numbers.
    wants_numbers = options.columns is None or len(options.columns) > 0
    numeric = _numeric_columns([r for r in kinds if wants_numbers and len(r) >= width], width)

    def count(index: int, *wanted: Kind) -> int:
        row = kinds[index]
        return sum(row[column] in wanted for column in numeric if column < len(row))

    # `first` is surely data, or a header of numbers. Sparser rows above it may be data too.
    valued = [i for i in range(len(rows)) if len(kinds[i]) >= width and count(i, Kind.NUMBER)]
    solid = (i for i in valued if 2 * count(i, Kind.NUMBER, Kind.GAP) > len(numeric))
    first = next(solid, valued[0] if valued else len(rows))
    wide = [i for i in range(first) if len(kinds[i]) >= width - 1]
    if not numeric:
        worded = sorted(wide, key=lambda i: -len(filled(rows[i].cells)))[:1]
    else:
        worded, most_names = [], 0
        for i in (i for i in wide if _is_worded(kinds[i], numeric, width)):
            names = _distinctness(rows[i].cells, numeric, width)[0]
            if not count(i, Kind.NUMBER):
                most_names = max(most_names, names)
            elif names <= most_names:
                continue  # a mistyped row of data, below a whole header
            worded.append(i)

    header_of_numbers = False
    if options.header is False:
        worded = []
    elif valued and not worded:
        below = [rows[i].cells for i in valued if i > first]
        header_of_numbers = options.header or _names_columns(rows[first].cells, below, numeric)
        worded = [first] if header_of_numbers else []

    if not worded:
        # A damaged row of numbers is data, to be refused later, and not a title.
        start = next((i for i in range(first) if _may_be_data(kinds[i], width)), first)
        start = start if numeric else 0
        return Layout(None, rows[:start], rows[start].number, width, numeric, False)

    # The names are the row that tells most columns apart. Among equals it is the first of those
    # that adjoin, since units follow names and a blank line follows a title.
    def merit(i: int) -> tuple[int, ...]:
        return *_distinctness(rows[i].cells, numeric, width), rows[i].number - i

    named = max(worded, key=merit)
    last = max(i for i in worded if i == named or not count(i, Kind.NUMBER))
    if last + 1 < first and _is_units_row(rows[last + 1].cells, numeric):
        last += 1
    if last + 1 == first and _is_year_row(rows[first : first + COMPARED_ROWS], numeric):
        last = first
    header = _aligned(rows[named].cells, width, rows[last + 1 :])
    for other in (rows[i].cells for i in worded if i != named and len(kinds[i]) == len(header)):
        header = [
            name if name.strip() else spare for name, spare in zip(header, other, strict=True)
        ]
    above = [row for i, row in enumerate(rows[: last + 1]) if i != named]
    return Layout(header, above, rows[last].number + 1, len(header), numeric, header_of_numbers)


def _usual_width(kinds: Sequence[Sequence[Kind]]) -> int:
    """The row length that holds most cells, so that a long preamble is outvoted."""
    cells: Counter[int] = Counter()
    for row in [row for row in kinds if Kind.NUMBER in row] or kinds:
        cells[len(row)] += 1 + row.count(Kind.NUMBER)
    widest, votes = cells.most_common(1)[0]
    # In a tiny table, one overlong row must not set the width.
    lengths = Counter(len(row) for row in kinds)
    usual = lengths.most_common(1)[0][0]
    return usual if lengths[widest] == 1 and 2 * cells[usual] >= votes else widest


def _numeric_columns(kinds: Sequence[Sequence[Kind]], width: int) -> list[int]:
    with_numbers = [row[:width] for row in kinds if Kind.NUMBER in row]
    # A stray number in a table of words makes no column numeric.
    if 4 * len(with_numbers) < sum(row.count(Kind.TEXT) > 1 for row in kinds) - COMPARED_ROWS:
        with_numbers = [row[:width] for row in kinds]
    columns = zip(*with_numbers, strict=True)
    return [index for index, column in enumerate(columns) if column_kind(column) is Kind.NUMBER]


def _is_worded(row: Sequence[Kind], numeric: Sequence[int], width: int) -> bool:
    """Whether `row` has words where the data has numbers."""
    row = [Kind.EMPTY] * (width - len(row)) + list(row)
    over = [row[column] for column in numeric if column or row[0] is not Kind.EMPTY]
    words = over.count(Kind.TEXT)
    return 2 * words > len(over) or (words > 0 and 2 * row.count(Kind.TEXT) > width + 1)


def _is_units_row(cells: Sequence[str], numeric: Sequence[int]) -> bool:
    """Whether a row has no label and only units, with a dash for a column that has none."""
    units = set(filled(cells)) - {"-"}
    unlabelled = 0 in numeric or cells[0].strip() in ("", "-")
    return bool(numeric) and unlabelled and all(kind_of(unit) is Kind.TEXT for unit in units)


def _may_be_data(row: Sequence[Kind], width: int) -> bool:
    if Kind.TEXT not in row:
        return True
    return len(row) >= width and (Kind.NUMBER in row or Kind.GAP in row)


def _distinctness(cells: Sequence[str], numeric: Sequence[int], width: int) -> tuple[int, int]:
    cells = [""] * (width - len(cells)) + list(cells)
    return len(set(filled([cells[column] for column in numeric]))), len(filled(cells))


def _aligned(names: list[str], width: int, body: Sequence[Row]) -> list[str]:
    """The header's cells, one over each column."""
    if names[0].startswith("# "):  # as NumPy writes a header
        names = [names[0][2:], *names[1:]]
    elif names[0] == "#" and len(names) > width:
        names = names[1:]
    if len(names) == width - 1 and any(filled(row.cells[width - 1 :]) for row in body):
        return ["", *names]  # R gives row names no header cell
    while len(names) > width and not names[-1].strip():
        names = names[:-1]
    return names + [""] * (width - len(names))


def _numbers(rows: Sequence[Sequence[str]], columns: Sequence[int]) -> NDArray[np.float64]:
    columns = columns[:COMPARED_COLUMNS]
    return np.array(
        [[rough_number(row[i]) if i < len(row) else np.nan for i in columns] for row in rows]
    )


def _are_years(values: NDArray[np.float64]) -> bool:
    values = values[np.isfinite(values)]
    return len(values) > 1 and bool(np.isin(values, np.arange(1900, 2101)).all())


def _is_year_row(rows: Sequence[Row], numeric: Sequence[int]) -> bool:
    """Whether the first row only dates each column, as in statistical yearbooks."""
    if len(rows) < 3:
        return False
    top, *rest = _numbers([row.cells for row in rows], numeric)
    unlabelled = len(filled(rows[0].cells)) < max(len(filled(row.cells)) for row in rows)
    repetitive = 2 * len(np.unique(top)) <= len(top)
    return (unlabelled or repetitive) and _are_years(top) and not any(map(_are_years, rest))


def _names_columns(top: Sequence[str], below: Sequence[list[str]], numeric: Sequence[int]) -> bool:
    """Whether a first row of numbers is a header: wavelengths, years, or 0, 1, 2."""
    below = below[:COMPARED_ROWS]
    if len(below) < 2:
        return False
    corner_is_empty = not top[0].strip() and all(top[i].strip() for i in numeric if i)
    if corner_is_empty and (
        0 not in numeric or bool(np.all(np.diff(_numbers(below, [0])[:, 0]) == 1))
    ):
        return True
    values = _numbers([top, *below], numeric)
    values = values[:, np.isfinite(values[0])]
    names, rest = values[0], values[1:]
    with np.errstate(all="ignore"):
        steps = np.diff(values, axis=1)
        ordered = np.all(steps > 0, axis=1) | np.all(steps < 0, axis=1)
        if len(names) < 2:
            return False
        if ordered[0] and _are_years(names):
            return not any(map(_are_years, rest))
        even = ordered & (np.ptp(steps, axis=1) <= 0.02 * np.abs(steps[:, 0]))
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        reach = 3 * (high - low)
        far = np.mean((names < low - reach) | (names > high + reach)) > 0.8
        fractions = np.mean(rest % 1 > 0) > 0.5
    if fractions and far and len(set(names)) == len(names) and not np.any(names % 1):
        return True  # numbered samples, in any order
    if not ordered[0]:
        return False
    if fractions and np.array_equal(names, np.arange(len(names))):
        return True
    if len(names) >= (3 if fractions else 6) and even[0] and np.mean(even[1:]) < 0.2:
        return len(names) >= 5 or far or not ordered[1:].any()
    if len(names) >= 10 and not ordered[1:].any():
        return True
    return len(names) >= 3 and len(rest) >= 5 and bool(far)
