"""SVD, Tucker and NMF."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arguments import Array, Modes, Options, Path, listed, mode_count
from ._eeg import as_input
from ._model import Model, fit, numbered
from ._tensor import TensorLike

if TYPE_CHECKING:
    from typing_extensions import Unpack


class SVD(Model, tuple[Array, Array, Array], method="svd", parts=("u", "s", "vt")):
    """An unfolding as ``(u * s) @ vt``. It unpacks to ``u, s, vt``."""

    u: Array
    """Orthonormal columns, each with its largest entry positive."""
    s: Array
    """The singular values, greatest first."""
    vt: Array
    """Orthonormal rows."""


class Tucker(Model, tuple[Array, list[Array]], method="tucker", parts=("core", "factors")):
    """A core, multiplied along each mode by a factor. It unpacks to ``core, factors``."""

    core: Array
    """One axis for each mode, as long as its rank."""
    factors: list[Array]
    """For each mode, unit columns with the most energy first."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the tensor that the model stands for."""
        return tuple(len(factor) for factor in self.factors)

    @property
    def rank(self) -> tuple[int, ...]:
        """The shape of the core."""
        return tuple(self.core.shape)


class NMF(Model, tuple[Array, Array], method="nmf", parts=("w", "h")):
    """An unfolding as ``w @ h``, both nonnegative. It unpacks to ``w, h``."""

    w: Array
    """Unit columns, with the most energy first."""
    h: Array
    """Rows that carry the scale."""


def svd(
    x: TensorLike,
    rank: int,
    mode: Modes | None = None,
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    init: SVD | Path | None = None,
    **options: Unpack[Options],
) -> SVD:
    """The truncated singular value decomposition of an unfolding of `x`.

    Parameters
    ----------
    rank
        The number of singular triplets.
    mode
        The axis, or group of axes, that numbers the rows of the unfolding. The default is 0.
    max_iter
        The most passes of power iteration.
    tol
        Stop once no singular value's relative error is estimated above this. With 0, exactly
        `max_iter` passes are made.
    init
        A model, or its file, to go on from.
    **options
        See `Options`.
    """
    settings = {"rank": rank, "mode": mode, "max_iter": max_iter, "tol": tol}
    return fit(SVD, x, settings, options, init)


def tucker(
    x: TensorLike,
    ranks: int | Sequence[int] | None = None,
    error: float | None = None,
    nonnegative: bool | Modes = False,
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    init: Tucker | Path | Sequence[Any] | None = None,
    **options: Unpack[Options],
) -> Tucker:
    """The Tucker decomposition of `x`, at given ranks or to a guaranteed error.

    NaN is a missing value.

    Parameters
    ----------
    ranks
        The length of the core along each mode. A single rank stands for all modes.
    error
        In place of `ranks`, the relative error not to exceed, with as small a core as can be found.
    nonnegative
        True makes the core and all factors nonnegative; a list of modes, only those factors.
    max_iter
        The most iterations. With 0 the result is the sequentially truncated HOSVD.
    tol
        Stop once a pass lowers the error by less than this share of it. With 0, exactly
        `max_iter` iterations are made.
    init
        Where to start: a model, its file, a list of factors, or ``(core, factors)``.
    **options
        See `Options`.
    """
    x = as_input(x, options)
    if not isinstance(nonnegative, bool | np.bool_):
        nonnegative = listed(nonnegative, mode_count(x.shape, options))
    settings = {
        "ranks": ranks if ranks is None or isinstance(ranks, Iterable) else [ranks],
        "error": error,
        "nonnegative": nonnegative,
        "max_iter": max_iter,
        "tol": tol,
    }
    if init is None or isinstance(init, Model | str | os.PathLike):
        return fit(Tucker, x, settings, options, init)
    parts: list[Any] = list(init)
    if len(parts) == 2 and isinstance(parts[1], list | tuple):
        start = {"core": parts[0], **numbered("factor", parts[1])}
    else:
        start = numbered("factor", parts)
    return fit(Tucker, x, settings, options, start)


def nmf(
    x: TensorLike,
    rank: int,
    mode: Modes | None = None,
    loss: str | None = None,
    solver: str | None = None,
    init: str | NMF | Path | tuple[TensorLike, TensorLike] | None = None,
    *,
    l1_w: float | None = None,
    l1_h: float | None = None,
    l2: float | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    **options: Unpack[Options],
) -> NMF:
    """The nonnegative matrix factorisation of an unfolding of `x`. NaN is a missing value.

    Parameters
    ----------
    rank
        The number of components.
    mode
        The axis, or group of axes, that numbers the rows of the unfolding. The default is 0.
    loss
        ``"frobenius"`` (the default), ``"kl"`` (Kullback-Leibler) or ``"is"`` (Itakura-Saito).
    solver
        ``"hals"``, the default for the Frobenius loss, or ``"mu"``, multiplicative updates.
    init
        Where to start: ``"nndsvd"`` (the default), ``"random"``, ``(w, h)``, a model or its file.
    l1_w, l1_h
        Penalties that make `w` or `h` sparse, relative to the size of the data. Useful values
        are below 1.
    l2
        A penalty on the square of each component.
    max_iter
        The most iterations, of one pass over the data each.
    tol
        Stop once ten iterations lower the error by less than this share each. With 0, exactly
        `max_iter` iterations are made.
    **options
        See `Options`.
    """
    settings: dict[str, Any] = {"rank": rank, "mode": mode, "loss": loss, "solver": solver}
    settings |= {"l1_w": l1_w, "l1_h": l1_h, "l2": l2, "max_iter": max_iter, "tol": tol}
    if isinstance(init, str) and init.isalpha():
        return fit(NMF, x, {**settings, "init": init}, options)
    if init is None or isinstance(init, Model | str | os.PathLike):
        return fit(NMF, x, settings, options, init)
    w, h = init
    return fit(NMF, x, settings, options, {"w": w, "h": h})
