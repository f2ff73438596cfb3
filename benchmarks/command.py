"""The command from start to result, beside a pandas + scikit-learn script.

Run `python benchmarks/command.py`. It needs 1 GB of temporary disk and 4 GB of memory.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import report, seconds

PENGUINS = Path(__file__).resolve().parents[1] / "examples" / "penguins.csv"
PEER = "pandas + scikit-learn"
SCRIPT = """
import sys
import pandas as pd
from sklearn.decomposition import PCA
table = pd.read_csv(sys.argv[1]).select_dtypes("number").dropna()
print(PCA(4).fit(table).explained_variance_.tolist())
"""
COMMAND = [sys.executable, "-m", "exactpca"]
COLUMNS = 50


def run(line, environment):
    """A whole process: its output, its seconds and its peak memory in MB."""
    start = time.perf_counter()
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {line}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return output, time.perf_counter() - start, peak


def lines_for(path):
    return [*COMMAND, "fit", path, "-k", "4", "--json"], [sys.executable, "-c", SCRIPT, path]


def write_csv(path, size):
    """One block of correlated rows, repeated up to `size` bytes."""
    generator, block = np.random.default_rng(0), io.BytesIO()
    values = generator.normal(size=(4000, COLUMNS)) @ generator.normal(size=(COLUMNS, COLUMNS))
    np.savetxt(block, values, "%.6f", ",")
    with path.open("wb") as file:
        file.write(",".join(f"sensor{j}" for j in range(COLUMNS)).encode() + b"\n")
        while file.tell() < size:
            file.write(block.getvalue())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    size, budget = (4e6, 0.01) if parser.parse_args().quick else (1e9, 3)
    with tempfile.TemporaryDirectory() as folder:
        # Installed packages have their bytecode, so both sides get a cache for it.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}

        def warm(line):
            return seconds(lambda: run(line, environment), budget)

        print("| Job | exactpca | Peer | Its figure | Ratio | Target |\n|---|---|---|---|---|---|")
        report("--help", warm([*COMMAND, "--help"]), "the limit", 0.3, 1)
        ours, theirs = map(warm, lines_for(PENGUINS))
        report("penguins.csv", ours, PEER, theirs, 2)

        path = Path(folder, "long.csv")
        write_csv(path, size / 10)
        run(lines_for(path)[0], environment)  # loads and compiles what only long files need
        write_csv(path, size)
        (result, ours, our_peak), (variances, theirs, their_peak) = (
            run(line, environment) for line in lines_for(path)
        )
        np.testing.assert_allclose(json.loads(result)["variances"], json.loads(variances), 1e-7)
        job, ratio = f"{size / 1e6:,.0f} MB CSV", their_peak / our_peak
        report(job, ours, PEER, theirs, 1)
        print(
            f"| {job}, peak memory | {our_peak:.0f} MB | {PEER} | {their_peak:.0f} MB | "
            f"{ratio:.2f}{' (short)' * (ratio < 3)} | 3 |"
        )


if __name__ == "__main__":
    main()
