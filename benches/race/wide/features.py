"""Races the main features over many kinds of input, and prints each ratio to the fastest peer.

Each row changes one thing in the base case: 100 MB of float32 in C order, three modes of like
length, the middle mode, rank 12. Peers get the data as float32, converted beforehand.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tenfold

from . import Draw, Peer, Race, add_noise, library, on_tensorly, unfold, unfolding_error
from .contest import CPU, contest
from .measure import measure
from .tables import table
from .workloads.basic import distance, like, times
from .workloads.cp import khatri_rao

torch = library("torch")
tenalg = library("tensorly.tenalg")
tensorly = library("tensorly.decomposition")
sklearn = library("sklearn.decomposition")


@dataclass(frozen=True)
class Case:
    megabytes: float = 100
    rank: int = 12
    mode: int = 1
    length: int | None = None
    order: str = "C"
    dtype: str = "float32"


CASES = {
    "base": Case(),
    "1 MB": Case(megabytes=1),
    "2 GB": Case(megabytes=2000),
    "rank 2": Case(rank=2),
    "rank 200": Case(rank=200),
    "first mode": Case(mode=0),
    "last mode": Case(mode=2),
    "mode of 3": Case(length=3),
    "mode of 10^6": Case(length=1_000_003),
    "Fortran order": Case(order="F"),
    "uint8": Case(dtype="uint8"),
    "uint16": Case(dtype="uint16"),
    "float64": Case(dtype="float64"),
}


class Input:
    """A positive tensor of slowly decaying rank, as Tenfold and as the peers get it."""

    def __init__(self, case: Case, draw: Draw) -> None:
        self.draw, self.mode = draw, case.mode
        shape = list(draw.shape(case.megabytes, 1, 1, 1))
        if case.length:
            shape = list(draw.shape(case.megabytes / case.length, 1, 1))
            shape.insert(case.mode, case.length)
        first, *others = (draw.uniform(length, 30) ** 4 for length in shape)
        x = (first / np.arange(1, 31, dtype=np.float32) ** 0.5) @ khatri_rao(*others).T
        x = np.abs(add_noise(draw, x, 0.1 * x.mean()), out=x).reshape(shape)
        x *= 250 / x.max()
        self.stored = np.asarray(x, case.dtype, order=case.order)
        self.x = self.stored.astype(np.float32, copy=False)
        self.length, self.fibres = shape[case.mode], x.size // shape[case.mode]
        self.wanted = case.rank
        self.rank = min(case.rank, self.length, self.fibres)
        # Fits are compared on every few indices of the longest mode.
        step, longest = 1 + x.size // 2_000_000, int(np.argmax(shape))
        self.some = [slice(None, None, step if axis == longest else 1) for axis in range(3)]

    def race(self, ours: Callable[..., Any], peers: list[Peer], misfit: Any) -> Race:
        return Race(self.x, lambda _, **options: ours(self.stored, **options), peers, misfit)

    def error(self, model: Any) -> float:
        return distance(model, self.x[tuple(self.some)].astype(np.float64))

    def matrix_error(self, left: Any, right: Any, mean: Any = 0) -> float:
        others = [axis for axis in range(3) if axis != self.mode]
        right = right.reshape(-1, *(self.x.shape[axis] for axis in others))
        right = right[(slice(None), *(self.some[axis] for axis in others))]
        rows = self.some[self.mode]
        mean = np.broadcast_to(mean, len(left))[rows, None, None]
        return self.error(np.moveaxis(np.tensordot(left[rows], right, 1) + mean, 0, self.mode))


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


def tucker(given: Input) -> Race:
    ranks = [min(given.wanted, length, given.x.size // length) for length in given.x.shape]

    def hooi(x: Any) -> Any:
        return tensorly.tucker(x, ranks, n_iter_max=2, init="random", tol=0, random_state=0)

    def misfit(model: Any) -> float:
        x, factors = model
        for mode in np.argsort([part.step for part in given.some])[::-1]:
            x = times(np.asarray(x, np.float64), factors[mode][given.some[mode]], mode)
        return given.error(x)

    return given.race(partial(tenfold.tucker, ranks=ranks), on_tensorly("", hooi), misfit)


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


FEATURES = [product, gram, svd, tucker, cp, nmf, pca]


def cell(race: Race | None, patience: float) -> str:
    if race is None:
        return "-"
    outcome = contest(race, CPU, "", patience, alone=False)
    if outcome.ratio is None:
        return outcome.ours.failure or "no peer ran"
    return f"{outcome.ratio:.1f}" if outcome.counts else f"({outcome.ratio:.1f})"


def costs(given: Input, command: str) -> list[list[str]]:
    """Fixed work through Python and through the command line, and the memory that it took."""
    fixed = {"max_iter": 3, "tol": 0}
    jobs = {
        "svd": {"rank": 12, **fixed},
        "tucker": {"ranks": 12, **fixed},
        "cp": {"rank": 12, "restarts": 1, **fixed},
        "nmf": {"rank": 12, **fixed},
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), given.x)
        for name, settings in jobs.items():
            flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
            line = [command, name, path, "--device=cpu", *flags]
            python = measure(partial(getattr(tenfold, name), given.x, device="cpu", **settings), 1)
            shell = measure(partial(subprocess.run, line, check=True, capture_output=True), 1)
            figures = python.seconds * 1e3, shell.seconds * 1e3, (python.peak_bytes or 0) / 1e6
            rows.append([name, f"{given.x.nbytes / 1e6:.0f}", *(f"{n:.3g}" for n in figures)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benches.race.wide", description=__doc__)
    parser.add_argument("names", nargs="*", help="only these rows or features")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--patience", type=float, default=0.3)
    parser.add_argument("--command", help="instead, time this tenfold command at three sizes")
    arguments = parser.parse_args()
    features = [f for f in FEATURES if f.__name__ in arguments.names] or FEATURES

    def drawn(case: Case) -> Input:
        return Input(case, Draw(np.random.default_rng(arguments.seed), 1))

    if arguments.command:
        sizes = (drawn(replace(Case(), megabytes=size)) for size in (1, 100, 1000))
        rows = sorted((r for x in sizes for r in costs(x, arguments.command)), key=lambda r: r[0])
        print(table(["method", "input MB", "Python ms", "command ms", "peak MB"], rows))
        return
    rows = []
    for name in [name for name in CASES if name in arguments.names] or CASES:
        given = drawn(CASES[name])
        rows.append([name, *(cell(feature(given), arguments.patience) for feature in features)])
        print(*rows[-1], file=sys.stderr)
    print(table(["input", *(feature.__name__ for feature in features)], rows))


if __name__ == "__main__":
    main()
