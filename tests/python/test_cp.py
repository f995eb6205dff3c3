"""CP and tensor algebra, against TensorLy."""

import pickle

import numpy as np
import pytest
import tensorly as tl
from tensorly import tenalg
from tensorly.decomposition import parafac
from tensorly.metrics.factors import congruence_coefficient

import tenfold


@pytest.fixture
def factors(rng):
    return [rng.standard_normal((length, 3)) for length in (11, 12, 13)]


@pytest.fixture
def x(rng, factors):
    return tl.cp_to_tensor((None, factors)) + 0.1 * rng.standard_normal((11, 12, 13))


def test_algebra_matches_tensorly(x, factors):
    close = np.testing.assert_allclose
    for mode in range(3):
        matrix = tenfold.unfold(np.asfortranarray(x), mode)
        close(matrix, tl.unfold(x, mode))
        close(tenfold.fold(matrix, mode - 3, x.shape), x)
        expected = tenalg.khatri_rao(factors, weights=np.arange(3.0), skip_matrix=mode)
        close(tenfold.khatri_rao(factors, np.arange(3.0), mode), expected)
    close(tenfold.kronecker(factors, 1, True), tenalg.kronecker(factors, 1, True))
    close(tenfold.outer([x, factors[0][0]]), tenalg.outer([x, factors[0][0]]))
    assert tenfold.khatri_rao([factor.astype("f4") for factor in factors]).dtype == np.float32


def test_mttkrp_matches_tensorly(x, factors, device):
    for mode in range(3):
        others = [None if axis == mode else factor for axis, factor in enumerate(factors)]
        expected = tenalg.unfolding_dot_khatri_rao(x, (None, factors), mode)
        found = tenfold.mttkrp(x, others, mode, device=device)
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x, f: tenfold.mttkrp(x, f[:2], 0), "needs 3 factors"),
        (lambda x, f: tenfold.mttkrp(x * np.nan, f, 0), "NaN"),
        (lambda x, f: tenfold.fold(x[0], 0, x.shape), "is 11 x 156"),
        (lambda x, f: tenfold.khatri_rao([f[0], x[0]]), "equally many columns"),
        (lambda x, f: tenfold.kronecker([x]), "takes matrices"),
        (lambda x, f: tenfold.outer([]), "at least one"),
        (lambda x, f: tenfold.cp(x, 2, init=f), "must be 11 x 2"),
        (lambda x, f: tenfold.cp(x, 3, True, init=f), "negative entry"),
    ],
)
def test_bad_input_is_named(x, factors, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(x, factors)


def test_the_fit_is_tensorlys_and_each_starts_from_the_other(x, factors, device):
    model = tenfold.cp(x, 3, device=device)
    theirs = parafac(x, 3, tol=1e-12, n_iter_max=500, init=model)
    np.testing.assert_allclose(model.reconstruct(), tl.cp_to_tensor(theirs), atol=1e-3)
    resumed = tenfold.cp(x, 3, init=theirs, max_iter=1, tol=0, device=device)
    assert resumed.relative_error == pytest.approx(model.relative_error, rel=1e-3)
    score, pairing = congruence_coefficient(factors, model.factors)
    assert tenfold.factor_match(factors, model) == (pytest.approx(score), pairing)


def test_a_masked_array_has_missing_values(rng, x):
    hidden = rng.random(x.shape) < 0.3
    model = tenfold.cp(np.ma.masked_array(x, hidden), 3)
    assert model.missing == hidden.sum()
    assert np.std((model.reconstruct() - x)[hidden]) < 0.12


def test_a_saved_model_transforms_new_data(x, tmp_path):
    model = tenfold.cp(abs(x), 2, nonnegative=[-1])
    model.save(tmp_path / "model.npz")
    for again in tenfold.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        weights, factors = again
        assert again.nonnegative == [2]
        features = again.transform(abs(x)[..., :5])
        np.testing.assert_allclose(features, (factors[2] * weights)[:5], atol=0.01)


def test_rank_measures_core_consistency_by_its_definition(x):
    table, recommended = tenfold.rank(x, 4, tol=1e-8)
    assert recommended == 3
    weights, factors = tenfold.cp(x, 2, tol=1e-8)
    inverses = [np.linalg.pinv(factor * np.cbrt(weights)) for factor in factors]
    core = tenalg.multi_mode_dot(x, inverses)
    core[range(2), range(2), range(2)] -= 1
    assert table[1]["core_consistency"] == pytest.approx(100 - 50 * np.sum(core**2), abs=0.01)


def test_negative_modes_count_after_a_group(rng):
    x = rng.random((3, 4, 5, 6))
    assert tenfold.cp(x, 1, nonnegative=[-1], group=(0, 1)).nonnegative == [2]
    factors = [rng.random((length, 2)) for length in (12, 5, 6)]
    found = tenfold.mttkrp(x, factors, -1, group=(0, 1))
    np.testing.assert_allclose(found, np.einsum("ijk,ir,jr->kr", x.reshape(12, 5, 6), *factors[:2]))
