import csv
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from exactpca.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out, newline="")))

    def numbers(self, first=1, last=None):
        return np.array([[float(c or "nan") for c in row[first:last]] for row in self.rows[1:]])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capfd):
    """Run the command in this process, and check its exit status."""

    def command(*arguments, status=0):
        try:
            returned = main([*map(str, arguments)])
        except SystemExit as stop:
            returned = stop.code
        outcome = Outcome(returned, *capfd.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return command


@pytest.fixture
def start():
    """Start the command as a process of its own, after the statements in `before`."""
    started = []

    def start(*arguments, before="", **options):
        script = f"import sys\n{before}\nfrom exactpca.cli import main\nsys.exit(main())"
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        line = [sys.executable, "-c", script, *map(str, arguments)]
        started.append(subprocess.Popen(line, text=True, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def penguins():
    return Path(__file__).resolve().parents[2] / "examples" / "penguins.csv"


@pytest.fixture
def save():
    """Write a CSV file whose last columns are `values`, and whose first are `leading`."""

    def save(name, values, header=None, **leading):
        with open(name, "w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            if header is not False:
                writer.writerow([*leading, *(header or "abcdefghij"[: values.shape[1]])])
            cells = np.where(np.isnan(values), None, values).T.tolist()
            writer.writerows(zip(*leading.values(), *cells, strict=True))
        return name

    return save


@pytest.fixture
def values():
    generator = np.random.default_rng(0)
    return generator.normal(size=(40, 4)) @ generator.normal(size=(4, 4)) + 20
