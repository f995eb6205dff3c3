"""Fresh shapes and data from a seed, and fits computed outside every contender."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

_BLOCK = 1 << 22
_MOST_CHECKED = 1 << 26


@dataclass(frozen=True)
class Draw:
    """The source of one race's shapes and values."""

    rng: np.random.Generator
    scale: float | None
    """The multiple of the standard size, or None for a small job."""

    def shape(self, megabytes: float, *proportions: float) -> tuple[int, ...]:
        """Odd lengths, roughly in `proportions`, for float32 data of this standard size."""
        values = self._values(megabytes)
        shares = np.array(proportions) * self.rng.uniform(0.8, 1.25, len(proportions))
        unit = (values / shares.prod()) ** (1 / len(shares))
        return tuple(max(3, int(share * unit)) | 1 for share in shares)

    def length(self, megabytes: float, *others: int) -> int:
        """The odd length that makes up this standard size, along with the `others`."""
        return int(self._values(megabytes) / math.prod(others) * self.rng.uniform(0.97, 1.03)) | 1

    def integer(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most + 1))

    def normal(self, *shape: int) -> Any:
        return add_noise(self, np.zeros(shape, np.float32), 1.0)

    def uniform(self, *shape: int) -> Any:
        return self.rng.random(shape, np.float32)

    def _values(self, megabytes: float) -> float:
        return (1 if self.scale is None else megabytes * self.scale) * 1e6 / 4


def add_noise(draw: Draw, x: Any, deviation: float) -> Any:
    """Adds Gaussian noise to the C-ordered float32 array `x`, in place, and returns it."""
    blocks = np.array_split(x.reshape(-1), x.size // _BLOCK + 1)

    def add(block: Any, seed: int) -> None:
        noise = np.random.default_rng(seed).standard_normal(block.size, np.float32)
        block += noise * np.float32(deviation)

    with ThreadPoolExecutor() as pool:
        list(pool.map(add, blocks, draw.rng.integers(1 << 62, size=len(blocks))))
    return x


def unfold(x: Any, mode: int) -> Any:
    """The unfolding of a NumPy array or a PyTorch tensor."""
    moved = np.moveaxis(x, mode, 0) if isinstance(x, np.ndarray) else x.movedim(mode, 0)
    return moved.reshape(x.shape[mode], -1)


def blocks(x: Any, left: Any, right: Any) -> Iterator[tuple[Any, Any]]:
    """Matching rows of the matrix `x` and of ``left @ right``, in float64.

    Of a matrix with over 2**26 values, evenly spaced rows stand for the rest.
    """
    left, right = np.asarray(left, np.float64), np.asarray(right, np.float64)
    rows: Sequence[int] = range(0, len(x), math.ceil(x.size / _MOST_CHECKED))
    for some in np.array_split(rows, min(len(rows), len(rows) * x.shape[1] // _BLOCK + 1)):
        yield x[some].astype(np.float64), left[some] @ right


def unfolding_error(x: Any, left: Any, right: Any) -> float:
    """The relative error of ``left @ right`` as a model of `x`, with as many rows as `left`."""
    residual = total = 0.0
    for data, model in blocks(x.reshape(len(left), -1), left, right):
        model -= data
        residual += np.vdot(model, model)
        total += np.vdot(data, data)
    return math.sqrt(residual / total)
