import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import feather, parquet
from scipy import io, sparse

from exactpca.errors import InputError
from exactpca.readers import workbook

X = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
COLUMNS = {"a": X[:, 0].copy(), "b": X[:, 1].copy(), "c": X[:, 2].copy()}


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write(table)


@pytest.mark.parametrize("save", [parquet.write_table, feather.write_feather, write_stream])
def test_columnar(read, tmp_path, save):
    path = tmp_path / "data"
    save(pa.table({"id": range(30), "group": ["x", "y"] * 15, **COLUMNS}), path)
    result = read(path, 400, keep=["group"])
    assert result.values.dtype == np.float32
    assert_array_equal(result.values, X)
    assert (result.labels[7], result.kept["group"][7]) == ("7", "y")
    last = result.batches[-1]
    assert last.first_row > 0
    assert last.place(0, 2).endswith(f"row {last.first_row + 1}, column 'c'")
    path.write_bytes(path.read_bytes()[:-90])
    with pytest.raises(InputError, match=r"Cannot read .*data"):
        read(path)


def test_parquet_index_gaps_and_mistyped_cell(read, tmp_path):
    path = tmp_path / "data.parquet"
    frame = pd.DataFrame({"n": pd.array([4, None, 2]), "x": ["1.5", "2", "3"]}, index=[9, 4, 7])
    frame.to_parquet(path)
    result = read(path)
    assert_array_equal(result.values, [[4, 1.5], [np.nan, 2], [2, 3]])
    assert result.labels == ["9", "4", "7"]
    frame.assign(x=["1.5", "2", "3x"]).to_parquet(path)
    with pytest.raises(InputError, match="row 3, column 'x'"):
        read(path)


def test_parquet_does_not_load_pandas(tmp_path):
    parquet.write_table(pa.table({"n": [3, 1] * 15, **COLUMNS}), tmp_path / "x.parquet")
    code = (
        "import sys; from exactpca.readers import open_table;"
        "list(open_table(sys.argv[1]).batches()); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.call([sys.executable, "-c", code, tmp_path / "x.parquet"]) == 0


def test_parquet_long_integers(read, tmp_path):
    path, clocks = tmp_path / "data.parquet", [2**60 + 1, 2**60 + 4]
    parquet.write_table(pa.table({"t": clocks, "x": [1.0, 7.0]}), path)
    assert read(path).values[:, 0].tolist() == clocks
    parquet.write_table(pa.table({"t": clocks, "x": [1.5, 7.0]}), path)
    assert "'t' has integers above 2**53" in read(path).notes


def test_several_files_match_by_name(read, tmp_path):
    table = pa.table(COLUMNS)
    parquet.write_table(table[:10], tmp_path / "p2.parquet")
    parquet.write_table(table[10:].select(["c", "a", "b"]), tmp_path / "p10.parquet")
    result = read(tmp_path / "*.parquet")
    assert_array_equal(result.values, X)
    assert result.batches[1].first_row == 10
    assert result.batches[1].place(0, 0).endswith("p10.parquet, row 1, column 'a'")
    parquet.write_table(table.select(["a", "c"]), tmp_path / "p11.parquet")
    with pytest.raises(InputError, match=r"p11\.parquet has no column 'b'"):
        read(tmp_path / "*.parquet")


def test_column_that_is_empty_in_the_first_file(read, write):
    paths = [write("x,y,z\n1,,3\n4,,2\n", "1.csv"), write("x,y,z\n5,6,7\n", "2.csv")]
    assert_array_equal(read(paths).values, [[1, np.nan, 3], [4, np.nan, 2], [5, 6, 7]])


def test_existing_path_is_not_a_pattern(read, write):
    write("x,y\n9,9\n", "a1.csv")
    assert read(write("x,y\n1,2\n", "a[1].csv")).values.tolist() == [[1, 2]]
    with pytest.raises(InputError, match="no file"):
        read("absent/*.csv")


def test_npy(read, tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, X)
    result = read(path, 100)
    assert isinstance(result.table.array, np.memmap)
    assert result.names is None
    assert_array_equal(result.values, X)
    assert_array_equal(read(path, transpose=True).table.array, X.T)
    assert_array_equal(read([path, path]).values, np.vstack([X, X]))
    chosen = read(path, keep=["V1"])
    assert (chosen.table.array, chosen.names) == (None, ("V2", "V3"))
    assert_array_equal(chosen.kept["V1"], X[:, 0])
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match=r"x\.npy"):
        read(path)


@pytest.mark.parametrize("array", [X[0], X.astype(complex), X.astype(object)])
def test_npy_that_is_no_real_matrix(read, tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=r"x\.npy"):
        read(tmp_path / "x.npy")


def test_hdf5(read, tmp_path):
    h5py = pytest.importorskip("h5py")
    path = tmp_path / "x.h5"
    with h5py.File(path, "w") as file:
        file["run/x"], file["time"] = X, np.arange(30)
    assert_array_equal(read(path, 100).values, X)
    with h5py.File(tmp_path / "y.h5", "w") as file:
        file["x"], file["packed"] = X, np.array([[2, -99], [4, 6]], np.int16)
        file["packed"].attrs.update(_FillValue=-99, scale_factor=0.5)
    with pytest.raises(InputError, match="'packed', 'x'"):
        read(tmp_path / "y.h5")
    assert_array_equal(read(tmp_path / "y.h5", dataset="packed").values, [[1, np.nan], [2, 3]])


def test_zarr(read, tmp_path):
    zarr = pytest.importorskip("zarr")
    zarr.save_array(tmp_path / "array.zarr", X)
    zarr.save_group(tmp_path / "group.zarr", x=X, time=np.arange(30))
    assert_array_equal(read(tmp_path / "array.zarr").values, X)
    assert_array_equal(read(tmp_path / "group.zarr").values, X)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_layer(read, tmp_path, storage):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(X, layers={"twice": storage(2 * X)})
    data.var_names, data.obs["weight"] = list("abc"), np.arange(30)
    data.write_h5ad(tmp_path / "x.h5ad")
    result = read(tmp_path / "x.h5ad", 100, dataset="twice", keep=["weight"], exclude=["b"])
    assert_array_equal(result.values, 2 * X[:, [0, 2]])
    assert_array_equal(result.kept["weight"], np.arange(30))


def test_matrix_market_and_10x(read, write, tmp_path):
    counts = np.array([[0, 1, 2], [3, 0, 0]])
    io.mmwrite(tmp_path / "matrix.mtx", sparse.coo_array(counts))
    assert_array_equal(read(tmp_path / "matrix.mtx").table.array.toarray(), counts)
    write("g1\tA\ng2\tB\n", "genes.tsv")
    write("c1\nc2\nc3\n", "barcodes.tsv")
    result = read(tmp_path)
    assert_array_equal(result.values, counts.T)
    assert (result.names, result.labels) == (("g1", "g2"), ["c1", "c2", "c3"])
    write("c1\nc2\n", "barcodes.tsv")
    with pytest.raises(InputError, match="2 barcodes"):
        read(tmp_path)


def write_xlsx(path, cells):
    """A minimal workbook from {"A1": value}."""
    rows = "".join(
        f'<row><c r="{at}" t="inlineStr"><is><t>{value}</t></is></c></row>'
        if isinstance(value, str)
        else f'<row><c r="{at}"><v>{value}</v></c></row>'
        for at, value in cells.items()
    )
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def link(kind, target):
        attributes = f'Id="r1" Type="{kinds}/{kind}" Target="{target}"'
        return f"<Relationships><Relationship {attributes}/></Relationships>"

    sheets = '<sheets><sheet name="Data" sheetId="1" r:id="r1"/></sheets>'
    parts = {
        "_rels/.rels": link("officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{kinds}">{sheets}</workbook>',
        "xl/_rels/workbook.xml.rels": link("worksheet", "worksheets/sheet1.xml"),
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


SHEET = {"B2": "x", "C2": "y", "B3": 1.234, "C3": "2,5", "B4": 0.1 + 0.2, "C4": 7}


def test_workbook(read, tmp_path):
    result = read(write_xlsx(tmp_path / "x.xlsx", SHEET))
    assert result.values.tolist() == [[1.234, 2.5], [0.1 + 0.2, 7]]
    assert result.batches[0].place(1, 0).endswith("sheet 'Data', row 4, column 'x'")
    with pytest.raises(InputError, match="no sheet 'Date'"):
        read(tmp_path / "x.xlsx", sheet="Date")


def test_workbook_limits(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="over the limit"):
        read(write_xlsx(tmp_path / "x.xlsx", {**SHEET, "Z1000000": 1}))
    monkeypatch.setattr(workbook, "MAX_INFLATED_BYTES", 100)
    with pytest.raises(InputError, match="inflates"):
        read(write_xlsx(tmp_path / "x.xlsx", SHEET))


def test_the_first_version_of_feather_is_not_called_damaged(read, write):
    with pytest.raises(InputError, match="version 1 of Feather"):
        read(write(b"FEA1" + bytes(64) + b"FEA1", "old.feather"))
