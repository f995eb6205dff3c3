"""Each method's race on one input. None stands for a job that has no meaning there."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import tenfold

from .. import Peer, Race, add_noise, library, on_tensorly, unfold, unfolding_error
from ..workloads.basic import distance, like, times
from ..workloads.cp import by_hand as mttkrp_by_hand
from ..workloads.cp import khatri_rao
from .inputs import Case, Input

torch = library("torch")
tenalg = library("tensorly.tenalg")
tensorly = library("tensorly.decomposition")
sklearn = library("sklearn.decomposition")
cluster = library("sklearn.cluster")


def product(given: Input) -> Race:
    by, mode = given.draw.normal(given.rank, given.length), given.mode
    some = tuple(slice(None) if axis == mode else slice(3) for axis in range(3))
    exact = times(given.x[some].astype(np.float64), by, mode)
    peers = on_tensorly("", lambda x: tenalg.mode_dot(x, like(x, by), mode))
    peers.append(Peer("PyTorch by hand", lambda x: times(x, like(x, by), mode), torch=True))
    ours = partial(tenfold.mode_product, matrix=by, mode=mode, precision="f32")
    return given.race(ours, peers, lambda found: distance(found[some], exact))


def gram(given: Input) -> Race | None:
    if given.length > 10_000:
        return None

    def by_hand(x: Any) -> Any:
        matrix = unfold(x, given.mode)
        return matrix @ matrix.T

    exact = by_hand(given.x.take([0, 1], given.mode).astype(np.float64))
    peers = [Peer("NumPy", by_hand), Peer("PyTorch", by_hand, torch=True)]
    ours = partial(tenfold.gram, mode=given.mode, precision="f32")
    return given.race(ours, peers, lambda found: distance(found[:2, :2], exact))


def mttkrp(given: Input) -> Race:
    factors, mode = (
        [given.draw.normal(length, given.wanted) for length in given.x.shape],
        given.mode,
    )
    others = [factor for axis, factor in enumerate(factors) if axis != mode]
    first = given.x.take(0, mode).astype(np.float64)
    exact = (first @ others[1] * others[0]).sum(0)

    def with_factors(run: Any, x: Any) -> Any:
        return run(x, [like(x, factor) for factor in factors], mode)

    def by_library(x: Any, factors: list[Any], mode: int) -> Any:
        return tenalg.unfolding_dot_khatri_rao(x, (None, factors), mode)

    peers = on_tensorly("", partial(with_factors, by_library))
    peers.append(Peer("PyTorch by hand", partial(with_factors, mttkrp_by_hand), torch=True))
    ours = partial(tenfold.mttkrp, factors=factors, mode=mode, precision="f32")
    return given.race(ours, peers, lambda found: distance(found[0], exact))


def svd(given: Input) -> Race:
    rank, mode = given.rank, given.mode

    def lowrank(iterations: int, x: Any) -> Any:
        u, s, v = torch.svd_lowrank(unfold(x, mode), rank + 10, iterations)
        return u[:, :rank], s[:rank], v[:, :rank].T

    peers = [Peer(f"niter={n}", partial(lowrank, n), torch=True) for n in (1, 2, 4)]
    ours = partial(tenfold.svd, rank=rank, mode=mode)
    # Near-optimal fits differ by less than the error of a sample does, so this one takes all.
    matrix = unfold(given.x, mode)
    return given.race(ours, peers, lambda m: unfolding_error(matrix, m[0] * m[1], m[2]))


def tucker_ranks(given: Input) -> list[int]:
    return [min(given.wanted, length, given.x.size // length) for length in given.x.shape]


def hooi(ranks: list[int], x: Any) -> Any:
    return tensorly.tucker(x, ranks, n_iter_max=2, init="random", tol=0, random_state=0)


def tucker_error(given: Input, model: Any) -> float:
    x, factors = model
    for mode in np.argsort([part.step for part in given.some])[::-1]:
        x = times(np.asarray(x, np.float64), factors[mode][given.some[mode]], mode)
    return given.error(x)


def tucker(given: Input) -> Race:
    ranks = tucker_ranks(given)
    ours, peers = partial(tenfold.tucker, ranks=ranks), on_tensorly("", partial(hooi, ranks))
    return given.race(ours, peers, partial(tucker_error, given))


def cp(given: Input) -> Race:
    rank = given.wanted
    start = [given.draw.uniform(length, rank) for length in given.x.shape]

    def als(x: Any) -> Any:
        init = like(x, np.ones(rank, np.float32)), [like(x, factor) for factor in start]
        return tensorly.parafac(x, rank, n_iter_max=5, init=init, tol=0)

    def misfit(model: Any) -> float:
        a, b, c = (factor[some] for factor, some in zip(model[1], given.some, strict=True))
        return given.error(((a * model[0]) @ khatri_rao(b, c).T).reshape(len(a), len(b), -1))

    ours = partial(tenfold.cp, rank=rank, init=start, max_iter=5, tol=0)
    return given.race(ours, on_tensorly("", als), misfit)


def nmf(given: Input) -> Race:
    rank, mode = given.rank, given.mode
    w, h = given.draw.uniform(given.length, rank), given.draw.uniform(rank, given.fibres)
    settings = {"solver": "mu", "max_iter": 10, "tol": 0}

    def scikit(x: Any) -> Any:
        # It updates its first factor first, and Tenfold the longer one.
        run = partial(sklearn.non_negative_factorization, init="custom", **settings)
        if given.length >= given.fibres:
            return run(unfold(x, mode), w.copy(), h.copy(), rank)
        ht, wt, _ = run(unfold(x, mode).T, h.T.copy(), w.T.copy(), rank)
        return wt.T, ht.T

    ours = partial(tenfold.nmf, rank=rank, mode=mode, init=(w, h), **settings)
    return given.race(ours, [Peer("scikit-learn", scikit)], lambda m: given.matrix_error(*m[:2]))


def pca(given: Input) -> Race:
    rank, mode = min(given.rank, given.fibres - 1), given.mode

    def scikit(x: Any) -> Any:
        model = sklearn.PCA(rank, random_state=0).fit(unfold(x, mode).T)
        return model.components_, model.mean_

    def ours(x: Any, **options: Any) -> Any:
        model = tenfold.pca(x, rank, mode=mode, **options)
        return model.components, model.mean

    def misfit(model: Any) -> float:
        rows, mean = model
        scores = rows @ unfold(given.x, mode) - (rows @ mean)[:, None]
        return given.matrix_error(rows.T, scores, mean)

    return given.race(ours, [Peer("scikit-learn", scikit)], misfit)


def ica(given: Input) -> Race | None:
    """FastICA of mixed peaked sources, with the mode as the channels."""
    if given.length > given.fibres:
        return None
    rank, mode = given.rank, given.mode
    mixing = given.draw.normal(given.length, rank)
    sources = given.draw.normal(rank, given.fibres) * given.draw.normal(rank, given.fibres)
    x = add_noise(given.draw, mixing @ sources, 0.1)
    x = np.moveaxis(x.reshape(np.moveaxis(given.x, mode, 0).shape), 0, mode)
    given = given.with_values(np.ascontiguousarray(x - x.min()))

    def scikit(x: Any) -> Any:
        model = sklearn.FastICA(rank, whiten_solver="eigh", random_state=0)
        return model.fit(unfold(x, mode).T).components_

    def ours(x: Any, **options: Any) -> Any:
        return tenfold.ica(x, rank, "fastica", mode, **options).unmixing

    def misfit(unmixing: Any) -> float:
        overlap = np.abs(unmixing @ mixing.astype(np.float64))
        return float(np.mean(np.linalg.norm(overlap, axis=1) / overlap.max(1)))

    return given.race(ours, [Peer("scikit-learn", scikit)], misfit)


def mwca(given: Input) -> Race | None:
    """Independent components in the mode, and principal ones in the others."""
    ranks, mode = tucker_ranks(given), given.mode
    if given.length < 2 * ranks[mode]:
        return None

    def by_parts(x: Any) -> Any:
        core, factors = hooi(ranks, x)
        model = sklearn.FastICA(random_state=0).fit(factors[mode].astype(np.float64))
        factors[mode] = factors[mode] @ model.components_.T
        return times(core, np.linalg.inv(model.components_).T, mode), factors

    methods = ["ica" if axis == mode else "pca" for axis in range(3)]
    ours = partial(tenfold.mwca, ranks=ranks, methods=methods)
    peers = [Peer("TensorLy, then FastICA", by_parts)]
    return given.race(ours, peers, partial(tucker_error, given))


def with_blocks(given: Input) -> tuple[Input, list[Any]]:
    """Noise with three raised blocks, and the indices that each has along the mode."""
    shape, rng = given.x.shape, given.draw.rng
    x, members = given.draw.normal(*shape), []
    for _ in range(3):
        block = [rng.choice(length, max(2, length // 6), replace=False) for length in shape]
        x[np.ix_(*block)] += 3
        members.append(set(block[given.mode].tolist()))
    return given.with_values(x - x.min()), members


def cocluster(given: Input) -> Race | None:
    """The peer partitions the unfolding, so both are judged by the indices along the mode."""
    if given.wanted != Case.rank or given.length < 12:
        return None
    (given, members), mode = with_blocks(given), given.mode

    def spectral(x: Any) -> Any:
        model = cluster.SpectralCoclustering(len(members) + 1, random_state=0).fit(unfold(x, mode))
        return [np.flatnonzero(rows) for rows in model.rows_]

    def ours(x: Any, **options: Any) -> Any:
        return [found.indices[mode] for found in tenfold.cocluster(x, **options).coclusters]

    def misfit(found: Any) -> float:
        groups = [set(), *(set(indices.tolist()) for indices in found)]
        return 1 - float(np.mean([max(len(a & b) / len(a | b) for b in groups) for a in members]))

    return given.race(ours, [Peer("scikit-learn", spectral)], misfit)


FEATURES = [product, gram, mttkrp, svd, tucker, cp, nmf, pca, ica, mwca, cocluster]
