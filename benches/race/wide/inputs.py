"""The kinds of input. Each changes one thing in the base case."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import Draw, Peer, Race, add_noise
from ..workloads.basic import distance
from ..workloads.cp import khatri_rao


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
        self.case, self.draw, self.mode = case, draw, case.mode
        shape = list(draw.shape(case.megabytes, 1, 1, 1))
        if case.length:
            shape = list(draw.shape(case.megabytes / case.length, 1, 1))
            shape.insert(case.mode, case.length)
        first, *others = (draw.uniform(length, 30) ** 4 for length in shape)
        x = (first / np.arange(1, 31, dtype=np.float32) ** 0.5) @ khatri_rao(*others).T
        self._store(np.abs(add_noise(draw, x, 0.1 * x.mean()), out=x).reshape(shape))
        self.length, self.fibres = shape[case.mode], x.size // shape[case.mode]
        self.wanted = case.rank
        self.rank = min(case.rank, self.length, self.fibres)
        # Fits are compared on every few indices of the longest mode.
        step, longest = 1 + x.size // 2_000_000, int(np.argmax(shape))
        self.some = [slice(None, None, step if axis == longest else 1) for axis in range(3)]

    def _store(self, x: Any) -> None:
        x *= 250 / x.max()
        self.stored = np.asarray(x, self.case.dtype, order=self.case.order)
        self.x = self.stored.astype(np.float32, copy=False)

    def with_values(self, x: Any) -> Input:
        """The same kind of input, made of the nonnegative array `x`, which it takes over."""
        other = copy.copy(self)
        other._store(x)
        return other

    def race(self, ours: Callable[..., Any], peers: list[Peer], misfit: Any, **rules: Any) -> Race:
        def run(_: Any, **options: Any) -> Any:
            return ours(self.stored, **options)

        return Race(self.x, run, peers, misfit, **rules)

    def error(self, model: Any) -> float:
        return distance(model, self.x[tuple(self.some)].astype(np.float64))

    def matrix_error(self, left: Any, right: Any, mean: Any = 0) -> float:
        others = [axis for axis in range(3) if axis != self.mode]
        right = right.reshape(-1, *(self.x.shape[axis] for axis in others))
        right = right[(slice(None), *(self.some[axis] for axis in others))]
        rows = self.some[self.mode]
        mean = np.broadcast_to(mean, len(left))[rows, None, None]
        return self.error(np.moveaxis(np.tensordot(left[rows], right, 1) + mean, 0, self.mode))
