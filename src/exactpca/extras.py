"""Optional libraries, imported on first use."""

from importlib import import_module
from typing import Any

from exactpca.errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs {error.name}. In a clone of exactpca, run: pip install ".[{extra}]"'
        ) from error
