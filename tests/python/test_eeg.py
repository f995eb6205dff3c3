"""The EEG steps and the wavelets, against MNE and planted signals."""

import mne
import numpy as np
import pytest
from mne.time_frequency import tfr_array_morlet

import tenfold

mne.set_log_level("error")

NAMES = ["Fz", "EOG1", "Cz", "Pz", "Oz", "C3"]
PLAIN = {"crop": 0, "decimate": 1, "baseline": None}


def worst(found, exact):
    return np.abs(np.asarray(found) - exact).max() / np.abs(exact).max()


def mne_amplitude(x, rate, freqs, cycles, decimate=1):
    """Channel x frequency x time (x trial), of channel x time (x trial)."""
    epochs = np.moveaxis(np.atleast_3d(x), 2, 0)
    power = tfr_array_morlet(epochs, rate, freqs, cycles, decim=decimate, output="power")
    return np.sqrt(np.moveaxis(power, 0, 3) if x.ndim == 3 else power[0])


@pytest.fixture
def edf(rng, tmp_path):
    """A minute at 200 Hz with events, of which the one at 30 s has a jolt after it."""
    x = 1e-5 * rng.normal(size=(6, 12000))
    x[2, 6050] = 5e-4
    raw = mne.io.RawArray(x, mne.create_info(NAMES, 200, "eeg"))
    onsets = [0.2, 10, 20.013, 30, 40, 40.5, 50, 59.5]
    labels = ["go", "go", "stop", "go", "go", "BAD_move", "stop", "go"]
    raw.set_annotations(mne.Annotations(onsets, [0, 0, 0, 0, 0, 0.2, 0, 0], labels))
    tenfold.write(raw, tmp_path / "rec.edf")
    return tmp_path / "rec.edf"


def read_raw(path):
    return mne.io.read_raw_edf(path, eog=["EOG1"], preload=True)


@pytest.mark.parametrize("rate", [100, 128, 250, 512.5, 1000])
@pytest.mark.parametrize("band", [(1, 40), (None, 30), (0.3, None), (8, 12), (13, 49)])
def test_the_filter_is_mnes(rng, rate, band):
    x = rng.normal(size=(3, 20011)).cumsum(1) + 1e3
    exact = mne.filter.filter_data(x, rate, *band)
    assert worst(tenfold.prepare_eeg(x, rate=rate, band=band), exact) < 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_the_wavelets_are_mnes(seed):
    rng = np.random.default_rng(seed)
    rate, step = rng.uniform(100, 300), int(rng.choice([1, 2, 3, 7, 13]))
    freqs = np.sort(rng.uniform(3, 48, 4))
    cycles = rng.uniform(1.5, 7, 4)
    shape = (rng.integers(1, 20), rng.integers(1500, 9000), *[2] * (seed % 2))
    x = np.asarray(1e-5 * rng.normal(size=shape), order="CF"[seed // 2 % 2])
    settings = PLAIN | {"decimate": step, "cycles": cycles}
    found = np.asarray(tenfold.tfr(x, freqs, rate=rate, **settings))
    exact = mne_amplitude(x, rate, freqs, cycles, step)
    edge = int(5 * rate * (cycles / (2 * np.pi * freqs)).max()) // step + 1
    assert found.shape == exact.shape
    assert worst(found[:, :, edge:-edge], exact[:, :, edge:-edge]) < 1e-5


def test_an_offset_or_a_tiny_unit_changes_nothing(rng):
    x = rng.normal(size=(2, 3000))
    exact = np.asarray(tenfold.tfr(x, [4, 20], rate=100, measure="power"))
    assert worst(tenfold.tfr(1e-13 * (x + 1e5), [4, 20], rate=100, measure="power"), exact) < 1e-5


def test_blocks_are_those_of_the_whole(rng):
    y = tenfold.tfr(rng.normal(size=(40, 30000)), [5, 9, 30], rate=100, decimate=1)
    assert y.size > 2**21
    np.testing.assert_array_equal(y[3, :, 4000:9000], np.asarray(y)[3, :, 4000:9000])


def test_a_chain_of_steps_is_mnes(edf):
    steps = {"band": (1, 40), "reference": "average", "window": (-0.5, 1), "reject": "200uV"}
    found = tenfold.prepare_eeg(edf, epochs=["go", "stop"], **steps)
    raw = read_raw(edf).pick("eeg").filter(1, 40).set_eeg_reference()
    events, codes = mne.events_from_annotations(raw)
    exact = mne.Epochs(raw, events, codes, -0.5, 1, baseline=None, reject={"eeg": 200e-6})
    assert worst(found, exact.get_data().transpose(1, 2, 0)) < 1e-6
    channel, time, trial = found.axes
    assert channel.labels == exact.ch_names
    np.testing.assert_allclose(time.coordinates, exact.times, atol=1e-12)
    assert trial.labels == ["go", "stop", "stop"]
    assert "EOG1" in found.notes[0]
    assert "3 of 7" in found.notes[1]
    assert found.notes[2] == "rejected 1 of 4 trials"


def test_channels_and_references(edf):
    x = np.asarray(tenfold.open(edf))
    assert len(x) == 6
    np.testing.assert_array_equal(tenfold.prepare_eeg(edf, channels="all"), x)
    found = tenfold.prepare_eeg(edf, channels=["oz", "EOG1"], reference=["Cz", "Pz"])
    assert found.axes[0].labels == ["Oz", "EOG1"]
    assert worst(found, np.stack([x[4] - (x[2] + x[3]) / 2, x[1]])) < 1e-6


def test_channels_are_picked_by_type_too(edf):
    assert tenfold.prepare_eeg(edf, channels="EOG,Cz").axes[0].labels == ["EOG1", "Cz"]
    assert tenfold.open(edf, channels="EOG,Cz").axes[0].labels == ["EOG1", "Cz"]


def test_no_epoch_spans_a_pause_of_brainvision(rng):
    raw = mne.io.RawArray(rng.normal(size=(2, 2000)), mne.create_info(2, 100, "eeg"))
    raw.set_annotations(mne.Annotations([3, 10, 11], 0, ["go", "go", "New Segment/"]))
    assert tenfold.prepare_eeg(raw, epochs="go").shape[2] == 1


def test_a_window_moves_the_events(edf):
    found = tenfold.prepare_eeg(edf, window=(15, 35))
    assert found.shape == (5, 4001)
    assert found.axes[1].coordinates[0] == 15
    assert [event["onset"] for event in found.metadata["events"]] == pytest.approx([5.013, 15])


def test_epochs_that_are_cut_here_have_no_edges(edf):
    found = tenfold.tfr(edf, [3, 12], epochs="stop", window=(-0.2, 0.3), decimate=1, baseline=None)
    x = read_raw(edf).get_data("eeg")
    exact = mne_amplitude(x, 200, np.array([3.0, 12.0]), [3, 6])
    assert worst(found, np.stack([exact[..., at - 40 : at + 61] for at in (4003, 10000)], 3)) < 1e-5


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("measure", ["amplitude", "power", "db"])
def test_baselines_measures_and_means(rng, measure, average):
    info = mne.create_info(["Cz", "Pz", "Oz"], 100, "eeg")
    epochs = mne.EpochsArray(rng.normal(size=(5, 3, 400)), info, tmin=-1.5)
    found = tenfold.tfr(epochs, [6, 20], measure=measure, average=average)
    plain = tenfold.tfr(epochs, [6, 20], baseline=None)
    exact = np.asarray(plain, float) ** (1 if measure == "amplitude" else 2)
    exact /= exact[:, :, plain.axes[2].coordinates < 1e-9].mean((2, 3), keepdims=True)
    exact = exact.mean(3) if average else exact
    assert worst(found, 10 * np.log10(exact) if measure == "db" else exact) < 1e-5


def test_a_baseline_that_is_cropped_away_becomes_the_whole_time(rng):
    info = mne.create_info(2, 100, "eeg")
    found = tenfold.tfr(mne.EpochsArray(rng.normal(size=(5, 2, 200)), info, tmin=-0.2), [4])
    assert np.asarray(found).mean() == pytest.approx(1)
    assert "all of that is the baseline" in found.notes[0]


def test_a_flat_channel_stays_finite(rng):
    x = rng.normal(size=(2, 1000))
    x[1] = 0.1
    found = np.asarray(tenfold.tfr(x, [10], rate=100))
    assert found[0].mean() == pytest.approx(1)
    assert not found[1].any()


def test_standard_positions_are_those_of_the_spherical_1005_system():
    exact = mne.channels.make_standard_montage("spherical_1005").get_positions()["ch_pos"]
    raw = mne.io.RawArray(np.zeros((len(exact), 2)), mne.create_info(list(exact), 100, "eeg"))
    found = tenfold.prepare_eeg(raw, montage="10-05").axes[0].positions
    unit = np.array([place / np.linalg.norm(place) for place in exact.values()])
    np.testing.assert_allclose(found, unit, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cap.locs", "1 0 0.5 Fpz.\n2 90 0.5 T8..\n3 0 0.7 HEOG\n"),
        ("cap.csv", "\ufeffMy cap\nname;x;y;z\n\nFpz;0;1,0;0\nT8;1;0;0\nHEOG;0;1;-1\n"),
        ("cap.sfp", "FidNz 0 9 0\nFpz  0 1 0\nT8\t1\t0\t0\r\nHEOG 0 1 -1\n"),
    ],
)
def test_a_montage_file_names_and_places_channels(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    channel = tenfold.prepare_eeg(np.eye(3), montage=tmp_path / name).axes[0]
    assert channel.labels == ["Fpz", "T8"]
    np.testing.assert_allclose(channel.positions, [[0, 1, 0], [1, 0, 0]], atol=1e-12)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"freqs": [120]}, "half the sampling rate"),
        ({"freqs": []}, "frequencies"),
        ({"freqs": [1e-9]}, "longer than"),
        ({"cycles": [1, 2]}, "one for each"),
        ({"cycles": -1}, "too few"),
        ({"crop": 40}, "leaves nothing"),
        ({"decimate": 0}, "decimate"),
        ({"baseline": (-5, -4)}, "baseline"),
        ({"band": (40, 1)}, "low to high"),
        ({"band": (1e-9, 40)}, "far longer"),
        ({"rate": 100}, "sampled at 200"),
        ({"channels": ["T7"]}, "no channel `T7`"),
        ({"epochs": "rest"}, "no event `rest`, only BAD_move, go, stop"),
        ({"epochs": "go", "window": (-200, 800)}, "in seconds"),
        ({"reject": 1e-4}, "cut epochs first"),
        ({"epochs": "go", "reject": 150}, "150uV"),
        ({"epochs": "go", "reject": "1uV"}, "every trial"),
        ({"center": 0}, "decomposition"),
    ],
)
def test_bad_settings_name_their_cause(edf, settings, cause):
    with pytest.raises(ValueError, match=cause):
        tenfold.tfr(edf, **{"freqs": [10]} | settings)


def test_bad_arrays_name_their_cause():
    x = np.ones((3, 500))
    with pytest.raises(ValueError, match="sampling rate"):
        tenfold.tfr(x, [10])
    x[1, 77] = np.nan
    with pytest.raises(ValueError, match=r"NaN at index \[1, 77\]"):
        tenfold.tfr(x, [10], rate=100)


def test_real_epochs_give_an_alpha_component_and_no_single_trial(test_data):
    y = tenfold.tfr(test_data / "real/eeg/eeglab_data_epochs_ica.set", "2:40:20")
    model = tenfold.cp(y, 6, nonnegative=True)
    channel, frequency, _, trial = model.factors
    alpha = y.axes[1].coordinates[frequency.argmax(0)] == 10
    assert any(y.axes[0].labels[at][0] in "PO" for at in channel.argmax(0)[alpha])
    assert (trial**2 / (trial**2).sum(0)).max() < 0.25
    assert model.report().count('alt="scalp map"') == 6
