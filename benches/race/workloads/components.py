"""PCA, ICA and MWCA."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import tenfold

from .. import Draw, Peer, Race, add_noise, library, workload

torch = library("torch")
sklearn = library("sklearn.decomposition")
picard = library("picard")
mne = library("mne.preprocessing")
tensorly = library("tensorly.decomposition")


@workload("PCA", target=2)
def pca(draw: Draw) -> Race:
    variables, count = draw.integer(90, 110), draw.integer(10, 20)
    samples = draw.length(240, variables)
    x = draw.normal(samples, count) @ draw.normal(count, variables) + draw.normal(variables)
    x = add_noise(draw, x, 1.0)
    exact = np.linalg.eigvalsh(np.cov(x[: 1 << 20], rowvar=False))[::-1][:count]

    def scikit(solver: str, x: Any) -> Any:
        model = sklearn.PCA(count, svd_solver=solver, random_state=0).fit(x)
        return model.components_

    def by_hand(x: Any) -> Any:
        mean = x.mean(0)
        return torch.linalg.eigh(x.T @ x - len(x) * torch.outer(mean, mean))[1][:, -count:].T

    def misfit(components: Any) -> float:
        scores = x[: 1 << 20] @ np.asarray(components, np.float64).T
        return float(exact.sum() / scores.var(0, ddof=1).sum())

    peers = [
        Peer(f"scikit-learn, {s}", partial(scikit, s)) for s in ("covariance_eigh", "randomized")
    ]
    peers.append(Peer("PyTorch by hand", by_hand, torch=True))
    detail = f"{count} components"
    return Race(
        x, lambda x, **o: tenfold.pca(x, count, **o).components, peers, misfit, detail, 1e-5
    )


def mixture(draw: Draw, megabytes: float, channels: int) -> tuple[Any, Any]:
    """Mixed sources, a third of them flat and the rest peaked, and the Amari distance from them."""
    sources = draw.rng.laplace(size=(channels, draw.length(megabytes, channels)))
    sources[::3] = draw.rng.uniform(-2, 2, sources[::3].shape)
    mixing = (
        draw.normal(channels, channels) + 2 * np.eye(channels, dtype=np.float32) * channels**0.5
    )

    def amari(unmixing: Any) -> float:
        overlap = np.abs(np.asarray(unmixing, np.float64) @ mixing * sources.std(1))
        overlap /= np.linalg.norm(overlap, axis=1, keepdims=True)
        spread = sum((overlap.sum(axis) / overlap.max(axis) - 1).sum() for axis in (0, 1))
        return float(spread / (2 * channels * (channels - 1)))

    return mixing @ sources.astype(np.float32), amari


@workload("FastICA", target=3)
def fastica(draw: Draw) -> Race:
    x, amari = mixture(draw, 62, draw.integer(55, 65) if draw.scale else draw.integer(14, 18))

    def scikit(solver: str, x: Any) -> Any:
        return sklearn.FastICA(whiten_solver=solver, random_state=0).fit(x.T).components_

    def by_hand(x: Any) -> Any:
        def inverse_root(matrix: Any) -> Any:
            values, vectors = torch.linalg.eigh(matrix)
            return vectors * values.rsqrt() @ vectors.T

        x = x - x.mean(1, keepdim=True)
        whitening = inverse_root(x @ x.T / x.shape[1])
        z, w = whitening @ x, torch.eye(len(x), device=x.device)
        for _ in range(200):
            g = torch.tanh_(w @ z)
            step = g @ z.T / z.shape[1] - (1 - g.square_().mean(1, keepdim=True)) * w
            w, old = inverse_root(step @ step.T) @ step, w
            if (w * old).sum(1).abs().min() > 1 - 1e-4:
                break
        return w @ whitening

    def ours(x: Any, **options: Any) -> Any:
        return tenfold.ica(x, method="fastica", **options).unmixing

    peers = [Peer(f"scikit-learn, {solver}", partial(scikit, solver)) for solver in ("eigh", "svd")]
    peers.append(Peer("PyTorch by hand", by_hand, torch=True))
    return Race(x, ours, peers, amari, slack=0.03)


@workload("extended Infomax", target=5)
def infomax(draw: Draw) -> Race:
    x, amari = mixture(draw, 11, draw.integer(28, 32) if draw.scale else draw.integer(14, 18))

    def by_picard(tol: float, x: Any) -> Any:
        settings = {"ortho": False, "extended": True, "random_state": 0}
        whitening, w, _ = picard.picard(x, tol=tol, **settings)
        return w @ whitening

    def by_mne(x: Any) -> Any:
        values, vectors = np.linalg.eigh(np.cov(x))
        whitening = (vectors / np.sqrt(values)).T
        white = (whitening @ (x - x.mean(1, keepdims=True))).T
        return mne.infomax(white, extended=True, rng=0, verbose=False) @ whitening

    peers = [Peer(f"Picard, tol={tol:g}", partial(by_picard, tol)) for tol in (1e-3, 1e-4)]
    peers.append(Peer("MNE", by_mne))
    return Race(
        x, lambda x, **options: tenfold.ica(x, **options).unmixing, peers, amari, slack=0.03
    )


@workload("MWCA", target=2)
def mwca(draw: Draw) -> Race:
    """No library has it, so the peer is put together from TensorLy and scikit-learn."""
    shape, ranks = draw.shape(100, 1, 1, 20), [draw.integer(4, 6) for _ in range(3)]
    courses = draw.rng.laplace(size=(shape[2], ranks[2])).astype(np.float32)
    factors = draw.normal(shape[0], ranks[0]), draw.uniform(shape[1], ranks[1]) ** 4, courses
    x = np.einsum("abc,ia,jb,kc->ijk", draw.normal(*ranks), *factors, optimize=True)
    x = add_noise(draw, np.ascontiguousarray(x), 0.1 * float(x.std()))

    def by_parts(x: Any) -> Any:
        _, (_, _, basis) = tensorly.tucker(x, ranks, n_iter_max=2, init="random", random_state=0)
        return sklearn.FastICA(random_state=0).fit_transform(basis)

    def misfit(found: Any) -> float:
        cosines = np.corrcoef(courses.T, found.T)[: ranks[2], ranks[2] :]
        return float(1 / np.abs(cosines).max(1).mean())

    def ours(x: Any, **options: Any) -> Any:
        return tenfold.mwca(x, ranks, ["pca", "nmf", "ica"], **options).factors[2]

    peers = [Peer("TensorLy, then FastICA of one mode", by_parts)]
    return Race(x, ours, peers, misfit, f"ranks {', '.join(map(str, ranks))}", slack=0.01)
