"""Morlet wavelets and the band-pass filter."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import tenfold

from .. import Draw, Peer, Race, library, workload

time_frequency = library("mne.time_frequency")
filters = library("mne.filter")

RATE = 250.0
FREQS = np.linspace(4, 40, 19)
CYCLES = 2 + FREQS / 3
EDGE = 170
"""The samples that the longest wavelet reaches."""

AGREEMENT = 1e-4
"""Results that are this near to MNE's in float64 count as equal."""


def disagreement(found: Any, exact: Any) -> float:
    return max(AGREEMENT, float(np.abs(found - exact).max() / np.abs(exact).max()))


def wavelets(x: Any, decimate: int) -> Race:
    """A race to the power of `x`, which is trial x channel x time."""

    def theirs(x: Any, **settings: Any) -> Any:
        return time_frequency.tfr_array_morlet(
            x, RATE, FREQS, CYCLES, decim=decimate, output="power", verbose="error", **settings
        )

    def ours(x: Any, **_: Any) -> Any:
        power = tenfold.tfr(
            x.transpose(1, 2, 0),
            FREQS,
            rate=RATE,
            crop=0,
            decimate=decimate,
            baseline=None,
            measure="power",
        )
        return np.asarray(power).transpose(3, 0, 1, 2)

    def misfit(power: Any) -> float:
        inner = slice(EDGE // decimate + 1, -(EDGE // decimate + 1))
        exact = theirs(x[-1:, -2:].astype(np.float64))
        return disagreement(power[-1:, -2:, :, inner], exact[..., inner])

    peers = [Peer("MNE", theirs), Peer("MNE, all cores", partial(theirs, n_jobs=-1))]
    return Race(x, ours, peers, misfit, f"{len(FREQS)} frequencies, one sample in {decimate}")


@workload("tfr of epochs, decimated", target=2)
def epochs(draw: Draw) -> Race:
    channels, samples = draw.integer(28, 66), draw.integer(600, 900)
    return wavelets(draw.normal(draw.length(16, channels, samples), channels, samples), 6)


@workload("tfr of a long recording, every sample", target=2)
def continuous(draw: Draw) -> Race:
    channels = draw.integer(28, 66)
    return wavelets(draw.normal(1, channels, draw.length(10, channels)), 1)


@workload("band-pass filter", target=2)
def band_pass(draw: Draw) -> Race:
    channels = draw.integer(28, 66)
    # MNE's filter takes float64 only.
    x = draw.normal(channels, draw.length(60, channels)).astype(np.float64)

    def theirs(x: Any, **settings: Any) -> Any:
        return filters.filter_data(x, RATE, 1, 40, verbose="error", **settings)

    def ours(x: Any, **_: Any) -> Any:
        return np.asarray(tenfold.prepare_eeg(x, rate=RATE, band=(1, 40)))

    peers = [Peer("MNE", theirs), Peer("MNE, all cores", partial(theirs, n_jobs=-1))]
    return Race(x, ours, peers, lambda y: disagreement(y[-2:], theirs(x[-2:])), "1 to 40 Hz")
