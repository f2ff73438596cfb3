"""Several files with the same columns, read one after another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from exactpca.errors import InputError
from exactpca.readers.columns import ROW_IDS
from exactpca.readers.table import Batch, Origin, ReadOptions, Table


class CombinedTable(Table):
    def __init__(
        self,
        origins: Sequence[Origin],
        options: ReadOptions,
        open_one: Callable[[Origin, ReadOptions], Table],
    ) -> None:
        super().__init__(f"{origins[0].name} and {len(origins) - 1} more")
        parts = [open_one(origin, options) for origin in origins]
        for part in parts[1:]:
            _check_same_columns(parts[0], part)
        if any(part.feature_names is not None for part in parts):
            # Each file judged its columns alone, and may have them in another order.
            agreed = replace(options, columns=_agreed_variables(parts, options))
            if parts[0].label_column in parts[0].all_columns and not options.transpose:
                agreed = replace(agreed, labels=parts[0].label_column)
            parts = [
                part
                if (part.feature_names, part.label_column)
                == (agreed.columns, parts[0].label_column)
                else open_one(origin, agreed)
                for origin, part in zip(origins, parts, strict=True)
            ]
        self._parts, first = parts, parts[0]
        self.feature_names, self.n_columns = first.feature_names, first.n_columns
        self.named, self.all_columns = first.named, first.all_columns
        self.label_column, self.ignored_columns = first.label_column, first.ignored_columns
        if all(part.n_rows is not None for part in parts):
            self.n_rows = sum(part.n_rows or 0 for part in parts)
        self._gather_notes()

    def _gather_notes(self) -> None:
        for part in self._parts:
            for note in part.notes:
                shared = all(note in other.notes for other in self._parts[:20])
                self.note(note if shared else f"{part.name}: {note}")

    def _read(self, labels: bool, batch_bytes: int) -> Iterator[Batch]:
        for part in self._parts:
            yield from part.batches(labels and self.label_column is not None, batch_bytes)
        self._gather_notes()


def _check_same_columns(first: Table, other: Table) -> None:
    for has, lacks in ((first, other), (other, first)):
        present = set(lacks.all_columns)
        for name in has.all_columns:
            if name not in present:
                raise InputError(
                    f"{lacks.name} has no column {name!r}, which {has.name} has. Files that are "
                    "read together must have the same columns."
                )


def _agreed_variables(parts: Sequence[Table], options: ReadOptions) -> tuple[str, ...]:
    """Numbers in any file make a variable, unless the first file shows it to identify rows."""
    first = parts[0]
    if options.columns is not None:
        return first.feature_names or first.all_columns[: first.n_columns]
    numeric = {name for part in parts for name in part.feature_names or part.all_columns}
    reasons = {role.value for role in ROW_IDS}
    return tuple(
        name
        for name in first.all_columns
        if name in numeric
        and name != first.label_column
        and first.ignored_columns.get(name) not in reasons
    )
