"""Times one contender, undisturbed by the one before."""

from __future__ import annotations

import ctypes
import gc
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

RUNS = 5


class Measured(NamedTuple):
    result: Any
    seconds: float
    peak_bytes: int | None
    """How far the first run raised the process's resident memory, where the system tells."""


def measure(run: Callable[[], Any], patience: float) -> Measured:
    """The best of up to five runs. None is started after `patience` seconds."""
    _settle()
    before = _reset_peak()
    started = time.perf_counter()
    result = run()
    times = [time.perf_counter() - started]
    peak = None if before is None else max(0, _status("VmHWM") - before)
    while len(times) < RUNS and sum(times) < patience:
        del result
        started = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - started)
    return Measured(result, min(times), peak)


def _settle() -> None:
    """Waits until the threads of BLAS and OpenMP, which spin after their work, have gone idle."""
    gc.collect()
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.02)
        if time.process_time() - used < 0.002:
            return


def _reset_peak() -> int | None:
    if sys.platform != "linux":
        return None
    # Freed memory that the allocator has kept would hide the next run's use.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
        return _status("VmHWM")
    except (OSError, IndexError):
        return None


def _status(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
