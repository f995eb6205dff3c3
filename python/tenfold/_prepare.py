"""The options that prepare the input."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import Options, axis, each_axis, listed
from ._eeg import as_input
from ._tensor import Tensor, TensorLike, handle

if TYPE_CHECKING:
    from typing_extensions import Unpack


def prepare(x: TensorLike, **options: Unpack[Options]) -> Tensor:
    """`x` as a method sees it after ``select``, ``mask``, ``center`` and the like.

    The result is computed as it is read. See `Options` for the steps and their order.
    """
    return Tensor(_native.prepare(as_input(x, options)._handle, options))


def preparation(keywords: dict[str, Any], ndim: int) -> tuple[dict[str, Any], Any]:
    """Rust's `Preparation` of a tensor with `ndim` axes, and its mask: a tensor, True for auto."""
    fields: dict[str, Any] = {}
    mask = None
    for name, value in keywords.items():
        if name not in Options.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is None:
            continue
        if name == "mask":
            mask = True if isinstance(value, str) and value == "auto" else handle(value)
        elif name == "select":
            fields[name] = _spans(value, ndim)
        elif name == "missing":
            fields[name] = None if math.isnan(value) else value
        elif name == "runs":
            fields[name] = value
        elif isinstance(value, bool):
            raise TypeError(f"{name} takes a mode, not {value}")
        else:
            fields[name] = axis(value, ndim) if name == "detrend" else listed(value, ndim)
    return fields, mask


def _spans(selection: Any, ndim: int) -> list[tuple[int | None, int | None]]:
    if not isinstance(selection, Mapping):
        return [_span(part) for part in each_axis(selection, ndim)]
    parts = {axis(mode, ndim): part for mode, part in selection.items()}
    return [_span(parts.get(mode, slice(None))) for mode in range(max(parts, default=-1) + 1)]


def _span(part: Any) -> tuple[int | None, int | None]:
    if isinstance(part, tuple):
        part = slice(*part)
    if not isinstance(part, slice | range):
        return operator.index(part), part + 1 or None
    if part.step not in (None, 1):
        raise ValueError(f"select takes ranges with no step, not {part}")
    return part.start, part.stop
