"""Seeded random tables, saved in random ways, are read as they were made or clearly refused."""

import csv
import io
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from exactpca.errors import InputError
from exactpca.readers import textfile

NAMES = ["height", "mass (kg)", "100m", "pH", "Größe", "a, b", 'say "x"', "t_2", "CO2 %", "wl 900"]
LABELS = ["Åsa {}", "S-{}", "Korea, Rep. {}", "O'Neil {}", "#{}b"]
TITLES = [["Table 3. Results"], ["Exported 2024-05-01"], []]
FOOTERS = [["Source: our own survey"], ["* provisional"], ["Note: 3 sites, 2 years"], []]


class Sample:
    """A table of known values, and one of the ways in which people save it."""

    def __init__(self, seed, n_rows=None):
        self.random = choose = random.Random(seed)
        n_rows, width = n_rows or choose.randint(5, 40), choose.randint(2, 7)
        self.separator = choose.choice(",,;;\t|")
        mark = choose.choice(".,") if self.separator in ";\t" else "."
        generator = np.random.default_rng(seed)
        columns = []
        for _ in range(width):
            spread, style = 10 ** choose.randint(0, 4), choose.choice([".0f", ".1f", ".2f", ".4e"])
            numbers = generator.normal(choose.choice([0, 5]), 1, n_rows) * spread
            columns.append([format(number, style) for number in numbers])
        self.values = np.array(columns, float).T
        self.rows = [[cell.replace(".", mark) for cell in row] for row in np.array(columns).T]
        gap = choose.choice(["", "NA", "..", "n/a"])
        for row in choose.sample(range(n_rows), choose.randint(0, n_rows // 5)):
            column = choose.randrange(width)
            self.values[row, column], self.rows[row][column] = np.nan, gap

        self.names = choose.sample(NAMES, width)
        pattern, heading = choose.choice([*LABELS, "{}", None]), choose.choice(["", "name"])
        self.labels = [pattern.format(i + 1) for i in range(n_rows)] if pattern else []
        self.lead = int(bool(pattern))
        for row, label in zip(self.rows, self.labels, strict=False):
            row.insert(0, label)
        header = [heading] * self.lead + self.names
        if choose.random() < 0.3:
            header.append("site")
            for row in self.rows:
                row.append(choose.choice(["north", "south east", "NA", "north"]))
        self.above = [*choose.sample(TITLES, choose.choice([0, 0, 1, 3])), header]
        if choose.random() < 0.2:  # as wide as a header of two columns
            self.above[:0] = [["Survey", "spring"], []]
        self.below = choose.sample(FOOTERS, choose.choice([0, 0, 1, 2]))

    def saved(self):
        choose, text = self.random, io.StringIO(newline="")
        rows = [*self.above, *self.rows, *self.below]
        if choose.random() < 0.5:  # as a spreadsheet does
            rows = [row + [""] * (len(self.above[-1]) - len(row)) for row in rows]
        csv.writer(
            text,
            delimiter=self.separator,
            lineterminator=choose.choice(["\n", "\r\n"]),
            quoting=choose.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        ).writerows(rows)
        return text.getvalue().encode(choose.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))

    def check(self, result):
        assert list(result.names) == self.names
        assert_array_equal(result.values, self.values)
        assert result.labels == self.labels


SEEDS = range(150)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_table_is_read_as_it_was_made(read, write, seed):
    sample = Sample(seed)
    sample.check(read(write(sample.saved())))


@pytest.mark.parametrize("seed", range(12))
def test_so_is_a_table_of_many_chunks(read, write, seed, monkeypatch):
    monkeypatch.setattr(textfile, "SAMPLE_BYTES", 4096)
    monkeypatch.setattr(textfile, "TAIL_BYTES", 512)
    sample = Sample(seed, n_rows=600)
    result = read(write(sample.saved()), batch_bytes=4096)
    assert len(result.batches) > 2
    sample.check(result)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mistyped_cell_is_named(read, write, seed):
    sample = Sample(seed)
    row, column = map(sample.random.randrange, sample.values.shape)
    sample.rows[row][sample.lead + column] = typo = sample.random.choice(["1O", "x", "3..4", "<2"])
    with pytest.raises(InputError) as refusal:
        read(write(sample.saved()))
    line = len(sample.above) + row + 1
    assert f"line {line}, column {sample.names[column]!r}: {typo!r}" in str(refusal.value)


@pytest.mark.parametrize("seed", SEEDS)
def test_damage_is_read_or_refused_by_our_own_rules(read, write, seed):
    sample = Sample(seed)
    content = bytearray(sample.saved())
    for _ in range(sample.random.randint(1, 6)):
        at, length = sample.random.randrange(len(content) + 1), sample.random.choice([0, 1, 9, 999])
        content[at : at + length] = sample.random.choice(
            [b"", b'"', b"\n", b",", b";", b"\0", b"e"]
        )
    try:
        result = read(write(bytes(content)))
    except InputError as refusal:
        assert refusal.__cause__ is None  # a cause is an unforeseen exception, wrapped
        assert "data.csv" in str(refusal)
    else:
        assert result.values.shape == (result.table.n_rows, len(result.names))
