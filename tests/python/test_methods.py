"""Products and decompositions, against TensorLy, scikit-learn and LAPACK."""

import numpy as np
import pytest
import tensorly as tl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import non_negative_factorization
from tensorly.decomposition import tucker
from tensorly.tenalg import mode_dot, multi_mode_dot

import tenfold


def error(x, model):
    return np.linalg.norm(x - model) / np.linalg.norm(x)


@pytest.fixture
def x(rng):
    clean = tl.random.random_tucker((17, 13, 19), (4, 3, 5), full=True, random_state=1)
    return clean + 0.05 * rng.random(clean.shape)


@pytest.mark.parametrize("mode", [0, 1, -1])
def test_products_match_tensorly(x, rng, device, mode):
    matrix, unfolded = rng.random((6, x.shape[mode])), tl.unfold(x, mode % 3)
    for factor in matrix, matrix[0]:
        found = tenfold.mode_product(x, factor, mode, device=device)
        assert_allclose(found, mode_dot(x, factor, mode % 3), rtol=1e-5)
    assert_allclose(tenfold.gram(x, mode, device=device), unfolded @ unfolded.T, rtol=1e-5)


def test_several_products_at_once(x, rng):
    a, b, c = (rng.random((length, 3)) for length in x.shape)
    expected = multi_mode_dot(x, [a, b, c], transpose=True)
    assert_allclose(tenfold.multi_mode_product(x, [a, b, c], transpose=True), expected, rtol=1e-12)
    found = tenfold.multi_mode_product(x, [c.T, a[:, 0]], modes=[-1, 0])
    assert_allclose(found, np.einsum("ijk,i,kr->jr", x, a[:, 0], c), rtol=1e-12)
    with pytest.raises(ValueError, match="2 matrices for 1 modes"):
        tenfold.multi_mode_product(x, [a, b], modes=[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_product_is_a_writable_array_as_precise_as_its_input(x, dtype):
    product = tenfold.mode_product(x.astype(dtype), np.eye(17), 0)
    assert (type(product), product.dtype) == (np.ndarray, dtype)
    assert product.flags.writeable and product.flags.c_contiguous and not product.flags.owndata


def test_products_stay_on_the_device(x, rng, device):
    a, b = rng.random((5, 17)), rng.random((4, 13))
    placed = tenfold.to_device(x, device=device)
    product = tenfold.mode_product(tenfold.mode_product(placed, a, 0), b, 1)
    assert isinstance(product, tenfold.Tensor)
    assert_allclose(np.asarray(product), multi_mode_dot(x, [a, b]), rtol=1e-5)


def test_a_tensor_on_the_gpu_is_not_uploaded_again(rng):
    x = rng.random((30, 4000), np.float32)
    once = {"max_iter": 1, "tol": 0}
    from_host = tenfold.svd(x, 2, device="gpu", **once)
    resident = tenfold.svd(tenfold.to_device(x, "gpu"), 2, **once)
    assert resident.device == from_host.device
    assert resident.stats.bytes_uploaded <= from_host.stats.bytes_uploaded - x.nbytes


@pytest.mark.parametrize("mode", [0, -1, (0, -1)])
def test_svd_matches_lapack(x, device, mode):
    group = np.atleast_1d(mode)
    rows = np.prod(np.take(x.shape, group))
    matrix = np.moveaxis(x, group, range(len(group))).reshape(rows, -1)
    exact_u, exact_s, exact_vt = np.linalg.svd(matrix, full_matrices=False)
    u, s, vt = tenfold.svd(x, 3, mode, device=device)
    assert_allclose(s, exact_s[:3], rtol=1e-3)
    assert error(exact_u[:, :3] * exact_s[:3] @ exact_vt[:3], u * s @ vt) < 1e-3


def test_tucker_matches_tensorly_and_goes_into_it(x, device):
    model = tenfold.tucker(x, ranks=(4, 3, 5), device=device)
    found = error(x, tl.tucker_to_tensor(model))
    assert found <= 1.001 * error(x, tl.tucker_to_tensor(tucker(x, (4, 3, 5))))
    assert model.relative_error == pytest.approx(found, rel=1e-2)
    assert tl.tucker_tensor.TuckerTensor(model).rank == model.rank == (4, 3, 5)
    assert tl.tucker_mode_dot(model, np.ones((2, 17)), 0, copy=True).shape == (2, 13, 19)
    assert error(x, tl.tucker_to_tensor(tucker(x, model.rank, init=model))) <= 1.001 * found


def test_tucker_meets_an_error(x):
    model = tenfold.tucker(x, error=0.01)
    assert error(x, tl.tucker_to_tensor(model)) <= 0.01
    assert model.core.size < x.size / 10


def test_tucker_starts_from_any_form_of_a_model(x, tmp_path):
    model = tenfold.tucker(x, np.array([3, 3, 3]))
    model.save(tmp_path / "start.npz")
    starts = model, tmp_path / "start.npz", model.factors, tuple(model)
    cores = [tenfold.tucker(x, 3, init=start, max_iter=1, tol=0).core for start in starts]
    for core in cores:
        assert_array_equal(core, cores[0])


@pytest.mark.parametrize(("loss", "beta"), [("frobenius", 2), ("kl", 1), ("is", 0)])
def test_multiplicative_updates_match_scikit_learn(rng, device, loss, beta):
    x, w, h = (rng.random(shape) + 0.1 for shape in [(60, 20), (60, 3), (3, 20)])
    steps = {"solver": "mu", "max_iter": 10, "tol": 0}
    model = tenfold.nmf(x, 3, loss=loss, init=(w, h), device=device, **steps)
    w, h, _ = non_negative_factorization(x, w, h, 3, init="custom", beta_loss=beta, **steps)
    assert model.iterations == 10
    assert error(w @ h, model.w @ model.h) < 1e-4


@pytest.mark.parametrize("init", [None, "random"])
def test_default_nmf_fits_as_well_as_scikit_learn(rng, init):
    x = rng.random((200, 4)) ** 3 @ rng.random((4, 30)) ** 3 + 0.05 * rng.random((200, 30))
    w, h = tenfold.nmf(x, 4, init=init)
    their_w, their_h, _ = non_negative_factorization(x, n_components=4, max_iter=2000)
    assert min(w.min(), h.min()) >= 0
    assert error(x, w @ h) <= 1.01 * error(x, their_w @ their_h)


def test_tucker_constrains_the_modes_that_are_named(x):
    factors = tenfold.tucker(x, 3, nonnegative=[-1], max_iter=20, tol=0).factors
    assert factors[2].min() >= 0 > factors[0].min()
