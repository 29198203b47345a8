"""The one way that every peer is timed. `workloads/timing.rs` does the same."""

import statistics
import time
from collections.abc import Callable
from typing import Any

# A call that takes this many batches' time is timed three times on its own.
SLOW = 10


def measure(
    call: Callable[[], Any], wait: Callable[[Any], object], batch_seconds: float = 0.02
) -> tuple[float, float]:
    """Microseconds a call in the median batch, and the seconds that the first call took."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            out = call()
        wait(out)
        return (time.perf_counter() - start) / calls

    first = batch(1)
    if batch(1) > SLOW * batch_seconds:
        batches, calls = 3, 1
    else:
        batches, calls = 7, max(3, min(2000, int(batch_seconds / batch(3))))
    return statistics.median(batch(calls) for _ in range(batches)) * 1e6, first
