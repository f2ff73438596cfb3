"""Living in a process with others: imports, threads, forks and interrupts."""

import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from threading import Thread
from unittest.mock import Mock

import numpy as np
import pytest
from joblib import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

import exactpca
from exactpca.kernels import threads

X = np.random.default_rng(0).standard_normal((300_000, 16)) * np.arange(1, 17)
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run(script, **environment):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_small_fit_loads_no_heavy_library():
    loaded = run("""
        import sys, exactpca
        exactpca.fit([[1, 2], [3, 5], [4, 4]]).transform([[1, 1]])
        print({"numba", "scipy", "sklearn", "pandas", "polars", "narwhals"} & set(sys.modules))
    """)
    assert loaded == "set()"


def test_overlapping_and_failing_fits_leave_blas_as_found():
    want = exactpca.fit(X).variances
    before = [library["num_threads"] for library in threadpool_info()]
    with ThreadPoolExecutor(4) as pool:
        fits = [pool.submit(exactpca.fit, X * (np.nan if i == 3 else i)) for i in range(1, 7)]
    assert isinstance(fits.pop(2).exception(), exactpca.InputError)
    for fit, factor in zip(fits, [1, 2, 4, 5, 6], strict=True):
        np.testing.assert_allclose(fit.result().variances, want * factor**2)
    assert [library["num_threads"] for library in threadpool_info()] == before


def test_thread_limits_are_honoured(monkeypatch):
    want = exactpca.fit(X).variances
    with threadpool_limits(1):
        assert threads.worker_count() == 1
        np.testing.assert_allclose(exactpca.fit(X).variances, want, rtol=1e-12)
    inside = Parallel(os.cpu_count())(delayed(threads.worker_count)() for _ in range(2))
    assert inside == [1, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.worker_count() == 1


@needs_posix
def test_a_forked_child_can_fit():
    status = run("""
        import os, numpy as np, exactpca
        X = np.random.default_rng(0).random((100_000, 8))
        want = exactpca.fit(X).variances
        if not (child := os.fork()):
            os._exit(0 if np.array_equal(exactpca.fit(X).variances, want) else 1)
        print(os.waitpid(child, 0)[1])
    """)
    assert status == "0"


@needs_posix
def test_an_interrupt_stops_a_fit_that_would_take_hours():
    answer = run("""
        import os, signal, threading, numpy as np, exactpca
        signal.signal(signal.SIGINT, signal.default_int_handler)
        row = np.random.default_rng(0).random(400)
        exactpca.fit(np.tile(row, (20_000, 1)))
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            exactpca.fit(np.broadcast_to(row, (4 * 10**9, 400)))
        except KeyboardInterrupt:
            print(exactpca.fit([[0], [2]]).variances)
    """)
    assert answer == "[2.]"


def test_kernels_run_where_nothing_can_be_cached():
    answer = run("""
        from numba.core import caching
        caching.CacheImpl._locator_classes = []
        import numpy as np, exactpca
        print(exactpca.fit(np.tile([[0.0], [2.0]], (2**21, 1)), ddof=0).variances)
    """)
    assert answer == "[1.]"


def test_a_thread_that_cannot_start_is_a_memory_error(monkeypatch):
    monkeypatch.setattr(threads, "_shared", threads._Shared())
    monkeypatch.setattr(Thread, "start", Mock(side_effect=RuntimeError("can't start new thread")))
    with pytest.raises(exactpca.TooLargeError, match="limit of memory"):
        threads.each([1, 2], abs, 2)
    with pytest.raises(exactpca.TooLargeError, match="limit of memory"):
        threads.interruptible(list)


AIM = """
    import numpy as np
    from exactpca.kernels.ahead import aim
    aim(np.zeros(6, np.int64), 0, 1, 64, 64, 1)
    print(len(aim.stats.cache_hits))
"""


def test_a_kernel_is_compiled_anew_when_a_tile_changes(tmp_path):
    copy = tmp_path / "exactpca"
    shutil.copytree(exactpca.__path__[0], copy, ignore=shutil.ignore_patterns("__pycache__"))
    places = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert [run(AIM, **places), run(AIM, **places)] == ["0", "1"]
    with (copy / "kernels" / "cross_tiles.py").open("a") as tiles:
        tiles.write("# changed\n")
    assert run(AIM, **places) == "0"


def test_a_cached_kernel_of_another_signature_is_not_used(tmp_path):
    both = AIM + "    aim(np.zeros(6, np.int32), 0, 1, 64, 64, 1)"
    run(both, NUMBA_CACHE_DIR=str(tmp_path))
    first, second = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(second, first)
    assert [run(AIM, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["0", "1"]


@needs_posix
def test_a_kernel_runs_where_its_cache_has_no_room(tmp_path):
    no_room = "    import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert run(no_room + AIM, NUMBA_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1") == "0"
