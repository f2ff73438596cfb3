"""Checks of the arguments that several analyses share."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from exactpca.errors import InputError


def one_of(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {tuple(choices)}, not {value!r}.")


def probability(name: str, value: Any, usual: float) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must lie between 0 and 1, such as {usual}, not {value!r}.")


def whole_number(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
