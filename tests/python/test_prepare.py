"""The options that prepare the input, against NumPy and SciPy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import detrend

import tenfold

VOXELS = np.arange(30).reshape(6, 5) % 4 > 0


@pytest.fixture
def x(rng):
    return 3 + rng.random((6, 5, 12))


@pytest.mark.parametrize(
    ("options", "by_hand"),
    [
        ({"select": np.s_[1:, ..., :-2]}, lambda x: x[1:, :, :-2]),
        ({"select": {-1: (2, 9), 0: -1}}, lambda x: x[-1:, :, 2:9]),
        ({"center": (0, -1)}, lambda x: detrend(x - x.mean(0), type="constant")),
        ({"scale": 0}, lambda x: x / np.sqrt((x**2).mean((1, 2), keepdims=True))),
        ({"detrend": -1, "runs": [5, 7]}, lambda x: detrend(x, bp=[5])),
        ({"group": (0, 1), "center": None}, lambda x: x.reshape(30, 12)),
        ({"mask": VOXELS}, lambda x: x[VOXELS][:, None]),
    ],
)
def test_each_step(x, options, by_hand):
    assert_allclose(np.asarray(tenfold.prepare(x, **options)), by_hand(x), atol=1e-12)


def test_a_marker_and_a_mask_both_mean_missing(x):
    observed = x < 3.9
    marked = tenfold.nmf(np.where(observed, x, -1), 1, missing=-1)
    masked = tenfold.nmf(x, 1, mask=observed)
    assert marked.missing == masked.missing == (~observed).sum()
    assert_allclose(marked.reconstruct(), masked.reconstruct())


def test_a_model_undoes_the_steps_even_after_a_pickle(x):
    model = tenfold.svd(x, 12, mode=-1, center=0, scale=-1, group=(0, 1), precision="f64")
    again = pickle.loads(pickle.dumps(model))
    assert again.u.shape == (12, 12)
    assert_allclose(again.reconstruct(), x)
    assert_allclose(again.reconstruct(np.s_[2, :, -3:]), x[2, :, -3:])


@pytest.mark.parametrize(
    ("options", "kind", "cause"),
    [
        ({"centre": 0}, TypeError, "'centre'"),
        ({"center": True}, TypeError, "takes a mode"),
        ({"select": np.s_[::2]}, ValueError, "no step"),
        ({"scale": 3}, ValueError, "no mode 3"),
    ],
)
def test_a_bad_step_is_named(x, options, kind, cause):
    with pytest.raises(kind, match=cause):
        tenfold.gram(x, 0, **options)
