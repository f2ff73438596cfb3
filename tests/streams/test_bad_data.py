"""Errors name the file, the row and the column."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import exactpca
from exactpca import InputError

SMALL = "64kB"
PLACES = {
    "parquet": r"data0\.parquet, row 300, column 'c4'",
    "parquet glob": r"data0-10\.parquet, row 27, column 'c4'",
    "arrow": r"data0\.arrow, row 300, column 'c4'",
    "csv": r"data0\.csv, line 301, column 'c4'",
    "npy": r"data0\.npy, row 300, column 'V5'",
    "hdf5": r"data0\.h5, row 300, column 'V5'",
    "zarr": r"data0\.zarr, row 300, column 'V5'",
    "sparse h5ad": r"data0\.h5ad, row 300, column 'c4'",
    "lazy frame": r"row 299 \(counting from 0\), column 'c4'",
    "duckdb": r"row 299 \(counting from 0\), column 'c4'",
    "generator": r"row 299, column 4 \(counting from 0\)",
    "sparse list": r"row 299, column 4 \(counting from 0\)",
    "dask": r"row 299, column 4 \(counting from 0\)",
    "dask of unknown sizes": r"row 19 of chunk 4, column 4 \(counting from 0\)",
}


@pytest.mark.parametrize("kind", PLACES)
def test_a_bad_cell_in_the_last_batch(store, rows, kind):
    """The file is rewritten after each error, which must not have left it open."""
    model = exactpca.fit(rows, 2)
    rows[-1, 4] = np.nan
    with pytest.raises(InputError, match=f"missing value.*{PLACES[kind]}"):
        exactpca.fit(store(kind, rows), memory=SMALL)
    rows[5, 0], rows[-1, 4] = np.nan, np.inf
    with pytest.raises(InputError, match=f"infinity.*{PLACES[kind]}"):
        exactpca.fit(store(kind, rows), memory=SMALL, missing="drop")
    rows[5, 0] = 0
    with pytest.raises(InputError, match=f"infinity.*{PLACES[kind]}"):
        np.asarray(model.transform(store(kind, rows)))


def test_text_in_the_last_cell(store, rows):
    path = store("csv", rows)
    path.write_text(path.read_text() + "1,2,3,4,5,six\n")
    with pytest.raises(InputError, match=r"data0\.csv, line 302, column 'c5'"):
        exactpca.fit(path, memory=SMALL)


def test_a_bad_weight(store, rows):
    rows[-1, 5] = -1
    with pytest.raises(InputError, match=r"data0\.parquet, row 300, column 'c5' is -1"):
        exactpca.fit(store("parquet", rows), weights="c5", memory=SMALL)


@pytest.mark.parametrize("kind", ["parquet", "arrow", "npy", "hdf5", "sparse h5ad", "csv"])
def test_a_truncated_file(store, rows, kind):
    path = store(kind, rows)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match=path.name + (", line 301" if kind == "csv" else "")):
        exactpca.fit(path, memory=SMALL)


def test_a_truncated_zarr_chunk(store, rows):
    path = store("zarr", rows)
    chunk = path / "c" / "2" / "0"
    chunk.write_bytes(chunk.read_bytes()[:-60])
    with pytest.raises(InputError, match=path.name):
        exactpca.fit(path, memory=SMALL)


def test_a_stream_that_breaks_gives_no_model(rows):
    def batches():
        yield rows
        raise ConnectionError("lost")

    with pytest.raises(ConnectionError, match="lost"):
        exactpca.fit(batches())


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_files_whose_columns_differ(tmp_path, rows, suffix):
    for name, columns in ("one", "abcdef"), ("two", "abcdeg"):
        frame = pl.from_numpy(rows, list(columns))
        getattr(frame, f"write_{suffix}")(tmp_path / f"{name}.{suffix}")
    with pytest.raises(InputError, match=rf"two\.{suffix} has no column 'f', which .*one\."):
        exactpca.fit(tmp_path / f"*.{suffix}")


def test_arrays_whose_widths_differ(tmp_path, rows):
    np.save(tmp_path / "one.npy", rows)
    np.save(tmp_path / "two.npy", rows[:, :5])
    with pytest.raises(InputError, match=r"two\.npy has no column 'V6'"):
        exactpca.fit(tmp_path / "*.npy")
    with pytest.raises(
        InputError, match=r"Batch 1 .* has 5 columns, but the rows before it have 6"
    ):
        exactpca.fit(iter([rows, rows[:, :5]]))


def test_batches_are_matched_by_name(rows):
    frame = pd.DataFrame(rows, columns=list("abcdef"))
    model = exactpca.fit(iter([frame[:100], frame[100:][list("fedcba")]]))
    np.testing.assert_allclose(model.components, exactpca.fit(rows).components, atol=1e-9)
    with pytest.raises(InputError, match=r"Batch 1 .* lacks the column 'a'"):
        exactpca.fit(iter([frame, frame.rename(columns={"a": "z"})]))


def test_no_rows(store, rows):
    empty = pa.table({"a": np.empty(0)})
    for data in store("parquet", rows[:0]), iter([]), iter([rows[:0]]), empty.to_reader():
        with pytest.raises(InputError, match=r"no rows|no batches|0 samples"):
            exactpca.fit(data)
    with pytest.raises(InputError, match="0 samples"):
        exactpca.fit(iter([rows * np.nan]), missing="drop")
