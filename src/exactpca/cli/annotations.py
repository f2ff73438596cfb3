"""Groups and weights: columns that describe the rows, in the file or in a second one."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from exactpca.arrays import Array, Floats
from exactpca.cli.messages import some
from exactpca.cli.rows import Rows, as_text, labels_of
from exactpca.errors import InputError
from exactpca.readers import Batch, ReadOptions, open_table
from exactpca.readers.columns import no_such, tidy
from exactpca.text import counted

_MOST_KEY_COLUMNS = 50


class Annotations:
    """The columns that --color and --weights name. --metadata is searched before the data."""

    def __init__(self, options: Namespace) -> None:
        self._path = options.metadata
        asked = [name for name in dict.fromkeys((options.color, options.weights)) if name]
        self._outside: list[str] = []
        self._joined: dict[str, Array] = {}
        if self._path:
            if Path(self._path).is_fifo():
                raise InputError("--metadata is read more than once. Give a file, not a pipe.")
            self._metadata = table = open_table(self._path, ReadOptions(columns=()))
            self._outside = [name for name in asked if tidy(name) in table.all_columns]
            if not self._outside:
                raise no_such("column", asked[0], table.name, table.all_columns)
        self.in_file = [name for name in asked if name not in self._outside]

    def join(self, rows: Rows) -> list[str]:
        """Match the second table's rows to the data's, and say how."""
        if not self._outside:
            return []
        parts = [(b.values.shape[0], b.labels) for b in rows.raw_batches()]
        labels = [str(label) for _, part in parts if part is not None for label in part]
        name, taken = self._metadata.name, some([*map(repr, self._outside)])
        if not labels:
            keys, self._joined = self._read(None)
            if len(keys) != (count := sum(count for count, _ in parts)):
                raise InputError(
                    f"{name} has {counted(len(keys), 'row')} and the data {count:,}, with no "
                    "labels to match them by. Name the data's column of labels with --labels."
                )
            return [f"Took {taken} from {name}, row by row, since the data has no labels."]
        key = self._key_column(labels, rows.file.label_column)
        keys, columns = self._read(key)
        wanted, position = set(labels), dict[str, int]()
        for at, label in enumerate(keys):
            first = position.setdefault(label, at)
            if first != at and label in wanted:
                for column in columns.values():
                    if len(set(as_text(column[[first, at]]))) > 1:
                        raise InputError(
                            f"{name} has two different rows for {label!r}. Remove one."
                        )
        order = [position.get(label, -1) for label in labels]
        self._joined = {
            name: np.append(column, np.nan if column.dtype.kind in "fiu" else "")[order]
            for name, column in columns.items()
        }
        sentences = [f"Took {taken} from {name}, matching rows by its column {key!r}."]
        if absent := [repr(label) for label in labels if label not in position]:
            sentences.append(f"{name} has no row for {some(absent)}.")
        return sentences

    def _read(self, key: str | None) -> tuple[list[str], dict[str, Array]]:
        table = open_table(self._path, ReadOptions(columns=(), labels=key, keep=self._outside))
        batches = list(table.batches(labels=True))
        return (
            [str(label) for batch in batches for label in labels_of(batch)],
            {name: np.concatenate([b.kept[name] for b in batches]) for name in self._outside},
        )

    def _key_column(self, labels: list[str], their_name: str | None) -> str:
        """The column of the second table that holds most of the data's labels."""
        table, wanted = self._metadata, set(labels)
        likely = (their_name, table.label_column)
        candidates = sorted(table.all_columns, key=lambda name: name not in likely)
        found: dict[str, int] = {}
        for name in candidates[:_MOST_KEY_COLUMNS]:
            found[name] = len(wanted.intersection(self._read(name)[0]))
            if found[name] == len(wanted):
                break
        if not any(found.values()):
            raise InputError(
                f"No column of {table.name} holds the data's row labels, such as {labels[0]!r}. "
                "Add one, or choose other labels with --labels or --transpose."
            )
        return max(found, key=found.__getitem__)

    def column(self, name: str, batch: Batch) -> Array:
        if name not in self._outside:
            return batch.kept[name]
        return self._joined[name][batch.first_row : batch.first_row + batch.values.shape[0]]

    def weights(self, name: str, rows: Rows) -> Floats:
        parts = [_checked(name, self.column(name, b), b) for b in rows.raw_batches()]
        return np.concatenate(parts)


def _checked(name: str, column: Array, batch: Batch) -> Floats:
    if column.dtype.kind not in "fiub":
        raise InputError(f"--weights needs a column of numbers, and {name!r} holds text.")
    if (bad := np.flatnonzero(~(np.isfinite(column) & (column >= 0)))).size:
        row = int(bad[0])
        label = "" if batch.labels is None else f" ({str(batch.labels[row])!r})"
        raise InputError(
            f"The weight in column {name!r} for data row {batch.first_row + row + 1}{label} is "
            f"{as_text(column[bad[:1]])[0] or 'missing'}. Give each row a weight of 0 or more."
        )
    return column.astype(np.float64)
