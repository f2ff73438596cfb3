"""A table of text cells, from a text file or a sheet: which rows are data, and their values."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactpca.errors import InputError
from exactpca.readers.cells import (
    EXACT_INTEGERS,
    Kind,
    Notation,
    exact_integers,
    kind_of,
    rounding_note,
    side_by_side,
    unit_of,
    without_unit,
)
from exactpca.readers.columns import (
    ROW_HEADING,
    Role,
    default_names,
    distinct_names,
    listed,
    role_of,
    select,
    tidy,
    with_stand_ins,
)
from exactpca.readers.layout import Row, filled, find_layout
from exactpca.readers.table import Batch, ReadOptions, Table, cell_place, rows_per_batch

SAMPLE_ROWS = 1000
CELL_BYTES = 64  # a Python string and its pointer
_FOOTNOTE = re.compile(r"\s*([#*†]|```|(notes?|sources?)\s*:)", re.IGNORECASE)
_SUMMARY = re.compile(r"\s*((grand )?totals?|sum|mean|average):?\s*", re.IGNORECASE)


class GridTable(Table):
    row_word = "line"
    # Whether a label without values heads a section. Programs write a row of gaps like that.
    has_headings = False

    def _survey(
        self, sample: Sequence[Row], options: ReadOptions, letters: Sequence[str] | None = None
    ) -> None:
        """Settle the layout and the columns from the leading rows."""
        self.layout = layout = find_layout(sample[:SAMPLE_ROWS], self.name, options)
        self.named = layout.header is not None
        stand_ins = letters or default_names(layout.width)
        header = [tidy(name) for name in layout.header or stand_ins]
        indexed = any(filled(row.cells[:1]) for row in sample if row.number >= layout.start)
        names = with_stand_ins(header, [ROW_HEADING, *stand_ins[1:]] if indexed else stand_ins)
        self.all_columns = distinct_names(names, self)
        for row in layout.above:
            self._leave_out(row, "it is above the data")
        if not self.named:
            self.note(f"There is no header, so the columns are called {stand_ins[0]} and so on.")
        elif layout.header_of_numbers:
            self.note("The first row's numbers are read as the names of the columns.")

        # Separators after the last column are optional.
        self._least_width = layout.width
        while self._least_width > 1 and not (self.named and header[self._least_width - 1]):
            if any(filled(row.cells[self._least_width - 1 :]) for row in sample[:SAMPLE_ROWS]):
                break
            self._least_width -= 1

        below = (row for row in sample if row.number >= layout.start)
        body = [
            row.cells
            for row in islice(self._data_rows(below, final=len(sample) <= SAMPLE_ROWS), SAMPLE_ROWS)
        ]
        if not body:
            raise InputError(f"{self.name} has no rows of data. Check that it was saved in full.")
        self._sample = body[:50] if layout.width < 2000 else []
        columns: list[Sequence[str]] = list(zip(*body, strict=True))
        numeric = set(layout.numeric)
        self.roles = [
            role_of(name, columns[i], i == 0, Kind.NUMBER if i in numeric else None)
            for i, name in enumerate(header)
        ]
        # In the first column, "6 h" is more likely the name of a row.
        worded = [i for i, role in enumerate(self.roles) if i and role in (Role.TEXT, Role.NAMES)]
        self._units = {i: unit for i in worded if (unit := unit_of(columns[i]))}
        for index, unit in self._units.items():
            self.roles[index] = Role.NUMBER
            columns[index] = [without_unit(cell, unit) for cell in columns[index]]
        undecided = [i for i, role in enumerate(self.roles) if role is Role.EMPTY and header[i]]
        for index, cells in self._later_values(undecided).items():
            self.roles[index] = role_of(header[index], cells, False)

        aliases = {letter: index for index, letter in enumerate(letters or ())}
        self.selection = select(self, self.roles, options, aliases)
        if blank := [self.all_columns[i] for i in self.selection.variables if not header[i]]:
            self.note(f"Columns without a name are called by their place: {listed(blank)}.")
        for index in filter(self._units.__contains__, self.selection.variables):
            name, unit = self.all_columns[index], self._units[index]
            self.note(f"Column {name!r} is read as numbers, without its unit {unit!r}.")
        self.notation = Notation(options.decimal, self.note)
        self.notation.learn(cell for i in self.selection.variables for cell in columns[i])

    def _later_values(self, columns: Sequence[int]) -> Mapping[int, Sequence[str]]:
        """The first values of columns that are empty in the sample."""
        found: dict[int, Sequence[str]] = {}
        for block in self._column_blocks(columns) if columns else ():
            for index, cells in zip(columns, block, strict=True):
                values = [cell for cell in cells if kind_of(cell) in (Kind.NUMBER, Kind.TEXT)]
                if values:
                    found.setdefault(index, values[:SAMPLE_ROWS])
            if len(found) == len(columns):
                break
        return found

    @abstractmethod
    def _column_blocks(self, columns: Sequence[int]) -> Iterator[list[list[str]]]:
        """The cells of `columns`, for one stretch of rows after another."""

    def _cells_of(self, rows: Iterable[Row], columns: Sequence[int]) -> list[list[str]]:
        picked = [[row.cells[index] for index in columns] for row in self._data_rows(rows, False)]
        return [[cells[position] for cells in picked] for position in range(len(columns))]

    def _data_rows(self, rows: Iterable[Row], final: bool = True) -> Iterator[Row]:
        """The rows that are observations, each of the table's width. `final` rows end the file."""
        width, numeric = self.layout.width, self.layout.numeric
        probe = numeric[-1] if numeric else 0
        header_probe = self.layout.header[probe] if self.layout.header else None
        after_blank = False
        closing: list[Row] = []  # totals and remarks, but data after all if more data follows
        for row in rows:
            cells = row.cells
            ordinary = len(cells) == width and cells[probe][-1:].isdigit()
            if not ordinary or cells[probe] == header_probe or cells[0][:1] == "#":
                if not filled(cells):
                    if not after_blank and len(cells) == width:
                        self.note("Rows without any content are left out.")
                    after_blank = True
                    continue
                if reason := self._why_not_data(cells, after_blank):
                    self._leave_out(row, reason)
                    continue
                row = self._fitted(row)
            after_blank = False
            lone_label = not ordinary and len(filled(cells)) == 1 and kind_of(cells[0]) is Kind.TEXT
            if final and numeric and (lone_label or _SUMMARY.fullmatch(cells[0])):
                closing.append(row)
                continue
            yield from closing
            closing.clear()
            yield row
        for row in closing:
            self._leave_out(row, "it is a total or a remark below the data")

    def _why_not_data(self, cells: list[str], after_blank: bool) -> str | None:
        layout = self.layout
        if not layout.header_of_numbers and filled(cells) == filled(layout.header or []):
            return "it repeats the header"
        kinds = [kind_of(cell) for cell in filled(cells)]
        short = len(cells) < self._least_width
        if kinds[0] is not Kind.TEXT:
            return None
        if len(kinds) == 1 and layout.width > 1 and (short or layout.numeric):
            lone = next(index for index, cell in enumerate(cells) if cell.strip())
            # A lone word under a numeric column may be a mistyped number.
            if lone in layout.numeric:
                is_heading = lone == 0 and not cells[0].strip()[0].isdigit()
            else:
                is_heading = short or after_blank or self.has_headings
            if is_heading:
                return "it is a heading or a note"
        over_numbers = [kind_of(cells[index]) for index in layout.numeric if index < len(cells)]
        valueless = Kind.NUMBER not in over_numbers and Kind.GAP not in over_numbers
        if _FOOTNOTE.match(cells[0]) and (short or valueless):
            return "it is a note"
        if after_blank and short and 2 * kinds.count(Kind.NUMBER) <= len(layout.numeric):
            return "it is a note"
        return None

    def _fitted(self, row: Row) -> Row:
        width, cells = self.layout.width, row.cells
        if len(cells) < self._least_width:
            raise InputError(
                f"{self._place(row.number, len(cells))}: the row ends before this column, with "
                f"{len(cells)} of {self._least_width} cells. The file may be truncated; complete "
                "or remove the row."
            )
        if filled(cells[width:]):
            raise InputError(
                f"{self._place(row.number, width - 1)}: the row goes on after this last column, "
                f"with {len(cells)} cells instead of {width}. Remove the extra cell, or put quotes "
                "around a cell that contains the separator."
            )
        return Row(row.number, cells[:width] + [""] * (width - len(cells)))

    def _leave_out(self, row: Row, reason: str) -> None:
        content = " ".join(filled(row.cells)[:20])
        content = content if len(content) <= 50 else f"{content[:47]}..."
        self.note(f"{self.row_word.title()} {row.number} ({content!r}) is left out: {reason}.")

    def _note_rounding(self, column: int) -> None:
        self.note(rounding_note(self.all_columns[column]))

    def _place(self, number: int, column: int) -> str:
        return cell_place(self.name, f"{self.row_word} {number}", self.all_columns[column])

    def _placer(self, numbers: Sequence[int]) -> Callable[[int, int], str]:
        return lambda row, column: self._place(numbers[row], self.selection.variables[column])

    def _is_numeric(self, column: int) -> bool:
        return self.roles[column] in (Role.NUMBER, Role.COUNT)

    def _batches_of(
        self, rows: Iterable[Row], labels: bool, batch_bytes: int, final: bool = True
    ) -> Iterator[Batch]:
        data = self._data_rows(rows, final)
        size = rows_per_batch(batch_bytes, CELL_BYTES * self.layout.width)
        while block := list(islice(data, size)):
            label = self.selection.label if labels else None
            yield Batch(
                self._values(block, self.selection.variables),
                self._placer([row.number for row in block]),
                None if label is None else _texts(block, label),
                {
                    name: self._values(block, [i])[:, 0]
                    if self._is_numeric(i)
                    else _texts(block, i)
                    for name, i in self.selection.kept.items()
                },
            )

    def _values(self, rows: Sequence[Row], columns: Sequence[int]) -> NDArray[Any]:
        width = len(columns)
        cells = [row.cells[index] for row in rows for index in columns]
        for at, index in enumerate(columns if self._units else ()):
            if unit := self._units.get(index):
                cells[at::width] = [without_unit(cell, unit) for cell in cells[at::width]]
        values = self.notation.parse(
            cells, lambda at: self._place(rows[at // width].number, columns[at % width])
        ).reshape(len(rows), width)
        large = np.flatnonzero((np.abs(values) >= EXACT_INTEGERS).any(axis=0))
        if not large.size:
            return values
        exact: list[NDArray[Any]] = list(values.T)
        names = [self.all_columns[index] for index in columns]
        for at in large.tolist():
            if (integers := exact_integers(cells[at::width])) is not None:
                exact[at] = integers
            elif any(exact_integers([cell]) is not None for cell in cells[at::width]):
                self._note_rounding(columns[at])
        return side_by_side(exact, names, len(rows), self.note)


def _texts(rows: Sequence[Row], column: int) -> NDArray[Any]:
    return np.array([row.cells[column].strip() for row in rows], dtype=object)
