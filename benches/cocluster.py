"""The figures of docs/cocluster.md: ``python -m benches.cocluster TABLE``."""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import SpectralBiclustering, SpectralCoclustering

import tenfold

from .cocluster_planted import KINDS, NOISES, Array, Block, Planting, cell_match, mean_best

Row = list[str]
Finder = Callable[[Array], list[Block]]

MATRIX = Planting((300, 100), (14, 14))
CUBE = Planting((60, 60, 60), (10, 10, 10))
FOUR_WAY = Planting((26, 24, 22, 20), (6, 6, 6, 6))
OTHERS = (
    replace(MATRIX, rms=1.5, adds=True),
    replace(MATRIX, rms=1, adds=True),
    replace(MATRIX, overlap=0.5, adds=True),
    replace(MATRIX, sides=(5, 5), adds=True),
    replace(MATRIX, sides=(90, 30), blocks=2, adds=True),
    Planting((437, 83), (23, 9), rms=3, blocks=5, adds=True),
    *(replace(MATRIX, adds=True, noise=noise) for noise in ("Student 3", "Cauchy", "Poisson")),
    *(replace(MATRIX, adds=True, noise=noise) for noise in ("uneven offsets", "uneven scales")),
    replace(CUBE, rms=1, adds=True),
    replace(CUBE, rms=0.5, adds=True),
    replace(FOUR_WAY, rms=2, adds=True),
    replace(FOUR_WAY, overlap=0.3),
)


def ours(x: Array, detector: str | None = None) -> list[Block]:
    return [found.indices for found in tenfold.cocluster(x, detector=detector).coclusters]


def spectral(x: Array, method: type, blocks: int) -> list[Block]:
    """scikit-learn's partition into the true number of groups, and one for the background."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = method(blocks + 1, random_state=0).fit((x - x.min()) / x.std() + 1e-3)
    return [model.get_indices(number) for number in range(len(model.rows_))]


def measure(planting: Planting, find: Finder, arguments: argparse.Namespace) -> Array:
    """For each kind, the mean recovery, relevance and recovery by cells."""

    def one(kind: int, draw: int) -> tuple[float, float, float]:
        x, truth = planting.draw(KINDS[kind], np.random.default_rng([arguments.seed, kind, draw]))
        found = find(x)
        return mean_best(truth, found), mean_best(found, truth), mean_best(truth, found, cell_match)

    draws = range(arguments.draws)
    return np.array([np.mean([one(kind, n) for n in draws], 0) for kind in range(len(KINDS))])


def title(planting: Planting) -> str:
    sides, shape = (" x ".join(map(str, sizes)) for sizes in (planting.sides, planting.shape))
    parts = [f"{planting.blocks} of {sides} in {shape}", f"RMS {planting.rms:g}"]
    parts += [f"{planting.overlap:.0%} overlap"] * (planting.overlap > 0)
    parts += [planting.noise] * (planting.noise != "normal")
    return ", ".join([*parts, "added" if planting.adds else "replacing"])


def pair(figures: Array) -> str:
    return f"{figures[0]:.2f} / {figures[1]:.2f}"


def conditions(planting: Planting) -> Iterator[Planting]:
    for adds in (False, True):
        plain = replace(planting, adds=adds)
        yield from (plain, replace(plain, overlap=0.3), replace(plain, rms=2))


def kinds(arguments: argparse.Namespace) -> Iterator[Row]:
    yield ["blocks", *KINDS, "recovery by cells"]
    for planting in (*conditions(MATRIX), *conditions(CUBE)):
        figures = measure(planting, ours, arguments)
        yield [title(planting), *map(pair, figures), f"{figures[:, 2].mean():.2f}"]


def peers(arguments: argparse.Namespace) -> Iterator[Row]:
    methods = (SpectralCoclustering, SpectralBiclustering)
    yield ["blocks", "Tenfold", *(method.__name__ for method in methods)]
    for planting in conditions(MATRIX):
        theirs = (partial(spectral, method=method, blocks=planting.blocks) for method in methods)
        finders: list[Finder] = [ours, *theirs]
        yield [title(planting), *(pair(measure(planting, f, arguments).mean(0)) for f in finders)]


def detectors(arguments: argparse.Namespace) -> Iterator[Row]:
    yield ["blocks", "lga", "hough"]
    for planting in (*list(conditions(MATRIX))[3:], *OTHERS):
        finders = (partial(ours, detector=detector) for detector in ("lga", "hough"))
        yield [title(planting), *(pair(measure(planting, f, arguments).mean(0)) for f in finders)]


def noise(arguments: argparse.Namespace) -> Iterator[Row]:
    shapes = ((300, 100), (47, 31), (1500, 12), (40, 30, 20), (12, 11, 10, 9))
    yield ["noise", "arrays", "with a cocluster"]
    for name, draw in NOISES.items():
        rng = np.random.default_rng(arguments.seed)
        alarms = [bool(ours(draw(rng, shape))) for shape in shapes * arguments.draws]
        yield [name, str(len(alarms)), str(sum(alarms))]


def speed(arguments: argparse.Namespace) -> Iterator[Row]:
    yield ["blocks", "seconds", "recovery"]
    for planting in (
        Planting((20_000, 500), (200, 30)),
        Planting((20_000, 500), (1500, 60), blocks=5, adds=True),
        Planting((20_000, 500), (200, 30), adds=True, noise="uneven offsets"),
        Planting((200, 200, 200), (20, 20, 20)),
        Planting((200, 200, 200), (35, 35, 35), blocks=5, adds=True),
    ):
        x, truth = planting.draw("linear", np.random.default_rng(arguments.seed))
        start = time.perf_counter()
        found = ours(x)
        seconds = time.perf_counter() - start
        yield [title(planting), f"{seconds:.2f}", f"{mean_best(truth, found):.2f}"]


def yeast(arguments: argparse.Namespace) -> Iterator[Row]:
    """`--data` is the matrix as text, with -1 for a missing value."""
    x = np.loadtxt(arguments.data)
    x[x == -1] = np.nan
    yield ["block", "kind", "score", "mean squared residue"]
    for found in tenfold.cocluster(x).coclusters:
        block = x[np.ix_(*found.indices)]
        residue = block - np.nanmean(block, 0)
        residue -= np.nanmean(residue, 1, keepdims=True)
        shape = " x ".join(map(str, block.shape))
        yield [shape, found.kind, f"{found.score:.0f}", f"{np.nanmean(residue**2):.0f}"]
    rng = np.random.default_rng(arguments.seed)
    alarms = sum(bool(ours(rng.permuted(x, axis=0))) for _ in range(arguments.draws))
    yield [f"{alarms} of {arguments.draws} with shuffled columns have a cocluster", "", "", ""]


def faces(arguments: argparse.Namespace) -> Iterator[Row]:
    """`--data` has a folder of PGM images for each person. Half of each are held out."""
    from matplotlib.image import imread

    paths = sorted(arguments.data.glob("*/*.pgm"))
    x = np.array([imread(path).ravel() for path in paths], float)
    people = np.array([path.parent.name for path in paths])
    rng, results = np.random.default_rng(arguments.seed), []
    for _ in range(arguments.draws):
        known = np.zeros(len(x), bool)
        for person in np.unique(people):
            own = rng.permutation(np.flatnonzero(people == person))
            known[own[: len(own) // 2]] = True
        selected = tenfold.select_features(x[known], people[known])
        random = rng.choice(x.shape[1], len(selected), replace=False)
        for pixels in (np.arange(x.shape[1]), selected, random):
            train, test = x[known][:, pixels], x[~known][:, pixels]
            nearest = ((train**2).sum(1) - 2 * test @ train.T).argmin(1)
            results.append(np.mean(people[known][nearest] == people[~known]))
    yield ["pixels", "accuracy"]
    for number, name in enumerate(("all", "the selected 20%", "a random 20%")):
        yield [name, f"{np.mean(results[number::3]):.1%} ± {np.std(results[number::3]):.1%}"]


def main() -> None:
    tables = {t.__name__: t for t in (kinds, peers, detectors, noise, speed, yeast, faces)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--draws", type=int, default=10, help="arrays or splits for each figure")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--data", type=Path, help="the input of the yeast and faces tables")
    arguments = parser.parse_args()
    if arguments.table in ("yeast", "faces") and arguments.data is None:
        parser.error(f"the {arguments.table} table needs --data")
    for number, row in enumerate(tables[arguments.table](arguments)):
        print("|", " | ".join(row), "|" + ("\n|" + " --- |" * len(row)) * (number == 0), flush=True)


if __name__ == "__main__":
    main()
