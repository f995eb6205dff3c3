"""A recording gives the same model through each interface, and new data is treated as it was."""

import pickle

import mne
import numpy as np
import pytest

import tenfold

mne.set_log_level("error")

NAMES = ["Fz", "EOG", "Cz", "Pz", "Oz"]
STEPS = {"band": (1, 30), "reference": "average"}
FLAGS = "--band 1:30 --reference average"


@pytest.fixture(autouse=True)
def files(rng, tmp_path, monkeypatch):
    """Two recordings, and the second again with its channels in another order."""
    monkeypatch.chdir(tmp_path)
    mixing = 1e-5 * rng.normal(size=(5, 5))
    for name in "old", "new":
        volts = mixing @ rng.laplace(size=(5, 4000)) + 1e-4 * rng.random((5, 1))
        raw = mne.io.RawArray(volts, mne.create_info(NAMES, 100, "eeg"))
        raw.set_annotations(mne.Annotations(np.arange(3, 36, 4), 0, "go"))
        tenfold.write(raw, f"{name}.edf")
    tenfold.write(raw.reorder_channels(NAMES[::-1]), "turned.edf")


def test_a_path_gives_the_model_of_the_command(command):
    command("svd old.edf --rank 2 -o model.npz")
    theirs, ours = tenfold.load("model.npz"), tenfold.svd("old.edf", 2)
    assert ours.axes[0].labels == ["Fz", "Cz", "Pz", "Oz"]
    assert "EOG" in ours.notes[-1]
    assert (ours.settings, ours.notes) == (theirs.settings, theirs.notes)
    np.testing.assert_array_equal(ours.u, theirs.u)
    assert tenfold.cp("old.edf", 1).shape[0] == tenfold.tucker("old.edf", 1).shape[0] == 4
    assert tenfold.prepare("old.edf").shape[0] == 4
    assert len(tenfold.RunningPCA(4).add("old.edf").add("new.edf").mean) == 4
    assert len(tenfold.svd(tenfold.open("old.edf"), 2).u) == 5


@pytest.mark.parametrize("new", ["new.edf", "turned.edf"])
def test_a_model_repeats_its_eeg_steps(command, new):
    command(f"pca old.edf --components 3 {FLAGS} -o model.npz")
    ours = tenfold.pca(tenfold.prepare_eeg("old.edf", **STEPS), 3)
    values = mne.io.read_raw("new.edf", preload=True).drop_channels("EOG")
    values = values.filter(1, 30).set_eeg_reference().get_data()
    exact = ours.components @ (values - ours.mean[:, None])

    command(f"transform model.npz {new} -o scores.npy")
    models = ours, tenfold.load("model.npz"), pickle.loads(pickle.dumps(ours))
    prepared = tenfold.prepare_eeg(new, channels="Fz,Cz,Pz,Oz", **STEPS)
    found = [model.transform(x) for model in models for x in (new, mne.io.read_raw(new), prepared)]
    for scores in np.load("scores.npy"), *found:
        np.testing.assert_allclose(scores, exact, atol=1e-5 * abs(exact).max())


def test_every_step_survives_the_model_file():
    steps = {"reference": ["Cz", "Pz"], "epochs": "go", "window": (None, 1), "reject": "900uV"}
    filtered = tenfold.prepare_eeg("old.edf", band=(None, 20), montage="10-05")
    trials = tenfold.prepare_eeg(filtered, **steps)
    tenfold.pca(trials, 2).save("model.npz")
    model = tenfold.load("model.npz")
    np.testing.assert_array_equal(model.transform("old.edf"), model.transform(trials))
    assert model.transform("new.edf").shape == (2, 201, 9)


def test_other_steps_or_channels_are_refused(command):
    model = tenfold.ica(clean := tenfold.prepare_eeg("old.edf", **STEPS))
    model.save("model.npz")
    with pytest.raises(ValueError, match="fitted with the band 1:30, which"):
        model.sources(tenfold.prepare_eeg("new.edf", reference="average"))
    with pytest.raises(ValueError, match="the reference average and the band 1:30"):
        model.sources(np.asarray(clean))
    turned = tenfold.prepare_eeg("turned.edf", **STEPS)
    for apply in model.sources, lambda x: model.remove(x, 0):
        with pytest.raises(ValueError, match="channel 0 is Oz, and the model's is Fz"):
            apply(turned)
    assert "the reference average" in command("transform model.npz new.edf --band 1:30 -o y.npy", 1)


def test_ica_of_filtered_data_cleans_unfiltered_data():
    model = tenfold.ica(tenfold.prepare_eeg("old.edf", **STEPS))
    plain = tenfold.prepare_eeg("old.edf", reference="average")
    sources = model.unmixing[:1] @ (np.asarray(plain) - model.mean[:, None])
    np.testing.assert_allclose(
        model.remove(plain, 0), plain - model.mixing[:, :1] @ sources, atol=1e-9
    )
    with pytest.raises(ValueError, match="the reference average, which"):
        model.remove(tenfold.prepare_eeg("old.edf"), 0)


def test_a_running_pca_repeats_the_steps_of_its_first_batch(command):
    command(f"running-pca add set.npz old.edf {FLAGS}")
    command("running-pca add set.npz turned.edf")
    command("running-pca fit set.npz -o model.npz")
    both = [tenfold.prepare_eeg(name, **STEPS) for name in ("old.edf", "new.edf")]
    ours = tenfold.RunningPCA(4).add(both[0]).add("turned.edf").fit()
    exact = np.linalg.eigvalsh(np.cov(np.hstack(both)))[::-1]
    for model in ours, tenfold.load("model.npz"):
        np.testing.assert_allclose(model.explained_variance[:3], exact[:3], rtol=1e-5)
        assert model.settings["eeg"][0]["band"] == [1, 30]


def test_other_frequencies_units_or_columns_are_refused(tmp_path):
    def wavelets(freqs, **settings):
        return tenfold.tfr("old.edf", freqs, epochs="go", decimate=10, **settings)

    model = tenfold.tucker(wavelets([6, 10], baseline=None), 2)
    with pytest.raises(ValueError, match="frequency 1 is 12, and the model's is 10"):
        model.transform(wavelets([6, 12], baseline=None), 3)
    with pytest.raises(ValueError, match="in dB, and the model's were in V"):
        model.transform(wavelets([6, 10], measure="db"), 3)

    (tmp_path / "old.csv").write_text("id,a,b\np,1,2\nq,3,5\nr,0,1")
    (tmp_path / "new.csv").write_text("id,a,b\ns,1,2\nt,3,5\nu,0,1")
    (tmp_path / "turned.csv").write_text("id,b,a\ns,2,1\nt,5,3")
    model = tenfold.pca("old.csv")
    np.testing.assert_array_equal(model.transform("new.csv"), model.transform("old.csv"))
    with pytest.raises(ValueError, match="column 0 is b, and the model's is a"):
        model.transform("turned.csv")
