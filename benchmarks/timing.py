"""Timing and reporting, shared by the benchmarks."""

import statistics
import time
from collections.abc import Callable


def seconds(call: Callable[[], object], budget: float = 1.5) -> float:
    """The median of warm calls. A first call longer than the budget is repeated only once."""
    call()
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(job: str, ours: float, peer: str, theirs: float, target: float) -> None:
    """Print one row of a Markdown table. `target` is how many times faster we should be."""
    ratio = theirs / ours
    verdict = "" if ratio >= target else " (short)"
    print(
        f"| {job} | {ours:.3g} s | {peer} | {theirs:.3g} s | {ratio:.2f}{verdict} | {target:.2g} |",
        flush=True,
    )
