"""CSV and its relatives.

Polars decodes the regular chunks of a large file. A chunk with anything irregular in it is read row
by row, as small files are, and only that path leaves rows out or raises errors.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from exactpca.readers.cells import GAPS, exact_integers, side_by_side
from exactpca.readers.grid import SAMPLE_ROWS, GridTable
from exactpca.readers.table import BATCH_BYTES, Batch, Origin, ReadOptions, read_ahead
from exactpca.readers.textfile import SEPARATORS, SPACES, Chunk, TextFile, count_byte

if TYPE_CHECKING:
    import polars as pl

MAX_POLARS_COLUMNS = 2000  # beyond this, its cost per column outweighs its speed per cell


class DelimitedTable(GridTable):
    def __init__(self, origin: Origin, options: ReadOptions) -> None:
        super().__init__(origin.name)
        self._file = TextFile(origin, options.encoding)
        sample = self._file.sample()
        encoding = self._file.encoding.upper().replace("CP125", "Windows-125")
        self.note(f"It is {encoding} text, with {SEPARATORS[self._file.separator]} between cells.")
        self._survey(sample, options)

    def _chunks(self, batch_bytes: int) -> Iterator[Chunk]:
        # Short numbers take more room decoded than written, and long ones less.
        written = sum(len(cell) + 1 for cell in self._sample[-1]) if self._sample else 0
        share = min(max(written / (16 * self.layout.width), 0.5), 1)
        return self._file.chunks(int(batch_bytes * share), self.layout.start)

    def _read(self, labels: bool, batch_bytes: int) -> Iterator[Batch]:
        for chunk in read_ahead(self._chunks(batch_bytes)):
            if self._suits_polars(chunk) and (batch := self._regular_batch(chunk, labels)):
                yield batch
            else:
                yield from self._batches_of(self._file.rows(chunk), labels, batch_bytes, chunk.last)

    def _column_blocks(self, columns: Sequence[int]) -> Iterator[list[list[str]]]:
        for chunk in self._chunks(BATCH_BYTES):
            frame = self._frame(chunk, {}) if self._suits_polars(chunk) else None
            if frame is None:
                yield self._cells_of(self._file.rows(chunk), columns)
            else:
                distinct = (frame[:, i].drop_nulls().unique(maintain_order=True) for i in columns)
                # Gaps have few spellings, so any values are among the first distinct cells.
                yield [series.head(SAMPLE_ROWS).to_list() for series in distinct]

    @cached_property
    def _usual_gap(self) -> str | None:
        cells = (cell for row in self._sample for cell in row)
        gaps = Counter(cell for cell in cells if cell and cell.strip().lower() in GAPS)
        return gaps.most_common(1)[0][0] if gaps else None

    @cached_property
    def _long_integers(self) -> set[int]:
        columns = ([row[i] for row in self._sample] for i in range(self.layout.width))
        return {i for i, cells in enumerate(columns) if exact_integers(cells) is not None}

    def _suits_polars(self, chunk: Chunk) -> bool:
        narrow = self.layout.width < MAX_POLARS_COLUMNS
        return narrow and not chunk.last and not self._file.is_small and chunk.n_lines > 0

    def _frame(self, chunk: Chunk, types: "Mapping[str, pl.DataType]") -> "pl.DataFrame | None":
        """The chunk with `types` and otherwise text, or None unless each line is one whole row."""
        import polars as pl

        data, separator, width = chunk.data, self._file.separator, self.layout.width
        if separator == SPACES:
            if b'"' in data:
                return None
            data = b"\n".join(b"\t".join(line.split()) for line in data.split(b"\n"))
            separator = "\t"
        gap = self._usual_gap if types else None
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                schema={str(i): types.get(str(i), pl.String()) for i in range(width)},
                null_values=None if gap is None else dict.fromkeys(types, gap),
            )
        except (pl.exceptions.PolarsError, OSError):  # it takes a chunk that starts x^ for zlib
            return None
        # Polars pads a short row with nulls.
        if frame.height != chunk.n_lines or (
            frame[:, width - 1].has_nulls()
            and count_byte(data, separator) != frame.height * (width - 1)
        ):
            return None
        return frame

    def _numeric_frame(self, chunk: Chunk, columns: Sequence[int]) -> "pl.DataFrame | None":
        import polars as pl

        types = {str(i): pl.Int64() if i in self._long_integers else pl.Float64() for i in columns}
        comma = self.notation.mark == ","
        if not comma and (frame := self._frame(chunk, types)) is not None:
            return frame
        if (frame := self._frame(chunk, {})) is None:
            return None
        cells = pl.col(list(types)).str.strip_chars()
        cells = pl.when(~cells.str.to_lowercase().is_in(list(GAPS))).then(cells)
        if comma:  # a point must fail the cast: it may group thousands
            cells = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        try:
            return frame.with_columns(cells).cast(types)  # type: ignore[arg-type]
        except pl.exceptions.PolarsError:
            return None

    def _regular_batch(self, chunk: Chunk, labels: bool) -> Batch | None:
        variables, kept = self.selection.variables, self.selection.kept
        numeric = {*variables, *filter(self._is_numeric, kept.values())}
        frame = self._numeric_frame(chunk, sorted(numeric)) if variables else None
        if frame is None:
            return None

        def column(index: int) -> NDArray[Any]:
            series = frame.to_series(index)
            if index not in numeric:
                series = series.fill_null("").str.strip_chars()
            elif series.dtype.is_integer() and series.has_nulls():
                self._note_rounding(index)
            return series.to_numpy()

        if self._long_integers.isdisjoint(variables):
            values = frame[:, list(variables)].to_numpy()
        else:
            columns = [column(index) for index in variables]
            values = side_by_side(columns, self.feature_names or (), frame.height, self.note)
        if self._has_other_rows(chunk, values):
            return None
        if self.notation.mark is None and np.any(np.rint(values) != values, where=values == values):
            self.notation.mark = "."
        label = self.selection.label if labels else None
        return Batch(
            values,
            self._placer(range(chunk.first_line, chunk.first_line + frame.height)),
            None if label is None else column(label),
            {name: column(index) for name, index in kept.items()},
        )

    def _has_other_rows(self, chunk: Chunk, values: NDArray[Any]) -> bool:
        """Whether a row without values is a blank or a heading, and not just full of gaps."""
        suspects = np.flatnonzero(np.isnan(values[:, 0]))
        suspects = suspects[np.isnan(values[suspects]).all(axis=1)]
        if not suspects.size:
            return False
        lines = chunk.data.split(b"\n")
        singles = (Chunk(chunk.first_line + at, lines[at], 1, False) for at in suspects.tolist())
        return not all(list(self._data_rows(self._file.rows(single), False)) for single in singles)
