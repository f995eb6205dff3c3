"""Threads, forks, Ctrl-C, progress and memory."""

import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenfold

ENDLESS = {"max_iter": 10**9, "tol": 0, "solver": "mu", "init": "random"}


# A small job runs on the caller's thread, and a large one on a thread of its own.
@pytest.fixture(params=[(60, 50), (3000, 400)], ids=["small", "large"])
def x(request, rng):
    return rng.random(request.param, np.float32)


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A shell starts background commands with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def fit(x, device="cpu"):
    return tenfold.nmf(x, 3, max_iter=3, tol=0, device=device)


def test_ctrl_c_hands_over_the_best_model_so_far(x):
    iterating = threading.Event()

    # This thread can run only because the job has let go of the GIL.
    def press_ctrl_c():
        iterating.wait()
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=press_ctrl_c, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        tenfold.nmf(x, 3, progress=lambda at: at.iteration > 1 and iterating.set(), **ENDLESS)
    model = caught.value.model
    assert model.iterations > 1 and not model.converged
    error = np.linalg.norm(x - model.w @ model.h) / np.linalg.norm(x)
    assert model.relative_error == pytest.approx(error, rel=1e-3)


def test_a_progress_function_can_stop_a_job(x):
    def stop(at):
        raise TimeoutError(threading.current_thread().name)

    with pytest.raises(TimeoutError, match="MainThread"):
        tenfold.nmf(x, 3, progress=stop, **ENDLESS)


def test_even_a_quick_job_reports_its_end():
    heard = []
    tenfold.gram(np.eye(2), 0, progress=heard.append)
    assert heard[-1].phase == "multiplying"


class Terminal:
    """Presses Ctrl-C once something has been drawn."""

    text = ""

    def isatty(self):
        return True

    def write(self, text):
        self.text += text

    def flush(self):
        if self.text.count("\r") == 1:
            signal.raise_signal(signal.SIGINT)


class Notebook(Terminal):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(("stream", "screen"), [("stderr", Terminal), ("stdout", Notebook)])
def test_a_long_job_draws_a_bar(x, monkeypatch, stream, screen):
    monkeypatch.setattr(sys, stream, screen := screen())
    with pytest.raises(KeyboardInterrupt):
        tenfold.nmf(x, 3, **ENDLESS)
    drawn, *_, wiped, rest = screen.text.split("\r")[1:]
    assert "s [" in drawn
    assert (wiped, rest) == (" " * len(drawn), "")


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_threads_get_the_same_bits(x, device):
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(fit, [x] * 4, [device] * 4, timeout=300):
            assert_array_equal(model.w, fit(x, device).w)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_runs_after_its_parent_has(x):
    expected = fit(x)
    tenfold.gram(x[:9], 0, device="gpu")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit, (x, "auto")).get(120).w, expected.w)
        with pytest.raises(tenfold.DeviceError, match="forked"):
            pool.apply_async(fit, (x, "gpu")).get(120)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_tucker_of_a_gigabyte_takes_under_a_quarter_more(in_new_process):
    script = """
        import re, numpy as np, tenfold
        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        x = np.random.default_rng(0).random((631, 629, 633), np.float32)
        before = peak()
        tenfold.tucker(x, (20, 21, 19), max_iter=2, tol=0)
        print(peak() - before)
    """
    assert int(in_new_process(script)) < 250e6
