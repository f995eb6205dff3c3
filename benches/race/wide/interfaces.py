"""The same jobs through Rust, Python and the command line."""

from __future__ import annotations

import json
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tenfold

from ..measure import measure
from .features import with_blocks
from .inputs import Input

COLUMNS = ["method", "input MB", "Rust ms", "Python ms", "command ms", "peak MB"]

_FIXED = {"max_iter": 3, "tol": 0}
_JOBS: dict[str, dict[str, Any]] = {
    "svd": {"rank": 12, **_FIXED},
    "tucker": {"ranks": 12, **_FIXED},
    "cp": {"rank": 12, "restarts": 1, **_FIXED},
    "nmf": {"rank": 12, **_FIXED},
    "pca": {"components": 12, **_FIXED},
    "ica": {"components": 12, **_FIXED},
    "mwca": {"ranks": 12, "methods": "sparse", **_FIXED},
    "cocluster": {},
}


def costs(given: Input, command: str) -> Iterator[list[str]]:
    """A row of `COLUMNS` for each method. Rust's time is what the command reports for its call."""
    for name, settings in _JOBS.items():
        x = (with_blocks(given)[0] if name == "cocluster" else given).x
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tenfold.ConvergenceWarning)
            python = measure(partial(getattr(tenfold, name), x, device="cpu", **settings), 1)
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder, "x.npy"), x)
            flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
            in_rust: list[float] = []
            line = [command, name, str(path), "--device=cpu", "--json", *flags]
            shell = measure(partial(_run, line, in_rust), 1)
        times = (1e3 * seconds for seconds in (min(in_rust), python.seconds, shell.seconds))
        figures = (x.nbytes / 1e6, *times, (python.peak_bytes or 0) / 1e6)
        yield [name, *(f"{figure:.{1 if figure < 10 else 0}f}" for figure in figures)]


def _run(line: list[str], seconds: list[float]) -> None:
    output = subprocess.run(line, check=True, capture_output=True).stdout
    seconds.append(json.loads(output)["seconds"])
