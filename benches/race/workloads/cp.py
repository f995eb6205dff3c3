"""MTTKRP, and CP: plain, nonnegative and with missing values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import tenfold

from .. import Draw, Peer, Race, add_noise, library, on_tensorly, unfold, workload
from ..data import blocks
from .basic import distance, like

torch = library("torch")
tenalg = library("tensorly.tenalg")
tensorly = library("tensorly.decomposition")


def khatri_rao(first: Any, second: Any) -> Any:
    return (first[:, None] * second).reshape(-1, first.shape[1])


def by_hand(x: Any, factors: Sequence[Any], mode: int) -> Any:
    """A three-way MTTKRP as one matrix product with no copy, and a small contraction."""
    first, second, third = factors
    if mode == 2:
        return x.reshape(-1, x.shape[2]).T @ khatri_rao(first, second)
    partial_sums = x @ third
    return (partial_sums * second).sum(1) if mode == 0 else (partial_sums * first[:, None]).sum(0)


@workload("MTTKRP, each mode", target=2)
def mttkrp(draw: Draw) -> Race:
    x = draw.normal(*draw.shape(170, 1, 1, 1))
    rank = draw.integer(10, 20)
    factors = [draw.normal(length, rank) for length in x.shape]

    def each_mode(product: Any, x: Any) -> list[Any]:
        return [product(x, [like(x, factor) for factor in factors], mode) for mode in range(3)]

    def library_product(x: Any, factors: list[Any], mode: int) -> Any:
        return tenalg.unfolding_dot_khatri_rao(x, (None, factors), mode)

    def misfit(products: Sequence[Any]) -> float:
        def error(mode: int) -> float:
            others = [f.astype(np.float64) for axis, f in enumerate(factors) if axis != mode]
            exact = unfold(x.take([0, -1], mode), mode) @ khatri_rao(*others)
            return distance(products[mode][[0, -1]], exact)

        return max(map(error, range(3)))

    def ours(x: Any, **options: Any) -> list[Any]:
        return [tenfold.mttkrp(x, factors, mode, **options) for mode in range(3)]

    peers = on_tensorly("", partial(each_mode, library_product))
    peers.append(Peer("PyTorch by hand", partial(each_mode, by_hand), torch=True))
    return Race(x, ours, peers, misfit, f"rank {rank}")


def planted(draw: Draw, megabytes: float, nonnegative: bool = False) -> tuple[Any, int]:
    """A three-way tensor of low rank with a tenth of noise, and that rank."""
    shape, rank = draw.shape(megabytes, 1, 1, 1), draw.integer(10, 20)
    first, *others = (
        draw.uniform(length, rank) ** 3 if nonnegative else draw.normal(length, rank) + 0.5
        for length in shape
    )
    x = (first @ khatri_rao(*others).T).reshape(shape)
    return add_noise(draw, x, 0.1 * np.linalg.norm(x) / math.sqrt(x.size)), rank


def cp_error(x: Any, model: Any) -> float:
    """The relative error over the entries that are not NaN."""
    weights, (first, second, third) = model
    parts = blocks(x.reshape(len(x), -1), first * weights, khatri_rao(second, third).T)
    sums = np.sum([[np.nansum((d - m) ** 2), np.nansum(d**2)] for d, m in parts], axis=0)
    return math.sqrt(sums[0] / sums[1])


@workload("CP-ALS, 25 sweeps", target=4)
def cp_als(draw: Draw) -> Race:
    x, rank = planted(draw, 60)
    start, sweeps = [draw.normal(length, rank) for length in x.shape], 25

    def parafac(x: Any) -> Any:
        init = like(x, np.ones(rank, np.float32)), [like(x, factor) for factor in start]
        return tensorly.parafac(x, rank, n_iter_max=sweeps, init=init, tol=0)

    def als(x: Any) -> Any:
        factors = [like(x, factor) for factor in start]
        for mode in list(range(3)) * sweeps:
            gram = math.prod(f.T @ f for axis, f in enumerate(factors) if axis != mode)
            factors[mode] = torch.linalg.solve(gram, by_hand(x, factors, mode).T).T
        return torch.ones(rank), factors

    def ours(x: Any, **options: Any) -> Any:
        return tenfold.cp(x, rank, init=start, max_iter=sweeps, tol=0, **options)

    peers = [*on_tensorly("", parafac), Peer("PyTorch by hand", als, torch=True)]
    return Race(x, ours, peers, partial(cp_error, x), f"rank {rank}")


def by_default(x: Any, rank: int, peer: Any, nonnegative: bool = False) -> Race:
    """Tenfold's defaults against TensorLy from random starts, and from its own default one."""
    peers = on_tensorly("default start", partial(peer, n_iter_max=100, init="svd"))
    for sweeps in 25, 100:
        run = partial(peer, n_iter_max=sweeps, init="random")
        peers += on_tensorly(f"random start, {sweeps} sweeps", run)
    return Race(
        x,
        lambda x, **options: tenfold.cp(x, rank, nonnegative, **options),
        peers,
        partial(cp_error, x),
        f"rank {rank}",
    )


@workload("CP, default", target=2)
def cp_default(draw: Draw) -> Race:
    x, rank = planted(draw, 20)
    return by_default(x, rank, lambda x, **more: tensorly.parafac(x, rank, random_state=0, **more))


@workload("CP, nonnegative", target=2)
def cp_nonnegative(draw: Draw) -> Race:
    x, rank = planted(draw, 20, nonnegative=True)

    def hals(x: Any, **settings: Any) -> Any:
        return tensorly.non_negative_parafac_hals(x, rank, random_state=0, **settings)

    return by_default(x, rank, hals, nonnegative=True)


@workload("CP, 30% missing", target=2)
def cp_missing(draw: Draw) -> Race:
    x, rank = planted(draw, 20)
    x[draw.uniform(*x.shape) < 0.3] = np.nan

    def masked(x: Any, **settings: Any) -> Any:
        arrays = np if isinstance(x, np.ndarray) else torch
        mask = arrays.ones_like(x) * ~arrays.isnan(x)
        return tensorly.parafac(arrays.nan_to_num(x), rank, mask=mask, random_state=0, **settings)

    return by_default(x, rank, masked)
