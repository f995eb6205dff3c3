"""The arguments that many functions share."""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypedDict

import numpy as np

from ._progress import Progress

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Path: TypeAlias = "str | os.PathLike[str]"
Modes: TypeAlias = int | Sequence[int]


class Options(TypedDict, total=False):
    """The keywords that every computation takes. None stands for the default.

    Attributes
    ----------
    device
        ``"auto"`` (the default) is the fastest real device for the job: never a software adapter,
        and the CPU for small jobs. Otherwise ``"gpu"``, ``"gpu:N"``, ``"cpu"`` or ``"reference"``.
    memory_limit
        The working memory that the device may use, in bytes or as text such as ``"512MiB"``.
        What does not fit is streamed.
    precision
        Under ``"auto"`` (the default), products keep float64 input in float64, and decompositions
        work in float32 unless that cannot give what was asked. Otherwise ``"f32"`` or ``"f64"``.
    seed
        The same seed on the same device gives the same bits. The default is 0.
    progress
        By default a long job shows a bar in a terminal or a notebook. True shows it anywhere, and
        False nowhere. A function is called with a `Progress` instead, 20 times a second and at
        the end; an exception that it raises stops the job.

    The rest prepare the input, lazily and in this order. A model remembers them: it prepares new
    data in the same way, and undoes them in ``reconstruct``.

    missing
        A value that marks missing entries, as NaN does.
    select
        The ranges to keep, as ``numpy.s_[:, 10:200]`` or ``{1: (10, 200)}``. No axis is dropped.
    mask
        An array or a file. With the shape of the input, it is true for the entries that are
        observed; with that of some neighbouring axes, for the voxels to keep. ``"auto"`` drops
        the background.
    detrend, runs
        The mode along which each fibre loses its straight line, and the count or the lengths of
        the runs of that mode that each have their own.
    center
        The mode or modes along which each fibre loses its mean.
    scale
        The mode or modes whose slices each get a root mean square of 1.
    group
        Neighbouring axes to merge into one mode. A method's own modes count after this.
    """

    device: str | None
    memory_limit: int | str | None
    precision: str | None
    seed: int | None
    progress: bool | Callable[[Progress], object] | None
    missing: float | None
    select: Any
    mask: Any
    detrend: int | None
    runs: int | Sequence[int] | None
    center: Modes | None
    scale: Modes | None
    group: Sequence[int] | None


def mode_count(shape: Sequence[int], options: Options) -> int:
    """The number of modes that a tensor of `shape` has once it is prepared."""
    group = options.get("group")
    return len(shape) if group is None else len(shape) - len(listed(group, len(shape))[1:])


def axis(mode: int, ndim: int) -> int:
    """`mode`, counted from the first of `ndim` axes."""
    index = operator.index(mode)
    if index < -ndim:
        raise ValueError(f"a tensor with {ndim} axes has no mode {index}")
    return index + ndim if index < 0 else index


def axes(mode: Modes, ndim: int) -> int | list[int]:
    """As `axis`, for one axis or a group of them."""
    return [axis(one, ndim) for one in mode] if isinstance(mode, Iterable) else axis(mode, ndim)


def listed(mode: Modes, ndim: int) -> list[int]:
    """As `axes`, but a list even for one axis."""
    found = axes(mode, ndim)
    return found if isinstance(found, list) else [found]


def each_axis(index: Any, ndim: int) -> list[Any]:
    """The part of a basic NumPy `index` that applies to each of `ndim` axes."""
    parts = list(index) if isinstance(index, tuple) else [index]
    gap = next((place for place, part in enumerate(parts) if part is ...), len(parts))
    before, after = parts[:gap], parts[gap + 1 :]
    spare = ndim - len(before) - len(after)
    if spare < 0:
        raise IndexError(f"too many indices for a tensor with {ndim} axes")
    return [*before, *[slice(None)] * spare, *after]


def block_of(index: Any, shape: Sequence[int]) -> tuple[list[tuple[int, int]], tuple[Any, ...]]:
    """The least block that holds a basic NumPy `index`, and the same index within that block."""
    bounds, within = [], list[int | slice]()
    for mode, part in enumerate(each_axis(index, len(shape))):
        try:
            chosen = range(shape[mode])[part]
        except (IndexError, TypeError):
            raise IndexError(
                f"mode {mode} takes a slice or an integer below {shape[mode]}, not {part!r}"
            ) from None
        if isinstance(chosen, int):
            bounds.append((chosen, chosen + 1))
            within.append(0)
        elif chosen:
            first, last = sorted((chosen[0], chosen[-1]))
            bounds.append((first, last + 1))
            within.append(slice(None, None, chosen.step))
        else:
            bounds.append((0, 1))
            within.append(slice(0))
    return bounds, tuple(within)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"expected a number, a text or a list of them, not {value!r}")


_ENCODER = json.JSONEncoder(allow_nan=False, default=_plain)


def to_json(value: object) -> str:
    """Settings as the native module reads them."""
    try:
        return _ENCODER.encode(value)
    except ValueError:
        raise ValueError(f"settings must be finite numbers, but got {value!r}") from None
