import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import tenfold


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["cpu", "gpu", "reference"])
def device(request):
    return request.param


@pytest.fixture
def test_data():
    """The folder of outside test files. Without it, the test is skipped."""
    folder = Path(os.environ.get("TENFOLD_TEST_DATA", Path(__file__).parents[3] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("set TENFOLD_TEST_DATA to the folder of outside test files")
    return folder


@pytest.fixture
def command():
    """Runs `tenfold` with these arguments, checks its status, and returns its standard error."""
    target = Path(__file__).parents[2] / os.environ.get("CARGO_TARGET_DIR", "target")

    def run(line, status=0):
        arguments = [target / "release/tenfold", *shlex.split(line, comments=True)]
        done = subprocess.run(arguments, capture_output=True, text=True)
        assert done.returncode == status, f"{line}: {done.stderr}"
        return done.stderr

    return run


@pytest.fixture
def in_new_process():
    """Runs a script in a fresh interpreter, and returns what it printed."""

    def run(script):
        path = {"PYTHONPATH": str(Path(tenfold.__file__).parents[1])}
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(
            command, env=os.environ | path, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
