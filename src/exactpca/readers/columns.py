"""Which columns are variables, which one labels the rows, and why the rest are left out."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

from exactpca.errors import InputError
from exactpca.readers.cells import GAPS, Kind, column_kind, kind_of
from exactpca.readers.table import ReadOptions, Table

MIN_COUNT_ROWS = 5
ROW_HEADING = "row"  # for labels or row numbers that have no name in the file
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|rownames|row\.names|\.\.\.1")
_ID_NAME = re.compile(
    # NO, in capitals, is a gas.
    r"(?i:id|idx|index|row|date|no\.|nr\.?|#|.*[ _.-]id|id[ _.-].*)|[Nn]o|.*[a-z]I[Dd]"
)


class Role(Enum):
    """What a column seems to be. The value is the reason for leaving it out."""

    NUMBER = "not among the chosen columns"
    TEXT = "text"
    NAMES = "text, different in every row"
    INDEX = "a row index"
    COUNT = "a running count"
    IDENTIFIER = "an identifier, going by its name"
    EMPTY = "no values"
    OTHER = "not numbers"


ROW_IDS = (Role.INDEX, Role.COUNT, Role.IDENTIFIER)


@dataclass(frozen=True)
class Selection:
    """Positions among all the file's columns."""

    variables: list[int]
    label: int | None
    kept: dict[str, int]


def role_of(name: str, cells: Sequence[str], first: bool, kind: Kind | None = None) -> Role:
    """Judge a column by its name and its leading cells."""
    kind = kind or column_kind([kind_of(cell) for cell in cells])
    if kind is Kind.EMPTY:
        return Role.EMPTY
    if _INDEX_NAME.fullmatch(name) or (first and not name):
        return Role.INDEX
    if kind is Kind.TEXT:
        return Role.NAMES if len(set(cells)) == len(cells) else Role.TEXT
    values = (cell.strip().removesuffix(".0") for cell in cells if cell.strip().lower() not in GAPS)
    whole = []
    for value in values:
        if not value.isdecimal():
            return Role.NUMBER
        whole.append(int(value))
    counts = len(whole) >= MIN_COUNT_ROWS and all(b == a + 1 for a, b in pairwise(whole))
    if counts and (first or whole[0] <= 1):
        return Role.COUNT
    return Role.IDENTIFIER if _ID_NAME.fullmatch(name) else Role.NUMBER


def default_names(count: int) -> list[str]:
    return [f"V{number}" for number in range(1, count + 1)]


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def with_stand_ins(header: Sequence[str], stand_ins: Sequence[str]) -> list[str]:
    """A name for each blank in `header`, and never one that another column really has."""
    names, real = list(header), set(header)
    for index in (index for index, name in enumerate(header) if not name):
        names[index] = stand_ins[index]
        while names[index] in real:
            names[index] += "_"
    return names


def distinct_names(names: Iterable[str], table: Table) -> tuple[str, ...]:
    """`names`, with repeats numbered so that each can be asked for."""
    last_number: dict[str, int] = {}
    for name in names:
        distinct = name
        while distinct in last_number:
            last_number[name] += 1
            distinct = f"{name}.{last_number[name]}"
        if distinct != name:
            table.note(f"The name {name!r} is repeated; the repeat is called {distinct!r}.")
        last_number[distinct] = 0
    return tuple(last_number)


def select(
    table: Table,
    roles: Sequence[Role],
    options: ReadOptions,
    aliases: Mapping[str, int] | None = None,
) -> Selection:
    """Apply `options` to `table.all_columns`, and record the outcome on `table`."""
    names = table.all_columns
    positions = {**(aliases or {}), **{name: index for index, name in enumerate(names)}}

    def find(name: str) -> int:
        position = positions.get(name, positions.get(tidy(name)))
        if position is None:
            raise no_such("column", name, table.name, names)
        return position

    excluded = {find(name) for name in options.exclude}
    kept = {name: find(name) for name in options.keep}
    label = None if options.labels is None else find(options.labels)
    if options.columns is None:
        taken = {*excluded, *kept.values(), label}
        variables = [i for i, role in enumerate(roles) if role is Role.NUMBER and i not in taken]
    else:
        variables = [i for i in dict.fromkeys(map(find, options.columns)) if i not in excluded]
    used = set(variables)
    if label is None:
        free = {i: role for i, role in enumerate(roles) if i not in used and i not in excluded}
        label = _label(free, options.transpose)

    table.feature_names = tuple(names[index] for index in variables)
    table.n_columns = len(variables)
    table.label_column = None if label is None else names[label]
    used.update(kept.values())
    table.ignored_columns = {
        name: "excluded" if index in excluded else roles[index].value
        for index, name in enumerate(names)
        if index not in used and index != label
    }
    if label is not None:
        table.note(_label_note(names[label], label, roles[label], options.transpose))
    if not variables and (options.columns is None or len(options.columns)):
        reasons = [f"{name!r} ({why})" for name, why in table.ignored_columns.items()]
        raise InputError(
            f"{table.name} has no column of numbers to analyse. Left out: "
            f"{', '.join(reasons[:8]) or 'none'}. Check the file, or name the columns to use."
        )
    return Selection(variables, label, kept)


def _label(roles: Mapping[int, Role], repeats_allowed: bool) -> int | None:
    """A leading index, else names, which say more than a count does."""
    if roles.get(0) is Role.INDEX:
        return 0
    for wanted in ((Role.NAMES, Role.TEXT) if repeats_allowed else (Role.NAMES,), ROW_IDS):
        for index, role in roles.items():
            if role in wanted:
                return index
    return None


def _label_note(name: str, position: int, role: Role, transposed: bool) -> str:
    column = "the first column" if (position, role) == (0, Role.INDEX) else f"column {name!r}"
    why = f", which is {role.value}" if role in (Role.COUNT, Role.IDENTIFIER) else ""
    return f"The {'variables are named' if transposed else 'rows are labelled'} by {column}{why}."


def no_such(what: str, name: str, file: str, choices: Sequence[str]) -> InputError:
    from difflib import get_close_matches

    close = get_close_matches(name, choices[:5000], 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"It has {listed(choices)}."
    return InputError(f"{file} has no {what} {name!r}. {hint}")


def listed(names: Sequence[str], limit: int = 12) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return (", ".join(map(repr, names[:limit])) or "none") + more
