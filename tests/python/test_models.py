"""What all models and all calls share."""

import copy
import doctest
import gc
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold

ROOT = Path(__file__).parents[2]


@pytest.fixture
def x(rng):
    return rng.random((9, 8, 7))


@pytest.fixture(params=[tenfold.svd, tenfold.tucker, tenfold.nmf])
def model(request, x):
    return request.param(x, 2, max_iter=5, tol=0)


def test_the_report_is_true(model, x):
    error = np.linalg.norm(x - model.reconstruct()) / np.linalg.norm(x)
    assert model.relative_error == pytest.approx(error, rel=1e-4)
    assert model.device == "cpu" and model.seconds > 0
    assert model.stats.passes == model.stats["passes"] > 0
    assert repr(model).startswith(f"{model.method} of a 9 x 8 x 7 tensor\n")


def test_a_model_survives_its_file_and_a_pickle(model, tmp_path):
    path = tmp_path / "model.npz"
    model.save(path)
    for again in tenfold.load(path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert (type(again), repr(again), again.stats) == (type(model), repr(model), model.stats)
        assert_array_equal(again[0], model[0])
        assert_allclose(again.reconstruct(), model.reconstruct(), atol=1e-12)
    with np.load(path) as file:
        assert json.loads(str(file["meta"]))["method"] == model.method


@pytest.mark.parametrize("block", [3, np.s_[..., 2:5], np.s_[::-2, -1, 1::3], (1, 2, 3)])
def test_a_block_is_that_of_the_whole(model, block):
    assert_allclose(model.reconstruct(block), model.reconstruct()[block], atol=1e-12)


def test_arrays_are_the_models_own_memory_and_outlive_it(x):
    model = tenfold.tucker(x, 2)
    before, core = model.reconstruct(), model.core
    core *= 2
    assert_allclose(model.reconstruct(), 2 * before)
    expected = core.copy()
    del model
    gc.collect()
    tenfold.tucker(x + 1, 2)
    assert_array_equal(core, expected)


def test_a_fit_that_stops_early_warns_at_the_callers_line(x):
    with pytest.warns(tenfold.ConvergenceWarning, match="in 2 iterations") as caught:
        assert not tenfold.nmf(x, 3, max_iter=2).converged
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_a_fixed_count_of_iterations_does_not_warn(x):
    assert tenfold.nmf(x, 3, max_iter=2, tol=0).iterations == 2


def test_the_seed_fixes_the_bits(x, device):
    def fit(seed):
        return tenfold.nmf(x, 3, init="random", max_iter=3, tol=0, seed=seed, device=device).w

    assert_array_equal(fit(1), fit(np.int64(1)))
    assert not np.array_equal(fit(1), fit(2))


@pytest.mark.parametrize("limit", ["256KiB", 1 << 18, 262144.0])
def test_options_reach_the_engine(rng, limit):
    model = tenfold.tucker(rng.random((40, 40, 40)), 2, memory_limit=limit, precision="f64")
    assert model.precision == "f64"
    assert model.stats.peak_bytes <= 1 << 18


@pytest.mark.parametrize(
    ("keywords", "kind", "cause"),
    [
        ({"devise": "cpu"}, TypeError, "'devise'"),
        ({"progress": "yes"}, TypeError, "progress"),
        ({"device": "cuda"}, ValueError, "not `cuda`"),
        ({"device": "gpu:99"}, tenfold.DeviceError, "99"),
        ({"memory_limit": "much"}, ValueError, "512MiB"),
        ({"seed": -1}, ValueError, "seed"),
        ({"rank": -1}, ValueError, "rank"),
        ({"rank": 2.5}, ValueError, "rank"),
        ({"mode": -4}, ValueError, "no mode -4"),
        ({"mode": 3}, ValueError, "no mode 3"),
        ({"tol": np.nan}, ValueError, "finite"),
        ({"loss": "l1"}, ValueError, "frobenius"),
    ],
)
def test_a_bad_argument_is_named(x, keywords, kind, cause):
    with pytest.raises(kind, match=cause):
        tenfold.nmf(x, **{"rank": 2, **keywords})


def test_every_listed_device_runs_a_job(x):
    assert [device.id for device in tenfold.devices()[-2:]] == ["cpu", "reference"]
    for device in tenfold.devices():
        assert tenfold.gram(x, 0, device=device)[0, 0] == pytest.approx((x[0] ** 2).sum())


def test_importing_needs_only_numpy(in_new_process):
    script = """
        import sys, numpy
        before = set(sys.modules)
        import tenfold
        print(*{name.partition(".")[0] for name in set(sys.modules) - before}
              - sys.stdlib_module_names - {"numpy"})
    """
    assert in_new_process(script).split() == ["tenfold"]


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(tenfold).failed == 0
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
