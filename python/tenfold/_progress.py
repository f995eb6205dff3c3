"""How a running job is shown."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

_QUIET_SECONDS = 0.5
_BAR_WIDTH = 16
_LINE_WIDTH = 79


class Progress(NamedTuple):
    """Where a job stands, as a ``progress`` function hears of it."""

    phase: str
    """What the job is doing, such as ``checking the input``."""
    iteration: int
    """The iterations finished in this phase."""
    max_iter: int | None
    """The most iterations that the phase may take, if it iterates."""
    relative_error: float | None
    """The latest relative error, if there is one."""
    fraction: float
    """How much of the phase is done, from 0 to 1, if it takes all the iterations that it may."""
    text: str
    """All of that in a line."""


class Watcher:
    """Hands one job's progress to the user's function, or draws it on one line."""

    def __init__(self, choice: bool | Callable[[Progress], object] | None) -> None:
        if not (choice in (None, True, False) or callable(choice)):
            raise TypeError(f"progress must be True, False or a function, not {choice!r}")
        self._function = choice if callable(choice) else None
        # Notebooks colour standard error as a warning.
        in_notebook = type(sys.stdout).__module__.startswith(("ipykernel", "google.colab"))
        self._stream = sys.stdout if in_notebook else sys.stderr
        if choice is None:
            watched = in_notebook or (self._stream is not None and self._stream.isatty())
            choice = watched and threading.current_thread() is threading.main_thread()
        self._draws = bool(choice)
        self._started = time.monotonic()
        self._line = ""

    def show(self, *fields: Any) -> None:
        progress = Progress(*fields)
        seconds = time.monotonic() - self._started
        if self._function:
            self._function(progress)
        elif self._draws and seconds > _QUIET_SECONDS:
            bar = "#" * round(progress.fraction * _BAR_WIDTH)
            self._draw(f"{seconds:3.0f}s [{bar:{_BAR_WIDTH}}] {progress.text}"[:_LINE_WIDTH])

    def close(self) -> None:
        self._draw("", end="\r")

    def _draw(self, line: str, end: str = "") -> None:
        if line != self._line:
            covered, self._line = self._line, line
            print("\r" + line.ljust(len(covered)), end=end, file=self._stream, flush=True)
