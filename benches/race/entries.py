"""What a workload is made of."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .data import Draw


@dataclass(frozen=True)
class Peer:
    """Another library's way to do the job. List one for each setting that might be its fastest."""

    name: str
    run: Callable[[Any], Any]
    torch: bool = False
    """Whether it takes the data as a PyTorch tensor. Only such peers race on a GPU."""


@dataclass(frozen=True)
class Race:
    """One drawn instance of a workload."""

    x: Any
    """The data: a float32 array or, for a race on the CPU alone, anything else such as a path."""
    ours: Callable[..., Any]
    """Called as ``ours(x, device=...)``."""
    peers: Sequence[Peer]
    misfit: Callable[[Any], float]
    """How bad any contender's result is, once its tensors are NumPy arrays. It is not timed."""
    detail: str = ""
    """The ranks and such, for the table."""
    slack: float = 1e-3
    """Two fits are equal if their misfits differ by less than this share, or by rounding."""


@dataclass(frozen=True)
class Workload:
    name: str
    target: float
    draw: Callable[[Draw], Race]


_WORKLOADS: list[Workload] = []


def workload(name: str, target: float) -> Callable[[Callable[[Draw], Race]], Any]:
    """Enters the decorated function, which should beat the fastest peer `target` times over."""
    return lambda draw: _WORKLOADS.append(Workload(name, target, draw)) or draw


def all_workloads() -> list[Workload]:
    folder = importlib.import_module(".workloads", __package__)
    for module in pkgutil.iter_modules(folder.__path__):
        importlib.import_module(f"{folder.__name__}.{module.name}")
    return _WORKLOADS


class _Absent:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, _: str) -> Any:
        raise ImportError(f"{self._name} is not installed")


def library(name: str) -> Any:
    """The module called `name`. If it is absent, the peers that use it are reported as such."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return _Absent(name.partition(".")[0])


def on_tensorly(settings: str, run: Callable[[Any], Any]) -> list[Peer]:
    """`run` as two peers: with TensorLy on NumPy, and on PyTorch."""
    tensorly = library("tensorly")

    def on_torch(x: Any) -> Any:
        with tensorly.backend_context("pytorch"):
            return run(x)

    suffix = settings and f", {settings}"
    return [
        Peer(f"TensorLy on NumPy{suffix}", run),
        Peer(f"TensorLy on PyTorch{suffix}", on_torch, torch=True),
    ]
