"""Arrays with planted coclusters, and how well a result matches them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Block: TypeAlias = Sequence[Array]
Shape: TypeAlias = tuple[int, ...]

KINDS = (
    "constant",
    "constant along",
    "additive",
    "zero-mean additive",
    "multiplicative",
    "signed multiplicative",
    "linear",
)

NOISES: dict[str, Callable[[np.random.Generator, Shape], Array]] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.uniform(-1, 1, shape) * np.sqrt(3),
    "Student 3": lambda rng, shape: rng.standard_t(3, shape) / np.sqrt(3),
    "exponential": lambda rng, shape: rng.exponential(size=shape) - 1,
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "log-normal": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "Poisson": lambda rng, shape: rng.poisson(2, shape) * 1.0,
    "binary": lambda rng, shape: (rng.random(shape) < 0.1) * 1.0,
    "mostly zero": lambda rng, shape: rng.exponential(size=shape) * (rng.random(shape) < 0.3),
    "uneven offsets": lambda rng, shape: rng.normal(size=shape) + _sum(_effects(rng, shape)),
    "uneven scales": lambda rng, shape: (
        rng.normal(size=shape) * np.exp(0.5 * _sum(_effects(rng, shape)))
    ),
}


def _effects(rng: np.random.Generator, shape: Shape) -> list[Array]:
    return [rng.normal(size=side) for side in shape]


def _sum(vectors: Sequence[Array]) -> Array:
    return reduce(np.add.outer, vectors)


def pattern(kind: str, sides: Shape, rng: np.random.Generator) -> Array:
    """A block of this kind, with an RMS of 1 and either sign."""
    positive = [rng.uniform(0.5, 1.5, side) for side in sides]
    signed = [vector * rng.choice([-1, 1], len(vector)) for vector in positive]
    if kind == "constant":
        block = np.ones(sides)
    elif kind == "constant along":
        mode = rng.integers(len(sides))
        block = _sum([vector * (at == mode) for at, vector in enumerate(positive)])
    elif kind == "additive":
        block = _sum(positive)
    elif kind == "zero-mean additive":
        block = _sum([vector - vector.mean() for vector in _effects(rng, sides)])
    elif kind == "multiplicative":
        block = reduce(np.multiply.outer, positive)
    elif kind == "signed multiplicative":
        block = reduce(np.multiply.outer, signed)
    else:
        slopes, intercepts = rng.uniform(0.5, 1.5, sides[1:]), rng.normal(size=sides[1:])
        block = np.multiply.outer(rng.normal(size=sides[0]), slopes) + intercepts
    scaled: Array = block * rng.choice([-1, 1]) / np.sqrt(np.mean(block**2))
    return scaled


@dataclass(frozen=True)
class Planting:
    """Blocks at random indices of a background whose own offset and scale are random too."""

    shape: Shape
    sides: Shape
    rms: float = 5
    """Of each block's pattern, relative to the background's."""
    blocks: int = 3
    overlap: float = 0
    """The share of its indices, in every mode, that a block has in common with the one before."""
    adds: bool = False
    """Whether a block adds to the background. Otherwise it replaces it, with noise of 0.1 rms."""
    noise: str = "normal"

    def draw(self, kind: str, rng: np.random.Generator) -> tuple[Array, list[Block]]:
        x = NOISES[self.noise](rng, self.shape)
        orders = [rng.permutation(length) for length in self.shape]
        truth: list[Block] = []
        for number in range(self.blocks):
            starts = [number * (side - round(self.overlap * side)) for side in self.sides]
            parts = zip(orders, starts, self.sides, strict=True)
            truth.append([np.sort(order[start : start + side]) for order, start, side in parts])
            cells = np.ix_(*truth[-1])
            under = x[cells] if self.adds else 0.1 * self.rms * rng.normal(size=self.sides)
            x[cells] = under + self.rms * pattern(kind, self.sides, rng)
        return (x + rng.uniform(-100, 100)) * 10 ** rng.uniform(-6, 6), truth


def match(a: Block, b: Block) -> float:
    """The indices that two blocks share over those that either has, each summed over the modes."""
    shared = sum(len(np.intersect1d(one, other)) for one, other in zip(a, b, strict=True))
    return shared / (sum(map(len, a)) + sum(map(len, b)) - shared)


def cell_match(a: Block, b: Block) -> float:
    """The Jaccard index of two blocks' cells."""
    shared = np.prod([len(np.intersect1d(one, other)) for one, other in zip(a, b, strict=True)])
    return float(shared / (np.prod([*map(len, a)]) + np.prod([*map(len, b)]) - shared))


def mean_best(
    these: Sequence[Block], those: Sequence[Block], measure: Callable[[Block, Block], float] = match
) -> float:
    """The mean over `these` of the best match among `those`, or zero if either is empty.

    Recovery is ``mean_best(truth, found)``, and relevance is ``mean_best(found, truth)``.
    """
    if not these or not those:
        return 0.0
    return float(np.mean([max(measure(a, b) for b in those) for a in these]))
