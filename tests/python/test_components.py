import pickle

import numpy as np
import pytest

import tenfold


def mixture(rng, flat=4, peaked=6, samples=20_000):
    sources = np.r_[rng.uniform(-1, 1, (flat, samples)), rng.laplace(size=(peaked, samples))]
    mixing = rng.normal(size=(len(sources),) * 2)
    return mixing @ sources, mixing * sources.std(1)


def amari(unmixing, mixing):
    overlap = np.abs(unmixing @ mixing)
    overlap /= np.linalg.norm(overlap, axis=1, keepdims=True)
    return sum((overlap.sum(axis) / overlap.max(axis) - 1).sum() for axis in (0, 1))


def information_reduction(x, unmixing):
    def entropy(values):
        counts, edges = np.histogram(values, 200)
        shares = counts[counts > 0] / counts.sum()
        return np.log2(edges[1] - edges[0]) - shares @ np.log2(shares)

    volume = np.linalg.slogdet(unmixing)[1] / np.log(2)
    return volume + sum(map(entropy, x)) - sum(map(entropy, unmixing @ x))


@pytest.fixture
def raw(test_data):
    mne = pytest.importorskip("mne")
    path = test_data / "real/eeg/eeglab_data.set"
    return mne.io.read_raw_eeglab(path, preload=True, verbose="error")


@pytest.mark.parametrize("shape", [(3000, 12), (30, 800), (1500, 600)])
def test_pca_agrees_with_numpy(rng, shape):
    x = (rng.normal(size=shape) * np.geomspace(5, 0.1, shape[1]) + 1e4).astype(np.float32)
    model = tenfold.pca(x, 5)
    centred = x - x.mean(0, dtype=np.float64)
    exact = np.linalg.svd(centred, compute_uv=False) ** 2 / (len(x) - 1)
    np.testing.assert_allclose(model.explained_variance, exact[:5], rtol=1e-4)
    np.testing.assert_allclose(model.explained_variance_ratio, exact[:5] / exact.sum(), rtol=1e-4)
    np.testing.assert_allclose(model.transform(x), centred @ model.components.T, atol=1e-3)
    assert model.transform(x[0]).shape == (5,)


def test_the_evidence_is_that_of_scikit_learn(rng):
    peer = pytest.importorskip("sklearn.decomposition")
    for _ in range(10):
        x = rng.normal(size=(80, 15)) * np.maximum(np.geomspace(3, 0.3, 15), 1)
        assert len(tenfold.pca(x, "auto").components) == peer.PCA("mle").fit(x).n_components_
        assert len(tenfold.pca(x, 0.8).components) == peer.PCA(0.8).fit(x).n_components_


def test_a_model_with_no_components_still_works(rng, tmp_path):
    x = rng.normal(size=(500, 6))
    tenfold.pca(x, "auto").save(tmp_path / "noise.npz")
    model = tenfold.load(tmp_path / "noise.npz")
    assert model.transform(x).shape == (500, 0)
    np.testing.assert_allclose(model.inverse_transform(model.transform(x))[7], x.mean(0))


def test_running_pca_resumes_and_merges(rng, tmp_path, device):
    x = rng.normal(size=(300, 4)) @ rng.normal(size=(4, 4)) + 1e3
    tenfold.RunningPCA(4).add(x[:100], device=device).save(tmp_path / "set.npz")
    running = tenfold.load(tmp_path / "set.npz")
    running.merge(pickle.loads(pickle.dumps(tenfold.RunningPCA(4).add(x[100:], device=device))))
    running.remove(x[0]).remove(x[1:50], device=device).add(x[:0])
    exact = np.linalg.eigvalsh(np.cov(x[50:].T))[::-1]
    assert running.samples == 250
    np.testing.assert_allclose(running.fit(3).explained_variance, exact[:3], rtol=1e-4)
    with pytest.raises(ValueError, match="has 4 variables"):
        running.add(x[:, :3])


def test_ica_is_as_accurate_as_its_peers(rng):
    peer, picard = map(pytest.importorskip, ["sklearn.decomposition", "picard"])
    x, mixing = mixture(rng)
    whitening, w, _ = picard.picard(x, ortho=False, extended=True, tol=1e-5, random_state=0)
    assert amari(tenfold.ica(x).unmixing, mixing) <= 1.1 * amari(w @ whitening, mixing)
    theirs = peer.FastICA(random_state=0).fit(x.T).components_
    assert amari(tenfold.ica(x, method="fastica").unmixing, mixing) <= 1.1 * amari(theirs, mixing)


def test_ica_warns_and_goes_on(rng):
    x, mixing = mixture(rng, samples=3000)
    with pytest.warns(tenfold.ConvergenceWarning):
        early = tenfold.ica(x, max_iter=2)
    assert amari(tenfold.ica(x, init=early).unmixing, mixing) < amari(early.unmixing, mixing)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_ica_of_real_eeg_finds_the_blinks(raw, device):
    x = raw.get_data()
    model = tenfold.ica(x, device=device)
    assert information_reduction(x, model.unmixing) >= 50.6

    def excursion(channel):
        return np.abs(channel - np.median(channel)).max()

    # The first channel is FPz, and the last lies at the back of the head.
    cleaned = model.remove(x, np.abs(model.mixing[0]).argmax())
    assert excursion(cleaned[0]) < 0.5 * excursion(x[0])
    assert np.corrcoef(cleaned[-1], x[-1])[0, 1] > 0.99


def test_mwca_unpacks_and_leaves_modes_whole(rng):
    x = np.einsum("ir,jr,kr->ijk", rng.normal(size=(9, 2)), rng.random((8, 2)), rng.random((7, 2)))
    model = tenfold.mwca(x, (2, 2, None), ("pca", "nmf", None))
    core, factors = model
    assert core.shape == (2, 2, 7) and factors[1].min() >= 0
    np.testing.assert_allclose(np.einsum("abc,ia,jb,kc->ijk", core, *factors), x, atol=5e-3)
    with pytest.raises(ValueError, match="not `svd`"):
        tenfold.mwca(x, 2, "svd")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["PCA", "NMF", "FastICA"])
def test_estimators_pass_the_checks_of_scikit_learn(name):
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    import tenfold.sklearn

    checks.check_estimator(getattr(tenfold.sklearn, name)())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("epoched", [False, True])
def test_mne_gets_an_ica_that_it_can_apply(rng, epoched, tmp_path):
    mne = pytest.importorskip("mne")
    from tenfold.mne import fit_ica

    x, mixing = mixture(rng, 2, 6, 10_000)
    units = np.array([1e-5] * 4 + [1e-13] * 4)[:, None]
    values = np.r_[x * units, rng.normal(size=(2, 10_000))]
    values[:, 2000:2100] *= rng.normal(size=(10, 100)) * 1e3
    info = mne.create_info(10, 100.0, ["eeg"] * 4 + ["mag"] * 4 + ["eog", "eeg"])
    info["bads"] = ["9"]
    inst = mne.io.RawArray(values, info).set_annotations(mne.Annotations(20, 1, "BAD_move"))
    if epoched:
        inst = mne.make_fixed_length_epochs(inst, 2.0, preload=True)

    fit_ica(inst).save(tmp_path / "one-ica.fif")
    ica = mne.preprocessing.read_ica(tmp_path / "one-ica.fif")
    assert ica.ch_names == list("01234567")
    unmixing = ica.unmixing_matrix_ @ ica.pca_components_ / ica.pre_whitener_.T
    assert amari(unmixing, mixing * units) < 2.5
    before = inst.get_data()
    np.testing.assert_allclose(
        ica.apply(inst.copy()).get_data()[..., :8, :50] / units,
        before[..., :8, :50] / units,
        atol=1e-3,
    )
    left = ica.get_sources(ica.apply(inst.copy(), exclude=[1])).get_data()[..., :50]
    assert left[..., 1, :].std() < 1e-3 < left[..., 0, :].std()
