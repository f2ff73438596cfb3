"""Files longer than the sample, which Polars reads where they are regular."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from exactpca.errors import InputError
from exactpca.readers import textfile
from exactpca.readers.delimited import DelimitedTable

N = 9000
BATCH = 1 << 16
VALUES = np.random.default_rng(0).integers(2, 10**6, (N, 3)).astype(float)
LATE = 6000


@pytest.fixture(autouse=True)
def short_sample(monkeypatch):
    monkeypatch.setattr(textfile, "SAMPLE_BYTES", 1 << 15)


@pytest.fixture
def lines():
    return ["name,a,b,c"] + [f"r{i},{a:.0f},{b:.0f},{c:.0f}" for i, (a, b, c) in enumerate(VALUES)]


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(",", "  "),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_late_decimals_and_gaps(read, write, lines, respell):
    lines[LATE + 1] = f"r{LATE},0.25,NA,7"
    expected = VALUES.copy()
    expected[LATE] = 0.25, np.nan, 7
    result = read(write(respell("\n".join(lines) + "\n")), BATCH)
    assert_array_equal(result.values, expected)
    assert result.labels == [f"r{i}" for i in range(N)]
    assert len(result.batches) > 4
    for batch in result.batches:
        assert batch.place(0, 1).endswith(f"line {batch.first_row + 2}, column 'b'")


@pytest.mark.parametrize("ordinary", ["r,NA,NA,NA", "r,1,2,", '"r, s",1,2,3', "r, 1 ,n/a,3"])
def test_only_the_tail_is_read_row_by_row(read, write, lines, monkeypatch, ordinary):
    lines[5] = lines[LATE] = ordinary
    calls, row_by_row = [], DelimitedTable._batches_of
    monkeypatch.setattr(
        DelimitedTable, "_batches_of", lambda *args: calls.append(args) or row_by_row(*args)
    )
    values = read(write("\n".join(lines)), BATCH).values
    assert (len(values), len(calls)) == (N, 1)
    assert_array_equal(values[4], values[LATE - 1])


@pytest.mark.parametrize("line", [LATE, N + 1])
@pytest.mark.parametrize(
    ("row", "column"), [("r,1,2x,3", "b"), ("r,1,2", "c"), ("r,1,2,3,4", "c"), ("r,1", "b")]
)
def test_late_faults_are_placed(read, write, lines, line, row, column):
    lines[line - 1] = row
    with pytest.raises(InputError, match=f"line {line}, column '{column}'"):
        read(write("\n".join(lines)), BATCH)


def test_late_point_beside_decimal_commas(read, write, lines):
    lines = [line.replace(",", ";") for line in lines]
    lines[1], lines[LATE] = "r;1,5;2;3", "r;1.234;2;3"
    with pytest.raises(InputError, match=f"line {LATE + 1}, column 'a': '1.234' is ambiguous"):
        read(write("\n".join(lines)), BATCH)


def test_column_that_is_empty_in_the_sample(read, write, lines):
    lines = [line + "," for line in lines]
    lines[0] += "late"
    lines[LATE + 1] += "4.5"
    result = read(write("\n".join(lines)), BATCH)
    assert result.names == ("a", "b", "c", "late")
    assert result.values[LATE, 3] == 4.5
    assert np.isnan(result.values[:, 3]).sum() == N - 1


def test_blank_rows_and_footnotes(read, write, lines):
    lines[LATE:LATE] = [",,,"]
    lines[3000:3000] = [""]
    result = read(write("\n".join([*lines, "Total,1,2,3", "", "Source: us"])), BATCH)
    assert_array_equal(result.values, VALUES)


def test_line_breaks_in_quotes(read, write, lines):
    lines[1:] = ['"one\ntwo\nthree",' + line.partition(",")[2] for line in lines[1:]]
    result = read(write("\n".join(lines)), BATCH)
    assert_array_equal(result.values, VALUES)
    last = result.batches[-1]
    assert f"line {3 * last.first_row + 2}," in last.place(0, 0)


def test_long_integers(read, write):
    clocks = 1_700_000_000_000_000_001 + 7 * np.arange(N)
    result = read(write("t,x\n" + "".join(f"{t},{t % 5}\n" for t in clocks)), BATCH)
    assert result.values[:, 0].tolist() == clocks.tolist()


def test_labels_that_start_as_a_zlib_stream_does(read, write, lines):
    result = read(write("\n".join(lines).replace("\nr", "\nx^") + "\n"), BATCH)
    assert_array_equal(result.values, VALUES)
    assert result.labels == [f"x^{i}" for i in range(N)]
