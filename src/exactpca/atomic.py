"""Output that appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends without an error."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        yield Path(path)  # such as /dev/stdout, which must be written and never replaced
        return
    target = Path(path).resolve()
    try:
        folder = tempfile.TemporaryDirectory(prefix=".exactpca-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    with folder:
        scratch = Path(folder.name, target.name)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, scratch)
        scratch.replace(target)
