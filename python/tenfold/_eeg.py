"""EEG recordings, made ready for a decomposition."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

import numpy as np

from . import _native
from ._arguments import Options, Path
from ._tensor import Tensor, TensorLike, handle, is_files

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack

__all__ = ["EegSteps", "Prepared", "prepare_eeg", "tfr"]

Interval: TypeAlias = tuple[float | None, float | None]


class EegSteps(Options, total=False):
    """What to do to a recording, in this order. None stands for the default.

    Of the other `Options`, ``memory_limit`` and ``progress`` apply.

    Attributes
    ----------
    rate
        The sampling rate in Hz of a plain array, which is channel x time (x trial).
    montage
        Where the electrodes are: ``"10-05"``, or a .locs, .sfp, .tsv or .csv file.
    channels
        The names or types of the channels to keep, or ``"all"``. By default, those of the brain.
    reference
        ``"average"``, or the names of the channels whose mean each EEG channel loses.
    band
        The frequencies to pass, such as ``(1, 40)`` or ``(0.5, None)``.
    epochs
        The label, or labels, of the events to cut a trial around.
    window
        The seconds to keep, both ends included. Around events, the default is ``(-1, 2)``.
    reject
        Drop the trials in which some channel swings by more than this from peak to peak: a number
        in the recording's unit, or a text such as ``"150uV"``.
    """

    rate: float | None
    montage: Path | None
    channels: str | Sequence[str] | None
    reference: str | Sequence[str] | None
    band: Interval | None
    epochs: str | int | Sequence[str | int] | None
    window: Interval | None
    reject: float | str | None


_STEPS = EegSteps.__optional_keys__ - Options.__optional_keys__


class Prepared(Tensor):
    """A tensor whose values are computed as they are read.

    Attributes
    ----------
    notes
        The channels and trials that were left out of it.
    """

    def __init__(
        self, source: object, handle: _native.Tensor, notes: list[str], steps: dict[str, Any]
    ) -> None:
        super().__init__(handle)
        self.notes: list[str] = [*(source.notes if isinstance(source, Prepared) else []), *notes]
        self._eeg = [*(source._eeg if isinstance(source, Tensor) else []), steps]

    def __repr__(self) -> str:
        return "\n  ".join([super().__repr__(), *self.notes])


def prepare_eeg(x: TensorLike, **steps: Unpack[EegSteps]) -> Prepared:
    """A recording with its channels picked, re-referenced, filtered and cut into epochs.

    The keywords are those of `EegSteps`. The axes keep their order, and epochs add a last one.
    The filter is MNE's default: a zero-phase FIR with a Hamming window.

    >>> import numpy as np, tenfold
    >>> x = np.random.default_rng(0).normal(size=(8, 5000))
    >>> tenfold.prepare_eeg(x, rate=250, band=(1, 40), reference="average").shape
    (8, 5000)
    """
    return Prepared(x, *_native.prepare_eeg(handle(x), *_split(steps)))


def tfr(
    x: TensorLike,
    freqs: ArrayLike | str,
    *,
    cycles: ArrayLike | None = None,
    crop: float | None = None,
    decimate: int | None = None,
    baseline: Interval | Literal["auto", "none", False] | None = "auto",
    measure: Literal["amplitude", "power", "db"] | None = None,
    average: bool = False,
    **steps: Unpack[EegSteps],
) -> Prepared:
    """The channel x frequency x time (x trial) tensor of a recording, by Morlet wavelets.

    >>> import numpy as np, tenfold
    >>> x = np.random.default_rng(0).normal(size=(8, 5000))
    >>> [axis.name for axis in tenfold.tfr(x, [6, 10, 20], rate=250).axes]
    ['channel', 'frequency', 'time']

    Parameters
    ----------
    x
        A recording, which first goes through the `EegSteps` among the keywords.
    freqs
        The frequencies in Hz, or a text such as ``"2:40:20"`` for 20 of them from 2 to 40.
    cycles
        The cycles of all wavelets, or of each. The default is ``2 + freqs / 3``.
    crop
        The seconds to drop at each end. By default, what the longest wavelet blurs.
    decimate
        Keep one sample in this many. By default, as few as the shortest wavelet allows.
    baseline
        The seconds over which, across all trials, each channel and frequency has a mean of 1. By
        default, those up to zero, or all if there are none. None keeps the recording's unit.
    measure
        The amplitude (the default), its square, or that in decibels.
    average
        Give the mean over trials.
    """
    first, options = _split(steps)
    settings = {
        "freqs": freqs if isinstance(freqs, str) else np.atleast_1d(freqs),
        "cycles": None if cycles is None else np.atleast_1d(cycles),
        "crop": crop,
        "decimate": decimate,
        "baseline": "none" if baseline is None or baseline is False else baseline,
        "measure": measure,
        "average": average,
        "steps": first,
    }
    return Prepared(x, *_native.tfr(handle(x), _given(settings), options))


def as_input(x: TensorLike, options: Options) -> Tensor:
    """`x` as a model is fitted to it. A recording's file loses the EOG and the like."""
    tensor = x if isinstance(x, Tensor) else Tensor(handle(x))
    if tensor._eeg or not _native.is_recording(tensor._handle):
        return tensor
    channels = None if is_files(x) else "all"
    return prepare_eeg(tensor, channels=channels, **_on_host(options))


def as_new_data(
    model: _native.Model, fitted: Sequence[object], x: TensorLike, options: Options
) -> _native.Tensor:
    """`x` after the EEG steps that `model` was `fitted` with, unless it has steps of its own."""
    if not fitted:
        return as_input(x, options)._handle
    if isinstance(x, Tensor) and x._eeg:
        _native.check_eeg(model, list(x._eeg))
        return x._handle
    return _native.repeat_eeg(model, handle(x), _on_host(options))


def _on_host(options: Options) -> Any:
    return {name: options.get(name) for name in ("memory_limit", "progress")}


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _split(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], Options]:
    """The steps among `keywords`, and the options."""
    steps = _given({name: keywords.get(name) for name in _STEPS})
    if "epochs" in steps:
        steps["epochs"] = np.atleast_1d(steps["epochs"]).astype(str)
    return steps, cast(Options, {name: keywords[name] for name in keywords.keys() - _STEPS})
