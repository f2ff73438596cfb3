"""One shared thread pool, with BLAS held to one thread while it works.

Work is dealt out in a fixed pattern, so a result depends on the thread count and never on timing.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numpy as np

from exactpca.errors import TooLargeError

Item = TypeVar("Item")
State = TypeVar("State")

_serial = ContextVar("serial", default=False)


class _Shared:
    """Process-wide state. A forked child has none of its parent's threads, and starts anew."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), "exactpca")
        self.holders = 0
        self.found: list[tuple[Any, int]] = []

    def restore_blas(self) -> None:
        for library, threads in self.found:
            library.set_num_threads(threads)
        self.found = []


_shared = _Shared()


def _start_anew() -> None:
    global _shared
    _shared.restore_blas()
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_anew)


@cache
def _blas_libraries(scipy_loaded: bool) -> list[Any]:
    """Searching costs milliseconds, so it is repeated only once SciPy brings its own BLAS."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _blas_settings() -> list[tuple[Any, int]]:
    return [(blas, blas.num_threads) for blas in _blas_libraries("scipy.linalg" in sys.modules)]


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # knows of container quotas

    return int(cpu_count())


def worker_count() -> int:
    """The threads that we may use. BLAS's own limit carries threadpoolctl's and joblib's."""
    if _serial.get():
        return 1
    with _shared.lock:
        limits = [threads for _, threads in _shared.found or _blas_settings()]
    for name in "OMP_NUM_THREADS", "NUMBA_NUM_THREADS":
        if os.environ.get(name, "").isdecimal():
            limits.append(int(os.environ[name]))
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    return max(1, min([_usable_cores(), *limits]))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS's spinning threads off our cores. The last holder restores what the first found."""
    shared = _shared
    with shared.lock:
        if not shared.holders:
            shared.found = _blas_settings()
            for library, _ in shared.found:
                library.set_num_threads(1)
        shared.holders += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.holders -= 1
            if not shared.holders:
                shared.restore_blas()


@contextmanager
def threaded_blas() -> Iterator[None]:
    """Lend the cores back to BLAS for one long call, inside `single_threaded_blas`."""
    shared, workers = _shared, worker_count()

    def allow(threads: int) -> None:
        with shared.lock:
            for library, _ in shared.found:
                library.set_num_threads(threads)

    allow(workers)
    try:
        yield
    finally:
        allow(1)


@contextmanager
def serial() -> Iterator[None]:
    """Stay on the calling thread, as a task of another scheduler should."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


@contextmanager
def starting_threads() -> Iterator[None]:
    """A thread's stack is often the first thing that a memory cap refuses."""
    try:
        yield
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        raise TooLargeError(
            "A thread could not be started: the process is at its limit of memory or of threads. "
            "Raise the limit, or set OMP_NUM_THREADS=1."
        ) from error


def spans(total: int, most: int, workers: int = 1) -> list[slice]:
    """Cut range(total) into near-equal slices of at most `most`, the same number per worker."""
    if total <= most and workers == 1:
        return [slice(0, total)]
    count = min(total, workers * -(-total // (max(most, 1) * workers)))
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]


def fold(
    items: Sequence[Item],
    start: Callable[[], State],
    step: Callable[[State, Item], object],
    workers: int,
) -> list[State]:
    """Give each worker a `start()` and a run of items to `step` through; return the states.

    Floating-point warnings are off: callers find non-finite values in the results.
    """
    stopped = False

    def work(run: slice) -> State:
        nonlocal stopped
        token = _serial.set(workers > 1 or _serial.get())
        try:
            with np.errstate(all="ignore"):
                state = start()
                for item in items[run]:
                    if stopped:
                        break
                    step(state, item)
            return state
        except BaseException:
            stopped = True
            raise
        finally:
            _serial.reset(token)

    first, *others = spans(len(items), len(items), workers) or [slice(0)]
    if not others:
        return [work(first)]
    with single_threaded_blas():
        futures = []
        try:
            with starting_threads():
                for run in others:
                    futures.append(_shared.pool.submit(work, run))
            return [work(first), *(future.result() for future in futures)]
        finally:
            stopped = True
            wait(futures)


def each(items: Sequence[Item], step: Callable[[Item], object], workers: int) -> None:
    """Call `step` on every item."""
    fold(items, lambda: None, lambda _, item: step(item), workers)


def interruptible(call: Callable[[], State]) -> State:
    """Run a long LAPACK call aside, so that Ctrl-C need not wait for it."""
    result: Future[State] = Future()

    def work() -> None:
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)

    with starting_threads():
        threading.Thread(target=work, daemon=True).start()
    return result.result()
