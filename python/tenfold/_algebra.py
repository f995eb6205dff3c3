"""Tensor algebra: unfoldings, and the products that build tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from . import _native
from ._arguments import Array, Modes, Options, axis, listed, mode_count
from ._tensor import TensorLike, handle

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["fold", "khatri_rao", "kronecker", "mttkrp", "outer", "unfold"]


def unfold(x: TensorLike, mode: Modes) -> Array:
    """The matrix that has `mode` as its rows, and the other axes, in C order, as its columns."""
    tensor = handle(x)
    return _native.unfold(tensor, listed(mode, len(tensor.shape))).array(copy=True)


def fold(matrix: TensorLike, mode: Modes, shape: Sequence[int]) -> Array:
    """The tensor of this `shape` that `matrix` is the unfolding of. It undoes `unfold`."""
    if any(length < 0 for length in shape):
        raise ValueError(f"the shape {tuple(shape)} has a negative length")
    return _native.fold(handle(matrix), listed(mode, len(shape)), shape).array(copy=True)


def outer(tensors: Sequence[TensorLike]) -> Array:
    """The outer product, which has the axes of all the `tensors` in turn."""
    return _product("outer", tensors)


def kronecker(
    matrices: Sequence[TensorLike], skip_matrix: int | None = None, reverse: bool = False
) -> Array:
    """The Kronecker product of the `matrices`, the first of which varies slowest.

    `skip_matrix` is the index of one to leave out, and `reverse` takes them last first.
    """
    kept = _without(matrices, skip_matrix)
    return _product("kronecker", kept[::-1] if reverse else kept)


def khatri_rao(
    matrices: Sequence[TensorLike],
    weights: TensorLike | None = None,
    skip_matrix: int | None = None,
) -> Array:
    """The Khatri-Rao product: each column is the Kronecker product of that column of `matrices`.

    `weights` scale the columns, and `skip_matrix` is the index of a matrix to leave out.
    """
    scales = [] if weights is None else [np.reshape(np.asarray(weights), (1, -1))]
    return _product("khatri_rao", [*scales, *_without(matrices, skip_matrix)])


def mttkrp(
    x: TensorLike, factors: Sequence[TensorLike | None], mode: int, **options: Unpack[Options]
) -> Array:
    """``unfold(x, mode) @ khatri_rao(factors, skip_matrix=mode)``, without forming either.

    The factor of `mode` itself is not read, and may be None. The result is in float64.
    """
    tensor = handle(x)
    mode = axis(mode, mode_count(tensor.shape, options))
    absent = np.empty((0, 0))
    matrices = [handle(absent if factor is None else factor) for factor in factors]
    return _native.mttkrp(tensor, matrices, mode, options).array(copy=False)


def _without(matrices: Sequence[TensorLike], skipped: int | None) -> list[TensorLike]:
    kept = list(matrices)
    if skipped is not None:
        if not -len(kept) <= skipped < len(kept):
            raise ValueError(f"there is no matrix {skipped} to skip among {len(kept)}")
        del kept[skipped]
    return kept


def _product(kind: str, operands: Sequence[TensorLike]) -> Array:
    return _native.tensor_product(kind, [handle(x) for x in operands]).array(copy=False)
