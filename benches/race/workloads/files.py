"""Reading a whole file into an array. It has just been written, so it is in the page cache."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tenfold

from .. import Draw, Peer, Race, library, workload

mne = library("mne")
nibabel = library("nibabel")
tifffile = library("tifffile")


@functools.cache
def folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def fresh(name: str) -> Path:
    """A path in a folder that holds no earlier race's file."""
    for earlier in Path(folder().name).iterdir():
        earlier.unlink()
    return Path(folder().name) / name


def counts(draw: Draw, *shape: int) -> Any:
    """Noisy 16-bit values, which deflate to about half as scans do."""
    return (draw.normal(*shape) * 20 + 1000).astype(np.int16)


def reading(path: Path, peer: str, read: Callable[[Path], Any]) -> Race:
    def misfit(values: Any) -> float:
        some, exact = values[..., ::97], read(path)[..., ::97]
        return float(np.linalg.norm(some - exact) / np.linalg.norm(exact))

    def ours(path: Path, **_: Any) -> Any:
        return np.asarray(tenfold.open(path))

    return Race(path, ours, [Peer(peer, read)], misfit, f"{path.stat().st_size / 1e6:.0f} MB")


@workload("reading EDF", target=2)
def edf(draw: Draw) -> Race:
    channels, path = draw.integer(58, 70), fresh("x.edf")
    volts = draw.normal(channels, draw.length(250, channels) // 500 * 500) * 2e-5
    tenfold.write(mne.io.RawArray(volts, mne.create_info(channels, 500, "eeg"), verbose=0), path)
    return reading(path, "MNE", lambda path: mne.io.read_raw_edf(path, verbose=0).get_data())


@workload("reading .nii.gz", target=2)
def nifti(draw: Draw) -> Race:
    path = fresh("x.nii.gz")
    tenfold.write(counts(draw, *draw.shape(250, 64, 64, 40, 300)), path)
    return reading(path, "nibabel", lambda path: np.asarray(nibabel.load(path).dataobj))


def tiff(draw: Draw, **options: Any) -> Race:
    path = fresh("x.tif")
    tifffile.imwrite(path, counts(draw, *draw.shape(250, 1, 2, 2)), **options)
    return reading(path, "tifffile", tifffile.imread)


# Both sides do nothing but copy the bytes, so there is nothing to beat.
workload("reading TIFF", target=1)(tiff)
workload("reading deflated TIFF", target=2)(functools.partial(tiff, compression="zlib"))
