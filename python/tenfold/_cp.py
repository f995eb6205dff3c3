"""CP, and help with its rank."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from . import _native
from ._arguments import Array, Options, Path, listed, mode_count
from ._eeg import as_input
from ._model import Model, fit, numbered
from ._tensor import TensorLike, handle

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["CP", "FactorMatch", "RankRow", "RankTable", "cp", "factor_match", "rank"]


class CP(Model, tuple[Array, list[Array]], method="cp", parts=("weights", "factors")):
    """A weighted sum of outer products. It unpacks to ``weights, factors``."""

    weights: Array
    """The norm of each component, greatest first."""
    factors: list[Array]
    """For each mode, unit columns with their largest entry positive; the last takes the sign."""
    nonnegative: list[int]
    """The modes whose factors were kept nonnegative."""
    diverging: list[int]
    """The components that nearly cancel another, and so mean nothing on their own."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the tensor that the model stands for."""
        return tuple(map(len, self.factors))

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)


class RankRow(TypedDict):
    """The measures of the best CP model of one rank."""

    rank: int
    relative_error: float
    core_consistency: float
    agreement: float
    held_out_error: float
    diverging: bool


class RankTable(Model, tuple[list[RankRow], int], method="rank", parts=("table", "recommended")):
    """How CP fares at each rank. It unpacks to ``table, recommended``."""

    table: list[RankRow]
    """One row for each rank, from 1 on, as ``pandas.DataFrame`` takes them."""
    recommended: int
    """The rank that the measures together speak for."""


class FactorMatch(NamedTuple):
    """The best pairing of two models' components."""

    score: float
    """The mean congruence of the pairs: 1 for the same components, near 0 for unrelated ones."""
    pairing: list[int]
    """For each component of the first model, its partner in the second."""


def cp(
    x: TensorLike,
    rank: int,
    nonnegative: bool | Sequence[int] = False,
    restarts: int | None = None,
    init: CP | Path | Iterable[Any] | None = None,
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    **options: Unpack[Options],
) -> CP:
    """The CP (PARAFAC) decomposition of `x`. NaN is a missing value.

    Parameters
    ----------
    rank
        The number of components.
    nonnegative
        Whether the factors must be nonnegative, or a list of the modes whose factors must.
    restarts
        How many starts to try. The default finds the good optimum on most data.
    init
        The only start: a model, its file, a list of factors, or ``(weights, factors)``.
    max_iter
        The most sweeps over the data.
    tol
        Stop once sweeps lower the error by less than this share of it each. With 0, exactly
        `max_iter` sweeps are made.
    **options
        See `Options`.
    """
    x = as_input(x, options)
    settings = _search(mode_count(x.shape, options), nonnegative, restarts, max_iter, tol) | {
        "rank": rank
    }
    if init is None or isinstance(init, Model | str | os.PathLike):
        return fit(CP, x, settings, options, init)
    weights, factors = _parts(init)
    start = numbered("factor", factors) | ({} if weights is None else {"weights": weights})
    return fit(CP, x, settings, options, start)


def rank(
    x: TensorLike,
    up_to: int,
    nonnegative: bool | Sequence[int] = False,
    restarts: int | None = None,
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    **options: Unpack[Options],
) -> RankTable:
    """Fits CP at each rank from 1 to `up_to`, measures the models, and recommends one.

    The measures are the relative error, the core consistency, the agreement between starts, and
    the error on entries that were held out. The other arguments are those of `cp`.
    """
    x = as_input(x, options)
    settings = _search(mode_count(x.shape, options), nonnegative, restarts, max_iter, tol) | {
        "up_to": up_to
    }
    return fit(RankTable, x, settings, options)


def factor_match(a: Iterable[Any], b: Iterable[Any]) -> FactorMatch:
    """The factor match score of two CP models, which ignores order, sign and scale.

    Each is a model, ``(weights, factors)`` or a list of factors, and `b` may have more components.
    The congruence of two components is the product of the absolute cosines of their columns.
    """
    first, second = ([handle(factor) for factor in _parts(model)[1]] for model in (a, b))
    return FactorMatch(*_native.factor_match(first, second))


def _parts(model: Iterable[Any]) -> tuple[Any, Sequence[Any]]:
    parts = list(model)
    is_pair = len(parts) == 2 and isinstance(parts[1], list | tuple)
    if is_pair and (parts[0] is None or len(handle(parts[0]).shape) == 1):
        return parts[0], parts[1]
    return None, parts


def _search(
    modes: int,
    nonnegative: bool | Sequence[int],
    restarts: int | None,
    max_iter: int | None,
    tol: float | None,
) -> dict[str, Any]:
    if isinstance(nonnegative, Iterable):
        nonnegative = listed(nonnegative, modes)
    return {"nonnegative": nonnegative, "restarts": restarts, "max_iter": max_iter, "tol": tol}
