"""Recordings that other programs write, against what MNE reads from them."""

import datetime

import numpy as np
import pytest
import scipy.io

import tenfold

mne = pytest.importorskip("mne")
mne.set_log_level("error")

NAMES = ["Fz", "Cz", "Pz", "VEOG", "ECG"]


@pytest.fixture
def raw(rng):
    info = mne.create_info(NAMES, 128.0, ["eeg"] * 3 + ["eog", "ecg"])
    raw = mne.io.RawArray(rng.standard_normal((5, 640)) * 2e-5, info, first_samp=256)
    raw.set_meas_date(datetime.datetime(2021, 3, 4, 5, 6, 7, tzinfo=datetime.timezone.utc))
    raw.set_annotations(mne.Annotations([0.5, 2.25], [0, 1], ["go: left", "Grüße"]))
    return raw.set_montage("standard_1020")


def events(x):
    return [(e["onset"], e["duration"], e["label"]) for e in x.metadata.get("events", [])]


def assert_as_mne(path, **selection):
    x, theirs = tenfold.open(path, **selection), mne.io.read_raw(path)
    theirs.pick([i for i, kind in enumerate(theirs.get_channel_types()) if kind != "stim"])
    values = theirs.get_data()
    np.testing.assert_allclose(x, values, rtol=1e-6, atol=1e-9 * abs(values).max())
    np.testing.assert_array_equal(x[1:3, 7:300], np.asarray(x)[1:3, 7:300])
    assert x.axes[0].labels == theirs.ch_names
    assert x.axes[1].step == pytest.approx(1 / theirs.info["sfreq"])
    marks = [
        (
            pytest.approx(mark["onset"] - theirs.first_time, abs=1e-5),
            pytest.approx(mark["duration"], abs=1e-5),
            mark["description"],
        )
        for mark in theirs.annotations
    ]
    assert [event for event in events(x) if not event[2].isdigit()] == marks
    return x


@pytest.mark.parametrize("name", ["x.edf", "x.bdf", "x.vhdr", "x.set"])
def test_what_mne_exports(tmp_path, raw, name):
    raw.export(tmp_path / name)
    x = assert_as_mne(tmp_path / name)
    assert x.metadata["axes"][0]["types"] == ["eeg"] * 3 + ["eog", "ecg"]
    assert x.metadata["unit"] == "V"
    picked = tenfold.open(tmp_path / name, channels=["ecg", "cz", "Fz"])
    np.testing.assert_array_equal(picked, np.asarray(x)[[4, 1, 0]])
    with pytest.raises(ValueError, match=r"no channel \"Oz\"; there are Fz, Cz"):
        tenfold.open(tmp_path / name, channels="Oz")


@pytest.mark.parametrize("kind", ["short", "int", "single", "double"])
def test_fif(tmp_path, raw, kind):
    raw.rename_channels({"Pz": "a name of over sixteen letters"})
    raw.apply_function(lambda values: values * 1e7, picks="all")
    codes = np.zeros((1, raw.n_times))
    codes[0, 64:70], codes[0, 320:330] = 5, 9
    line = mne.io.RawArray(codes, mne.create_info(["STI 014"], 128.0, "stim"), first_samp=256)
    raw.add_channels([line], force_update_info=True).save(tmp_path / "x_raw.fif", fmt=kind)
    x = assert_as_mne(tmp_path / "x_raw.fif")
    assert [(e[0], e[2]) for e in events(x) if e[2].isdigit()] == [(0.5, "5"), (2.5, "9")]
    np.testing.assert_allclose(x.axes[0].positions[0], raw.info["chs"][0]["loc"][:3], rtol=1e-6)


def test_fif_that_is_split_or_gzipped(tmp_path, rng):
    info = mne.create_info(["MEG 1", "MEG 2", "E"], 1000.0, ["mag", "grad", "eeg"])
    raw = mne.io.RawArray(rng.standard_normal((3, 40_000)), info)
    assert len(raw.save(tmp_path / "x_raw.fif", split_size="1.2MB")) > 1
    x = assert_as_mne(tmp_path / "x_raw.fif")
    assert x.metadata["axes"][0]["value_units"] == ["T", "T/m", "V"]
    raw.save(tmp_path / "y_raw.fif.gz")
    np.testing.assert_array_equal(tenfold.open(tmp_path / "y_raw.fif.gz"), x)


def brainvision(folder, common, rest, data):
    (folder / "x.eeg").write_bytes(data)
    (folder / "x.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\r\n[Common Infos]\r\n"
        f"NumberOfChannels=2\r\nSamplingInterval=2000\r\n{common}\r\n{rest}\r\n"
        "[Channel Infos]\r\nCh1=a\\1b,,0.5,µV\r\nCh2=c,,2,mV\r\n",
        encoding="latin-1",
    )
    return folder / "x.vhdr"


@pytest.mark.parametrize("orientation", ["MULTIPLEXED", "VECTORIZED"])
@pytest.mark.parametrize("kind", ["<i2", "<u2", "<i4", "<f4", ">i2", "text"])
def test_brainvision_layouts(tmp_path, kind, orientation):
    stored = np.arange(1, 11).reshape(2, 5)
    ordered = stored.T if orientation == "MULTIPLEXED" else stored
    common = f"DataFile=C:\\old\\name.eeg\r\nDataOrientation={orientation}\r\n"
    if kind == "text":
        lines = ["title"] + ["name " + " ".join(f"{v},0" for v in row) for row in ordered]
        rest = (
            "DataFormat=ASCII\r\n[ASCII Infos]\r\nDecimalSymbol=,\r\nSkipLines=1\r\nSkipColumns=1"
        )
        data = "\r\n".join(lines).encode()
    else:
        name = {"i2": "INT_16", "u2": "UINT_16", "i4": "INT_32", "f4": "IEEE_FLOAT_32"}[kind[1:]]
        order = "YES" if kind[0] == ">" else "NO"
        rest = f"[Binary Infos]\r\nBinaryFormat={name}\r\nUseBigEndianOrder={order}"
        data = ordered.astype(kind).tobytes()
    header = brainvision(tmp_path, common, rest, data)
    for path in header, tmp_path / "x.eeg":
        x = tenfold.open(path)
        np.testing.assert_allclose(x, stored * [[0.5e-6], [2e-3]], rtol=1e-12)
        assert x.axes[0].labels == ["a,b", "c"]
    np.testing.assert_allclose(tenfold.open(header, channels="c"), stored[1:] * 2e-3, rtol=1e-12)


def test_a_header_cannot_reach_outside_its_folder(tmp_path):
    (tmp_path / "secret.eeg").write_bytes(bytes(8))
    (inner := tmp_path / "inner").mkdir()
    for name in "../secret.eeg", tmp_path / "secret.eeg":
        header = brainvision(inner, f"DataFile={name}", "", b"")
        (inner / "x.eeg").unlink()
        with pytest.raises(ValueError, match=r"secret\.eeg\", which is not in its folder"):
            tenfold.open(header)


@pytest.mark.parametrize("saved", ["inside", "compressed", "fdt", "flat", "hdf5"])
def test_eeglab_epochs(tmp_path, rng, saved):
    data = rng.standard_normal((2, 10, 3)).astype("f4")
    places = [("Fz", 1.0, 0.0, 1.0), ("T8", 0.0, -1.0, 0.0)]
    marks = [("a", 3.0), (7.0, 6.0), (12.0, 13.0), ("a", 23.0)]
    eeg = {"nbchan": 2.0, "pnts": 10.0, "trials": 3.0, "srate": 10.0, "xmin": -0.2, "data": data}
    eeg["chanlocs"] = np.array(places, [(name, "O") for name in ("labels", "X", "Y", "Z")])
    eeg["event"] = np.array(marks, [("type", "O"), ("latency", "O")])
    if saved == "fdt":
        data.ravel("F").tofile(tmp_path / "x.fdt")
        eeg["data"] = "its name before.fdt"
    if saved == "hdf5":
        options = {"appendmat": False, "store_python_metadata": False}
        pytest.importorskip("hdf5storage").savemat(str(tmp_path / "x.set"), {"EEG": eeg}, **options)
    else:
        variables = eeg if saved == "flat" else {"EEG": eeg}
        scipy.io.savemat(tmp_path / "x.set", variables, do_compression=saved == "compressed")
    x = tenfold.open(tmp_path / "x.set")
    np.testing.assert_allclose(x, data.astype(float) * 1e-6, rtol=1e-12)
    assert x.axes[0].positions == [[0, 1, 1], [1, 0, 0]]
    assert x.axes[1].coordinates[2] == pytest.approx(0)
    assert x.axes[2].labels == ["a", "12", "a"]

    tenfold.write(x, tmp_path / "joined.edf")
    joined = mne.io.read_raw(tmp_path / "joined.edf").get_data()
    np.testing.assert_allclose(joined, data.reshape(2, 30, order="F") * 1e-6, atol=1e-10)


def test_edf_of_mixed_rates_gaps_and_triggers(tmp_path):
    edfio = pytest.importorskip("edfio")
    codes = np.zeros(40)
    codes[15:17] = 3
    whole = {"physical_range": (-32768, 32767)}
    signals = [
        edfio.EdfSignal(np.arange(40.0), 10, label="fast", physical_dimension="mV", **whole),
        edfio.EdfSignal(np.arange(8.0), 2, label="slow", physical_dimension="degC", **whole),
        edfio.EdfSignal(codes, 10, label="Status", **whole),
    ]
    content = edfio.Edf(signals, annotations=[edfio.EdfAnnotation(3.5, None, "late")]).to_bytes()
    for old, new in (
        ("EDF+C", "EDF+D"),
        ("+2\x14", "+7\x14"),
        ("+3\x14", "+8\x14"),
        ("+3.5", "+8.5"),
    ):
        content = content.replace(old.encode(), new.encode())
    (path := tmp_path / "x.edf").write_bytes(content)
    with pytest.raises(ValueError, match=r"10 Hz \(fast\); 2 Hz \(slow\).*--channels"):
        tenfold.open(path)
    x = tenfold.open(path, channels="10Hz")
    np.testing.assert_allclose(x, [np.arange(40) * 1e-3])
    assert events(x) == [(1.5, 0.2, "3"), (2, 0, "boundary"), (3.5, 0, "late")]
    assert tenfold.open(path, channels="slow").metadata["unit"] == "degC"


@pytest.mark.parametrize("ending", ["edf", "bdf"])
@pytest.mark.parametrize(("rate", "samples"), [(128, 640), (250, 997), (256, 997), (600.615, 1200)])
def test_mne_reads_what_is_written(tmp_path, raw, rng, ending, rate, samples):
    values = rng.standard_normal((5, samples)) * 2e-5 + 0.01
    values[2] = 0
    source = mne.io.RawArray(values, mne.create_info(NAMES, rate, "eeg"))
    source.set_annotations(mne.Annotations([0.5, 1.25], [0, 0.5], ["go", "Grüße"]))
    source.save(tmp_path / "x_raw.fif", fmt="double")
    tenfold.write(tmp_path / "x_raw.fif", path := tmp_path / f"x.{ending}")
    assert_as_mne(path)
    back = mne.io.read_raw(path)
    step = np.ptp(values, axis=1).max() / (65535 if ending == "edf" else 2**24)
    np.testing.assert_allclose(back.get_data()[:, :samples], values, atol=0.51 * step, rtol=0)
    assert back.ch_names == NAMES
    assert back.info["sfreq"] == pytest.approx(rate, rel=1e-7)
    padding = ["BAD_ACQ_SKIP"] * int(back.n_times > samples)
    assert list(back.annotations.description) == ["go", "Grüße", *padding]
    assert not padding or rate not in (128, 250)


def test_the_start_time_is_kept_and_the_input_is_safe(tmp_path, raw):
    raw.export(path := tmp_path / "x.edf")
    tenfold.write(2 * np.asarray(tenfold.open(path)), tmp_path / "y.edf", like=path)
    before, after = (mne.io.read_raw(tmp_path / name) for name in ("x.edf", "y.edf"))
    assert after.info["meas_date"] == before.info["meas_date"]
    np.testing.assert_allclose(after.get_data(), 2 * before.get_data(), atol=1e-8)
    with pytest.raises(ValueError, match="overwrite an input"):
        tenfold.write(path, path)
    with pytest.raises(ValueError, match="only a recording"):
        tenfold.write(np.ones((2, 3)), tmp_path / "z.edf")


def test_subjects_stack(tmp_path, raw):
    paths = [tmp_path / name for name in ("a.edf", "b.edf", "c.vhdr")]
    for path in paths:
        raw.apply_function(lambda values: 1.5 * values, picks="all").export(path)
    for some in paths, paths[:2], paths[:1] * 2:
        x = tenfold.open(some)
        np.testing.assert_allclose(x, [tenfold.open(path) for path in some], rtol=2e-7)
    assert [axis.labels for axis in tenfold.open(paths).axes[:2]] == [["a", "b", "c"], NAMES]
    raw.reorder_channels(NAMES[::-1]).export(other := tmp_path / "d.edf")
    with pytest.raises(ValueError, match=r"d\.edf: .*channel 0 is ECG"):
        tenfold.open([*paths, other])
    assert tenfold.open([*paths, other], channels=NAMES).shape == (4, 5, 640)
    np.save(bare := tmp_path / "bare.npy", raw.get_data())
    with pytest.raises(ValueError, match=r"d\.edf: .*channel 0 is ECG"):
        tenfold.open([bare, *paths, other])


def test_other_times_or_frequencies_do_not_stack(tmp_path, raw):
    paths = [tmp_path / "a.npz", tmp_path / "b.npz"]
    for path, start in zip(paths, (-0.25, -0.5), strict=True):
        tenfold.write(mne.EpochsArray(raw.get_data()[None], raw.info, tmin=start), path)
    with pytest.raises(ValueError, match=r"b\.npz: .*time 0 is at -0\.5 s, .* is at -0\.25 s"):
        tenfold.open(paths)
    for path, last in zip(paths, (20, 30), strict=True):
        tenfold.write(tenfold.tfr(raw, [8, 10, last]), path)
    with pytest.raises(ValueError, match="frequency 2 is at 30 Hz"):
        tenfold.open(paths)
