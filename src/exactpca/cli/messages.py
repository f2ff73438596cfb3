"""What the command tells the user on standard error."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from exactpca.errors import InputError
from exactpca.text import printable

_FLAGS = "encoding|decimal|header|dataset|sheet|range|columns|exclude|labels|transpose"
# The library speaks of its arguments, and the command of its flags.
_WORDS = (
    (rf"\b[Tt]he ({_FLAGS}) option\b", r"--\1"),
    (r" \(NaN\) at\b", " at"),
    (r"or name the columns to use", "or name the columns to use with --columns"),
    (r"Fit with (?=missing=)", "Pass "),
    (r"\bmissing=['\"](\w+)['\"]", r"--missing \1"),
    (r"\bscale=True\b", "--scale"),
    (
        r"\bn_components=(\d+) must be between 0 and min\(n_samples, n_features\)=(\d+)",
        r"-k \1 is too many. The most is \2",
    ),
    (r"\bn_components=", "-k "),
    (r"(?<!')\bn_components\b", "-k"),
    (r"\bfeature\(s\)", "columns"),
    (r" \(n_samples=\d+\)| with ddof=1\b", ""),
    (r"Pass ddof=0, or other weights", "Use other weights"),
    (r"Keep fewer components\b(?! with)", "Keep fewer components with -k"),
    (r"use exactpca\.fit\b", "leave out --covariance"),
)


def say(sentence: str) -> None:
    print(printable(sentence), file=sys.stderr)


def in_command_words(message: str) -> str:
    for pattern, words in _WORDS:
        message = re.sub(pattern, words, message)
    return message


@contextmanager
def naming_columns(names: Callable[[], Sequence[str]]) -> Iterator[None]:
    """Give names to the columns that the engine's errors number from 0."""
    try:
        yield
    except InputError as error:
        numbered = r"(?<=column )(\d+) \(counting from 0\)"
        if str(error).startswith("The matrix is not symmetric"):  # whose rows are columns too
            numbered = r"(?:(?<=row )|(?<=column ))(\d+)(?: \(counting from 0\))?"
        message = re.sub(numbered, lambda match: repr(names()[int(match[1])]), str(error))
        raise InputError(message) from error


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is only close to it."""
    if 0 < share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def some(items: Sequence[str], total: int | None = None, most: int = 12) -> str:
    """The leading `items`, and how many more there are of `total`."""
    more = (len(items) if total is None else total) - min(len(items), most)
    return ", ".join(items[:most]) + (f" and {more:,} more" if more else "")
