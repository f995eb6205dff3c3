"""Everything that may be given as `x`."""

import gc
import tracemalloc

import ml_dtypes
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold

TYPES = [*"?bBhHiIlLqQefdg", ">i2", ">u4", ">f2", ">f4", ">f8"]


def assert_reads_as(x, values, **options):
    values = np.asarray(values, np.float64)
    for mode in range(values.ndim):
        matrix = np.arange(2.0 * values.shape[mode]).reshape(2, -1)
        expected = np.moveaxis(np.tensordot(matrix, values, (1, mode)), 0, mode)
        found = tenfold.mode_product(x, matrix, mode, **options)
        assert_allclose(found, expected, atol=1e-5 * abs(expected).max())


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def field(x):
    table = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    table["value"] = x
    return table["value"]


@pytest.mark.parametrize("dtype", [*TYPES, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_every_real_type(rng, device, dtype):
    x = rng.integers(0, 9, (5, 4, 7)).astype(dtype)
    assert_reads_as(x, x, device=device)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda x: x.transpose(1, 2, 0),
        lambda x: x[::-1, 1::2, ::-3],
        lambda x: np.broadcast_to(x[:, :1], x.shape),
        lambda x: np.lib.stride_tricks.sliding_window_view(x[0], 3, axis=1),
        lambda x: x[2:3, :, 4],
        unaligned,
        field,
        np.ndarray.tolist,
    ],
)
def test_every_layout(rng, device, layout):
    x = layout(rng.standard_normal((6, 7, 8), np.float32))
    assert_reads_as(x, x, device=device)


@pytest.mark.parametrize(
    "kind", [np.asfortranarray, unaligned, lambda x: x.astype(">f4")[::2], np.ma.masked_invalid]
)
def test_numpy_makes_no_copy(rng, kind):
    x = rng.random((400, 500), np.float32)
    x[0, 0] = np.nan
    x = kind(x)
    tracemalloc.start()
    tenfold.nmf(x, 2, max_iter=1, tol=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


def test_files_and_memmaps(rng, tmp_path):
    x = rng.integers(-99, 99, (6, 5, 4), np.int16)
    path = tmp_path / "x.npy"
    np.save(path, x)
    for given in path, str(path), tenfold.open(path), np.load(path, mmap_mode="r"):
        assert_reads_as(given, x)
    opened = tenfold.open(path)
    assert (opened.shape, opened.dtype, len(opened.axes)) == (x.shape, x.dtype, 3)
    np.asarray(opened)[...] = 0
    assert_array_equal(np.asarray(opened), x)
    for index in 2, np.s_[..., -1], np.s_[::-2, 1:4, 0], np.s_[3:3], (1, 2, 3):
        assert_array_equal(opened[index], x[index])
    with pytest.raises(IndexError, match="mode 1"):
        opened[0, 5]


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
def test_masked_means_missing(rng, dtype):
    values = np.asfortranarray(np.outer(np.arange(1, 13), np.arange(1, 11)), dtype)
    mask = rng.random(values.shape) < 0.2
    model = tenfold.nmf(np.ma.array(np.where(mask, 255, values).astype(dtype, "F"), mask=mask), 1)
    assert model.missing == mask.sum()
    assert_allclose(model.reconstruct(), values, rtol=1e-2)


@pytest.fixture
def raw(rng):
    info = mne.create_info(["Fz", "Cz", "Pz", "Oz", "STI"], 100.0, ["eeg"] * 4 + ["stim"])
    raw = mne.io.RawArray(1e-5 * rng.standard_normal((5, 600)), info, verbose=False)
    return raw.set_annotations(mne.Annotations([1, 3], [0, 0], ["left", "right"]))


def test_a_raw_gives_its_good_data_channels(raw):
    places = {name: (0, 0.06 - 0.04 * row, 0.05) for row, name in enumerate(raw.ch_names[:4])}
    raw.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))
    tensor = tenfold.to_device(raw, "cpu")
    channel, time = tensor.axes
    assert (channel.labels, time.step) == (["Fz", "Cz", "Pz", "Oz"], 0.01)
    assert channel.positions[0][1] > channel.positions[3][1]
    assert [event["label"] for event in tensor.metadata["events"]] == ["left", "right"]
    raw[0, 0] = 1.0
    assert tensor[0, 0] == 1.0, "the values were copied"
    raw.info["bads"] = ["Cz"]
    assert_reads_as(raw, raw.get_data(["Fz", "Pz", "Oz"]))
    assert tenfold.svd(raw, 2).axes[0].labels == ["Fz", "Pz", "Oz"]


@pytest.mark.parametrize("preload", [False, True])
def test_epochs_and_evoked(raw, preload):
    epochs = mne.Epochs(raw, tmin=-0.2, tmax=0.5, preload=preload, verbose=False)
    trial, _, time = tenfold.tucker(epochs, 2).axes
    assert trial.labels == ["left", "right"]
    assert_allclose(time.coordinates, epochs.times, atol=1e-12)
    assert_reads_as(epochs, epochs.get_data("eeg"))
    assert_reads_as(epochs.average(), epochs.average().data)


def test_a_tensor_keeps_its_array_alive():
    tensor = tenfold.to_device(np.full((1000, 1000), 3.0), "cpu")
    gc.collect()
    assert (np.asarray(tensor) == 3).all()


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.ones((3, 3), complex), "real numbers, not complex128"),
        (np.array([["a", "b"]]), "real numbers"),
        (None, "real numbers"),
        (np.ones((0, 3)), "empty"),
        (3.0, "no mode 0"),
        ([[1, 2], [np.inf, 4]], r"\[1, 0\]"),
        ([[1, np.nan], [3, 4]], r"\[0, 1\]"),
    ],
)
def test_bad_input_names_its_cause(x, cause):
    with pytest.raises(ValueError, match=cause):
        tenfold.svd(x, 1)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.npy"):
        tenfold.svd(tmp_path / "absent.npy", 1)
