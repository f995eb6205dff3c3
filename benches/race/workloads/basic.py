"""Products, SVD, Tucker and NMF."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import tenfold

from .. import Draw, Peer, Race, add_noise, library, on_tensorly, unfold, unfolding_error, workload
from ..data import blocks

torch = library("torch")
tenalg = library("tensorly.tenalg")
tensorly = library("tensorly.decomposition")
pyttb = library("pyttb")
sklearn = library("sklearn.decomposition")
extmath = library("sklearn.utils.extmath")


def like(x: Any, array: Any) -> Any:
    """A copy of `array`, in the library and on the device of `x`."""
    return array.copy() if isinstance(x, np.ndarray) else torch.tensor(array, device=x.device)


def distance(found: Any, exact: Any) -> float:
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def times(x: Any, matrix: Any, mode: int) -> Any:
    """A mode product by hand, as batched matrix products with no copy."""
    before, after = x.shape[:mode], x.shape[mode + 1 :]
    if not after:
        return x @ matrix.T
    product = matrix @ x.reshape(*before, x.shape[mode], -1)
    return product.reshape(*before, len(matrix), *after)


@workload("mode product, each mode", target=2)
def mode_product(draw: Draw) -> Race:
    x = draw.normal(*draw.shape(250, 1, 1, 1))
    rows = draw.integer(10, 14)
    matrices = [draw.normal(rows, length) for length in x.shape]

    def each_mode(product: Any, x: Any) -> list[Any]:
        return [product(x, like(x, matrix), mode) for mode, matrix in enumerate(matrices)]

    def misfit(products: Sequence[Any]) -> float:
        def error(mode: int) -> float:
            some = tuple(slice(None, None, 1 if axis == mode else 7) for axis in range(x.ndim))
            exact = times(x[some].astype(np.float64), matrices[mode], mode)
            return distance(products[mode][some], exact)

        return max(map(error, range(x.ndim)))

    def ours(x: Any, **options: Any) -> list[Any]:
        return [tenfold.mode_product(x, m, mode, **options) for mode, m in enumerate(matrices)]

    peers = on_tensorly("", lambda x: each_mode(tenalg.mode_dot, x))
    peers.append(Peer("PyTorch by hand", partial(each_mode, times), torch=True))
    return Race(x, ours, peers, misfit, f"{rows} rows")


@workload("Gram, each mode", target=2)
def gram(draw: Draw) -> Race:
    x = draw.normal(*draw.shape(190, 50, 60, 100, 160))

    def by_hand(x: Any) -> list[Any]:
        return [matrix @ matrix.T for matrix in (unfold(x, mode) for mode in range(x.ndim))]

    def misfit(grams: Sequence[Any]) -> float:
        def error(mode: int) -> float:
            rows = unfold(x.take([0, -1], mode), mode).astype(np.float64)
            return distance(grams[mode][np.ix_([0, -1], [0, -1])], rows @ rows.T)

        return max(map(error, range(x.ndim)))

    def ours(x: Any, **options: Any) -> list[Any]:
        return [tenfold.gram(x, mode, **options) for mode in range(x.ndim)]

    peers = [Peer("NumPy, unfold and syrk", by_hand), Peer("PyTorch by hand", by_hand, torch=True)]
    return Race(x, ours, peers, misfit)


@workload("truncated SVD", target=2)
def svd(draw: Draw) -> Race:
    rows, columns = draw.shape(240, 1, 15)
    rank, depth = draw.integer(20, 30), min(rows, 120)
    decay = (np.arange(1, depth + 1) ** -0.5).astype(np.float32)
    x = add_noise(draw, (draw.normal(rows, depth) * decay) @ draw.normal(depth, columns), 0.3)

    def lowrank(iterations: int, x: Any) -> tuple[Any, ...]:
        u, s, v = torch.svd_lowrank(x, rank + 10, iterations)
        return u[:, :rank], s[:rank], v[:, :rank].T

    def randomized(iterations: int, x: Any) -> Any:
        return extmath.randomized_svd(x, rank, n_iter=iterations, random_state=0)

    depths = (1, 2, 3, 4, 5, 6, 8)
    peers = [
        *(Peer(f"torch.svd_lowrank, niter={n}", partial(lowrank, n), True) for n in depths),
        *(Peer(f"scikit-learn, n_iter={n}", partial(randomized, n)) for n in (2, 4)),
    ]
    return Race(
        x,
        lambda x, **options: tenfold.svd(x, rank, **options),
        peers,
        lambda svd: unfolding_error(x, svd[0] * svd[1], svd[2]),
        f"rank {rank}",
    )


@workload("Tucker", target=3)
def tucker(draw: Draw) -> Race:
    shape = draw.shape(105, 1, 1, 1)
    ranks = [draw.integer(17, 23) for _ in shape]
    x = draw.normal(*ranks)
    for mode, (length, rank) in enumerate(zip(shape, ranks, strict=True)):
        x = times(x, draw.normal(length, rank) / np.float32(rank**0.5), mode)
    x = add_noise(draw, np.ascontiguousarray(x), 0.1)

    def hooi(sweeps: int, x: Any) -> Any:
        return tensorly.tucker(x, ranks, n_iter_max=sweeps, init="random", tol=0, random_state=0)

    def truncated(x: Any) -> tuple[Any, list[Any]]:
        factors = []
        for mode, rank in enumerate(ranks):
            matrix = unfold(x, mode)
            factors.append(torch.linalg.eigh(matrix @ matrix.T)[1][:, -rank:])
            x = times(x, factors[mode].T, mode)
        return x, factors

    def toolbox(x: Any) -> tuple[Any, list[Any]]:
        # pyttb wants Fortran order, which the transpose has.
        model = pyttb.hosvd(pyttb.tensor(x.T, copy=False), 0, verbosity=0, ranks=ranks[::-1])
        factors = [f[:, :rank] for f, rank in zip(model.factor_matrices[::-1], ranks, strict=True)]
        return model.core.data.T[tuple(map(slice, ranks))], factors

    def misfit(model: Any) -> float:
        core, (first, second, third) = model
        rest = times(times(np.asarray(core, np.float64), second, 1), third, 2)
        return unfolding_error(x, first, rest.reshape(len(rest), -1))

    peers = [
        *on_tensorly("random start, 1 sweep", partial(hooi, 1)),
        *on_tensorly("random start, 2 sweeps", partial(hooi, 2)),
        Peer("PyTorch by hand, truncated HOSVD", truncated, torch=True),
        Peer("pyttb, HOSVD", toolbox),
    ]
    detail = f"ranks {', '.join(map(str, ranks))}"
    return Race(x, lambda x, **options: tenfold.tucker(x, ranks, **options), peers, misfit, detail)


def nonnegative(draw: Draw, megabytes: float) -> tuple[Any, int]:
    """A noisy, positive matrix of low rank, and that rank."""
    rows, columns = draw.shape(megabytes, 100, 1)
    rank = draw.integer(10, 20)
    x = add_noise(draw, draw.uniform(rows, rank) ** 3 @ draw.uniform(rank, columns) ** 3, 0.05)
    return np.maximum(x, 1e-3, out=x), rank


def multiplicative(draw: Draw, megabytes: float, loss: str, updates: int) -> Race:
    """A fixed number of multiplicative updates, from one start for all."""
    x, rank = nonnegative(draw, megabytes)
    start = draw.uniform(len(x), rank) + 0.1, (draw.uniform(rank, x.shape[1]) + 0.1) / 8
    settings = {"solver": "mu", "max_iter": updates, "tol": 0}

    def scikit(x: Any) -> Any:
        w, h = (factor.copy() for factor in start)
        beta = 1 if loss == "kl" else 2
        factorise = sklearn.non_negative_factorization
        return factorise(x, w, h, rank, init="custom", beta_loss=beta, **settings)

    def by_hand(x: Any) -> Any:
        w, h = (like(x, factor) for factor in start)
        for _ in range(updates):
            if loss == "kl":
                ratio = w @ h
                w *= torch.div(x, ratio, out=ratio) @ h.T / h.sum(1)
                torch.mm(w, h, out=ratio)
                h *= w.T @ torch.div(x, ratio, out=ratio) / w.sum(0)[:, None]
            else:
                w *= x @ h.T / (w @ (h @ h.T))
                h *= w.T @ x / (w.T @ w @ h)
        return w, h

    def misfit(model: Any) -> float:
        if loss != "kl":
            return unfolding_error(x, model[0], model[1])
        parts = blocks(x, model[0], model[1])
        sums = np.sum([[(d * np.log(d / m) - d + m).sum(), d.sum()] for d, m in parts], axis=0)
        return float(sums[0] / sums[1])

    return Race(
        x,
        lambda x, **options: tenfold.nmf(x, rank, loss=loss, init=start, **settings, **options),
        [Peer("scikit-learn", scikit), Peer("PyTorch by hand", by_hand, torch=True)],
        misfit,
        f"rank {rank}",
    )


@workload("NMF, Frobenius, 40 updates", target=2.5)
def nmf_frobenius(draw: Draw) -> Race:
    return multiplicative(draw, 175, "frobenius", 40)


@workload("NMF, KL, 20 updates", target=4)
def nmf_kl(draw: Draw) -> Race:
    return multiplicative(draw, 60, "kl", 20)


@workload("NMF, default HALS", target=2)
def nmf_hals(draw: Draw) -> Race:
    x, rank = nonnegative(draw, 60)

    def descent(iterations: int, x: Any) -> Any:
        factorise = sklearn.non_negative_factorization
        return factorise(x, n_components=rank, max_iter=iterations, tol=0, random_state=0)

    def by_hand(iterations: int, x: Any) -> Any:
        u, s, v = torch.svd_lowrank(x, rank)
        wt, h = ((vectors.abs() * s.sqrt()).T.contiguous() for vectors in (u, v))
        for _ in range(iterations):
            for factor, other, data in (wt, h, x.T), (h, wt, x):
                cross, inner = other @ data, other @ other.T
                for k in range(rank):
                    step = (cross[k] - inner[k] @ factor) / inner[k, k]
                    factor[k].add_(step).clamp_(min=1e-12)
        return wt.T, h

    peers = [
        *(Peer(f"scikit-learn, {n} iterations", partial(descent, n)) for n in (25, 50, 100, 200)),
        *(Peer(f"PyTorch by hand, {n} iterations", partial(by_hand, n), True) for n in (50, 150)),
    ]
    return Race(
        x,
        lambda x, **options: tenfold.nmf(x, rank, **options),
        peers,
        lambda model: unfolding_error(x, model[0], model[1]),
        f"rank {rank}",
    )
