import pickle

import numpy as np
import pytest

import tenfold


@pytest.fixture
def planted():
    x = np.random.default_rng(0).normal(size=(120, 40))
    x[10:30, 5:13] += np.linspace(4, 9, 8)
    return x


def test_a_cocluster_indexes_its_block(planted):
    planted[12, 6] = -1
    (found,) = tenfold.cocluster(planted, missing=-1).coclusters
    np.testing.assert_array_equal(planted[np.ix_(*found.indices)], planted[10:30, 5:13])
    assert (found.kind, found.constant_along) == ("constant_along", (0,))
    assert found.labels == (None, None)
    assert found.score > 100
    assert found.picture.shape == (20, 8)


def test_the_model_is_saved_loaded_and_pickled(planted, tmp_path):
    model = tenfold.cocluster(planted, detector="hough")
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        assert file["indices_0_1"].dtype == np.int64
    for again in (tenfold.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert again.coclusters[0].indices[1].tolist() == list(range(5, 13))
        assert again.coclusters[0].score == model.coclusters[0].score


def test_noise_has_none_and_an_empty_model_loads(tmp_path):
    tenfold.cocluster(np.random.default_rng(1).poisson(3, (30, 20, 10))).save(tmp_path / "m.npz")
    assert tenfold.load(tmp_path / "m.npz").coclusters == []


def test_classes_may_be_names_numbers_or_flags(planted):
    inside = (np.arange(120) >= 10) & (np.arange(120) < 30)
    for classes in (inside, inside * 2.5, np.where(inside, "ill", "well").tolist()):
        assert tenfold.select_features(planted, classes).tolist() == list(range(5, 13))
    assert tenfold.select_features(planted.T, inside, mode=-1).tolist() == list(range(5, 13))


def test_bad_settings_raise(planted):
    with pytest.raises(ValueError, match="detector"):
        tenfold.cocluster(planted, detector="other")
    with pytest.raises(ValueError, match="one class for each sample"):
        tenfold.select_features(planted, np.zeros((120, 2)))
