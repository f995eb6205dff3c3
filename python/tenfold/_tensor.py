"""Everything that can be given as ``x``, and the tensors that come back."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

import numpy as np

from . import _native, _recordings
from ._arguments import Array, Options, Path, block_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike
    from typing_extensions import Unpack

TensorLike: TypeAlias = "ArrayLike | Tensor | Path | Sequence[Path] | _recordings.Recording"

_KINDS = {"b": "uint", "u": "uint", "i": "int", "f": "float"}


class Axis(NamedTuple):
    """What is known of one axis of a tensor."""

    name: str
    """A short name, such as ``channel`` or ``x``."""
    kind: str
    """channel, time, frequency, trial, space or other."""
    labels: list[str] | None
    """A name for each index."""
    unit: str | None
    """The unit of the coordinates, such as ``s`` or ``Hz``."""
    coordinates: Array | None
    """The coordinate of each index."""
    step: float | None
    """The distance between coordinates, where it is even: one over a recording's sampling rate."""
    positions: list[list[float] | None] | None
    """Where each sensor is: x to the right ear, y to the nose, z up."""


def describe_axes(shape: Sequence[int], metadata: Mapping[str, Any] | None) -> tuple[Axis, ...]:
    """An `Axis` for each length in `shape`."""

    def describe(length: int, known: Mapping[str, Any]) -> Axis:
        first, step = known.get("spacing", (None, None))
        coordinates = known.get("coordinates") if step is None else first + step * np.arange(length)
        return Axis(
            name=known.get("name", ""),
            kind=known.get("kind", "other"),
            labels=known.get("labels"),
            unit=known.get("unit"),
            coordinates=None if coordinates is None else np.asarray(coordinates),
            step=step,
            positions=known.get("positions"),
        )

    return tuple(map(describe, shape, metadata["axes"] if metadata else [{}] * len(shape)))


class Tensor:
    """Values that stay where they are, in a file or on a device, until a job reads them.

    `open` and `to_device` make one. ``numpy.asarray(tensor)`` reads it all, and an index of
    integers and slices reads a block.
    """

    _eeg: Sequence[dict[str, Any]] = ()
    """The EEG steps that led to it, which a model of it remembers."""

    def __init__(self, handle: _native.Tensor, *, placed: bool = False) -> None:
        self._handle = handle
        self._placed = placed

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self._handle.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the array that ``numpy.asarray`` gives."""
        return np.dtype(self._handle.dtype)

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The name, labels and coordinates of each axis, as far as they are known."""
        return describe_axes(self.shape, self._handle.metadata)

    @property
    def metadata(self) -> dict[str, Any]:
        """All that the file said: ``axes``, and such as ``unit`` and ``events``."""
        return self._handle.metadata or {}

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tenfold.Tensor cannot become an array without a copy")
        return np.asarray(self._handle.array(copy=True), dtype=dtype)

    def __getitem__(self, index: Any) -> Any:
        bounds, within = block_of(index, self.shape)
        return self._handle.block(bounds).array(copy=True)[within]

    def __repr__(self) -> str:
        names = [axis.get("name") for axis in self.metadata.get("axes", [])]
        named = f", axes={tuple(names)}" if any(names) else ""
        return f"tenfold.Tensor(shape={self.shape}, dtype={self.dtype}{named})"


def open(
    path: Path | Sequence[Path],
    variable: str | None = None,
    channels: str | Sequence[str] | None = None,
) -> Tensor:
    """The tensor in a file. Its values are read when they are needed, so it may be of any size.

    Parameters
    ----------
    path
        A file, or a list of files to stack along a new first axis. They must not be changed in
        place while the tensor lives.
    variable
        The array to read, in a file that holds several.
    channels
        The channels to read, in a recording: names, a type such as ``"eeg"`` or a rate such as
        ``"256Hz"``, as a list or as a text with commas.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if channels is not None:
        channels = channels.split(",") if isinstance(channels, str) else list(channels)
    return Tensor(_native.open(paths, variable, channels))


def to_device(x: TensorLike, device: str | None = None, **options: Unpack[Options]) -> Tensor:  # type: ignore[misc]
    """`x` as a tensor that stays on the device, so that jobs on it need no upload.

    Products of the result stay there too, and ``numpy.asarray`` fetches them. The default device
    is the best real GPU, or else the CPU, where the tensor shares the memory of `x`.
    """
    run = cast(Options, {**options, "device": device})
    placed = Tensor(_native.to_device(handle(x), run), placed=True)
    placed._eeg = x._eeg if isinstance(x, Tensor) else ()
    return placed


def handle(x: TensorLike) -> _native.Tensor:
    """`x` as the native module takes it."""
    if type(x) is np.ndarray:
        return _borrow(x)
    if isinstance(x, Tensor):
        return x._handle
    if is_files(x):
        return open(x)._handle  # type: ignore[arg-type]
    if _recordings.is_recording(x):
        array, metadata = _recordings.read(x)
        return _borrow(array).with_metadata(metadata)
    values = _borrow(np.asarray(x))
    # NumPy imports its masked arrays on first use, which takes longer than a small job.
    if "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
        return values.masked(_borrow(np.ma.getmaskarray(x)))
    return values


def result(made: _native.Tensor, x: object = None) -> Any:
    """What a job has `made` of `x`: a `Tensor` if `x` came from `to_device`, or else an array."""
    if isinstance(x, Tensor) and x._placed:
        return Tensor(made, placed=True)
    return made.array(copy=False)


def is_files(x: object) -> bool:
    """Whether `x` is a path, or a list of paths."""
    paths = x if isinstance(x, list | tuple) and x else [x]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def _borrow(array: Array) -> _native.Tensor:
    dtype = array.dtype
    if dtype.kind in _KINDS and dtype.char in "?bBhHiIlLqQefd":
        return _native.Tensor(array, f"{_KINDS[dtype.kind]}{8 * dtype.itemsize}")
    if dtype.name == "bfloat16":
        return _native.Tensor(array, dtype.name)
    if not np.can_cast(dtype, np.float64, "same_kind"):
        raise ValueError(f"a tensor must hold real numbers, not {dtype}")
    return _borrow(array.astype(np.float64 if dtype.itemsize > 2 else np.float32))
