"""The report of 100,000 rows, and plots of a million. `--quick` only checks that this runs."""

import subprocess
import sys
import tempfile
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from timing import report, seconds

import exactpca
from exactpca import plot

SHRINK = 100 if "--quick" in sys.argv else 1
BUDGET = 1e-9 if SHRINK > 1 else 1.5


def clusters(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    codes = random.integers(5, size=rows)
    data = 2 * random.normal(size=(5, columns))[codes] + random.normal(size=(rows, columns))
    return data, np.array(list("ABCDE"))[codes]


def whole_report() -> None:
    """From the start of the command to the written page."""
    data, groups = clusters(rows := 100_000 // SHRINK, 20)
    names = pl.Series("name", [f"sample-{j:06}" for j in range(rows)])
    with tempfile.TemporaryDirectory() as folder:
        source, page = Path(folder, "rows.csv"), Path(folder, "rows.html")
        pl.DataFrame(data).with_columns(group=groups).insert_column(0, names).write_csv(source)
        command = [sys.executable, "-m", "exactpca", "fit", source, "--color", "group"]
        run = partial(subprocess.run, [*command, "--report", page], check=True, capture_output=True)
        report(f"report, {rows:,} x 20 CSV", seconds(run, BUDGET), "the limit", 10, 1)
        size = page.stat().st_size / 1e6
    verdict = " (short)" * (size > 10)
    print(f"| its size | {size:.3g} MB | the limit | 10 MB | {10 / size:.2f}{verdict} | 1 |")


def saved(draw) -> None:
    figure = Figure((7.2, 5.2), layout="constrained")
    draw(ax=figure.add_subplot())
    figure.savefig(BytesIO(), format="png")


def plots() -> None:
    """From the rows to a PNG."""
    data, groups = clusters(rows := 1_000_000 // SHRINK, 10)
    model = exactpca.fit(data, 4)

    for name, draw in {
        "score plot": partial(plot.scores, model, data, groups=groups),
        "biplot": partial(plot.biplot, model, data, groups=groups),
        "T²/Q chart": partial(plot.monitor, model, data),
    }.items():
        ours = seconds(partial(saved, draw), BUDGET)
        report(f"{name}, {rows:,} rows", ours, "the limit", 5, 1)


if __name__ == "__main__":
    whole_report()
    plots()
