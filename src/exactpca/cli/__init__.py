"""The `exactpca` command. Nothing heavy is imported until the arguments have been understood."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from exactpca.cli.messages import in_command_words, say
from exactpca.cli.parser import parse
from exactpca.errors import ExactPCAError

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. A usage error exits with 2."""
    options = parse(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwinding, unlike the default sudden end, removes scratch files.
    previous = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(in_command_words(str(message)))
            import_module(f"exactpca.cli.{options.module}").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        say("exactpca: interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_unwritable_output()
        return PIPE_CLOSED
    except (ExactPCAError, OSError, MemoryError) as error:
        say(f"exactpca: error: {_explained(error)}")
        _abandon_unwritable_output()
        return FAILED
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _explained(error: Exception) -> str:
    if isinstance(error, ExactPCAError):
        return in_command_words(str(error))
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
        return f"{cause}." if error.filename is None else f"{error.filename}: {cause}."
    return "There is not enough memory. Keep fewer components with -k, or use fewer columns."


def _abandon_unwritable_output() -> None:
    """Keep the interpreter's last flush from failing again, with a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
