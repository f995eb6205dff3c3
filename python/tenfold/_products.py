"""Mode products and Gram matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import Array, Options, axis, mode_count
from ._tensor import TensorLike, handle, result

if TYPE_CHECKING:
    from typing_extensions import Unpack


def mode_product(
    x: TensorLike,
    matrix: TensorLike,
    mode: int,
    *,
    transpose: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Each fibre of `x` along `mode`, multiplied by `matrix` or, with `transpose`, its transpose.

    A vector in place of the matrix removes the mode. The result is a NumPy array, or a `Tensor` on
    the same device if `x` came from `to_device`.
    """
    return multi_mode_product(x, [matrix], [mode], transpose=transpose, **options)


def multi_mode_product(
    x: TensorLike,
    matrices: Sequence[TensorLike],
    modes: Sequence[int] | None = None,
    *,
    transpose: bool = False,
    **options: Unpack[Options],
) -> Any:
    """The `mode_product` of `x` with each of `matrices`, in the cheapest order.

    `modes` has the mode of each matrix. By default they are 0, 1, 2 and so on.
    """
    tensor = handle(x)
    factors = [handle(matrix) for matrix in matrices]
    ndim = mode_count(tensor.shape, options)
    modes = range(len(factors)) if modes is None else [axis(mode, ndim) for mode in modes]
    if len(modes) != len(factors):
        raise ValueError(f"there are {len(factors)} matrices for {len(modes)} modes")
    removed = [mode for mode, factor in zip(modes, factors, strict=True) if len(factor.shape) == 1]
    factors = [_matrix(factor, transpose) for factor in factors]
    product = _native.multi_mode_product(tensor, factors, modes, options)
    return result(product.squeezed(removed) if removed else product, x)


def _matrix(factor: _native.Tensor, transpose: bool) -> _native.Tensor:
    if len(factor.shape) == 1:
        return handle(factor.array(copy=True)[None])
    return handle(factor.array(copy=True).T) if transpose else factor


def gram(x: TensorLike, mode: int, **options: Unpack[Options]) -> Array:
    """The unfolding of `x` along `mode` times its transpose, in float64."""
    tensor = handle(x)
    mode = axis(mode, mode_count(tensor.shape, options))
    return _native.gram(tensor, mode, options).array(copy=False)
