"""Files, partial_fit and Dask beside their peers. `--capped` fits a 4 GB file in 1 GB."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter
from sklearn import decomposition
from timing import report, seconds

import exactpca

COLUMNS, COMPONENTS = 100, 10
NAMES = [f"c{column}" for column in range(COLUMNS)]
CAP = 2**30
CAPPED = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))
import exactpca
model, _ = exactpca.fit_transform(sys.argv[1], {COMPONENTS}, out=sys.argv[2])
print(model.variances[0])
"""


def table(rows, seed=0):
    """Columns of variance 1, 1/2, 1/3, ... about a mean of 3."""
    values = np.random.default_rng(seed).standard_normal((rows, COLUMNS))
    values *= np.arange(1, COLUMNS + 1) ** -0.5
    values += 3
    return values


def true_variances(values):
    return np.linalg.eigvalsh(np.cov(values.T))[::-1][:COMPONENTS]


def once(call):
    """For a peer that takes so long that warming up would not show."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def ours(call, true):
    np.testing.assert_allclose(call(), true, rtol=1e-9)
    return seconds(call)


def fitted(data):
    return exactpca.fit(data, COMPONENTS).variances


def incremental(kind, batches):
    estimator = kind(COMPONENTS)
    for batch in batches:
        estimator.partial_fit(batch)
    return estimator.explained_variance_


def files(values, true, folder):
    parquet, csv = folder / "data.parquet", folder / "data.csv"
    pl.from_numpy(values, NAMES, orient="row").write_parquet(parquet)
    own = ours(partial(fitted, parquet), true)
    decoding = seconds(partial(pl.read_parquet, parquet))
    report("Parquet to model", own, "Polars, decoding alone", decoding, 1 / 1.5)
    batches = (pl.from_arrow(b).to_numpy() for b in ParquetFile(parquet).iter_batches(20_000))
    theirs = once(partial(incremental, decomposition.IncrementalPCA, batches))
    report("Parquet to model", own, "IncrementalPCA", theirs, 5)

    head = values[: len(values) // 4]
    pl.from_numpy(head, NAMES, orient="row").write_csv(csv)
    own = ours(partial(fitted, csv), true_variances(head))
    decoding = seconds(partial(pl.read_csv, csv))
    report("CSV to model", own, "Polars, decoding alone", decoding, 1 / 1.5)


def partial_fits(values):
    for rows, count in (10, 1000), (500, 400), (10_000, 40):
        batches = [values[at : at + rows] for at in range(0, len(values), rows)][:count]
        true = true_variances(np.concatenate(batches))
        own = ours(partial(incremental, exactpca.IncrementalPCA, batches), true)
        theirs = once(partial(incremental, decomposition.IncrementalPCA, batches))
        report(f"partial_fit, {rows:,} rows a batch", own, "IncrementalPCA", theirs, 10)


def on_dask(values, true):
    import dask.array as da
    from dask_ml.decomposition import PCA

    array = da.from_array(values, (len(values) // 10, COLUMNS), name=False)
    own = ours(partial(fitted, array), true)
    theirs = once(partial(PCA(COMPONENTS, svd_solver="full").fit, array))
    report("Dask array", own, "dask-ml, exact", theirs, 10)


def under_cap(folder, size):
    if shutil.disk_usage(folder).free < 1.3 * size:
        raise SystemExit(f"{folder} needs {1.3 * size / 1e9:.1f} GB free. TMPDIR names another.")
    data, scores, rows = folder / "data.parquet", folder / "scores.parquet", 0
    schema = pa.schema(dict.fromkeys(NAMES, pa.float64()))
    with ParquetWriter(data, schema, use_dictionary=False, compression="none") as writer:
        while 8 * COLUMNS * rows < size:
            writer.write_table(pa.table(list(table(100_000, seed=rows).T), schema=schema))
            rows += 100_000
    start = time.perf_counter()
    largest = float(subprocess.check_output([sys.executable, "-c", CAPPED, data, scores]))
    taken = time.perf_counter() - start
    assert ParquetFile(scores).metadata.num_rows == rows and abs(largest - 1) < 0.05
    print(
        f"A file of {data.stat().st_size / CAP:.2f} GiB was fitted and transformed under a cap of "
        f"1 GiB in {taken:.3g} s. The target is 4 GiB."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--capped", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.capped:
            under_cap(Path(folder), 1 if arguments.quick else 4 * CAP)
            return
        values = table(4_000 if arguments.quick else 1_000_000)
        true = true_variances(values)
        files(values, true, Path(folder))
        partial_fits(values)
        on_dask(values, true)


if __name__ == "__main__":
    main()
