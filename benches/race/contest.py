"""Runs one race in one arena, and judges it."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import tenfold

from .entries import Peer, Race, library
from .measure import measure

CPU, RESIDENT, FROM_HOST = "CPU", "GPU, data on the device", "GPU, data from the host"

_ROUNDING = 1e-5

torch = library("torch")


@dataclass
class Score:
    """How one contender did. One that did not finish has only a `failure`."""

    name: str
    seconds: float | None = None
    misfit: float | None = None
    peak_bytes: int | None = None
    """On the host in the CPU's arena, and on the device in the others."""
    failure: str | None = None


@dataclass
class Outcome:
    ours: Score
    peers: list[Score]
    rival: Score | None
    """The fastest peer whose fit is as good as Tenfold's or, if none is, the fastest of all."""
    ratio: float | None
    counts: bool
    """Whether Tenfold's fit is at least as good as the rival's."""


def contest(race: Race, arena: str, gpu: str, patience: float, alone: bool) -> Outcome:
    """Runs Tenfold and then, unless `alone`, each peer that can enter `arena`."""
    entered = [] if alone else [peer for peer in race.peers if peer.torch or arena == CPU]
    ours = _score("Tenfold", race, patience, lambda: _ours(race, arena, gpu))
    peers = [_score(p.name, race, patience, lambda p=p: _theirs(p, race, arena)) for p in entered]

    def as_good(one: Score, other: Score) -> bool:
        return one.misfit <= other.misfit * (1 + race.slack) + _ROUNDING

    finished = [peer for peer in peers if not peer.failure]
    if ours.failure or not finished:
        return Outcome(ours, peers, None, None, False)
    equals = [peer for peer in finished if as_good(peer, ours)]
    rival = min(equals or finished, key=lambda peer: peer.seconds)
    return Outcome(ours, peers, rival, rival.seconds / ours.seconds, as_good(ours, rival))


# The call to time and, on a GPU, a way to tell from its result how much memory it took there.
Start = tuple[Callable[[], Any], Callable[[Any], int | None] | None]


def _ours(race: Race, arena: str, gpu: str) -> Start:
    if arena == CPU:
        return lambda: race.ours(race.x, device="cpu"), None
    x = tenfold.to_device(race.x, gpu) if arena == RESIDENT else race.x
    return (
        lambda: race.ours(x, device=gpu),
        lambda result: result.stats.peak_bytes if isinstance(result, tenfold.Model) else None,
    )


def _theirs(peer: Peer, race: Race, arena: str) -> Start:
    x = torch.from_numpy(race.x) if peer.torch else race.x
    if arena == CPU:
        return lambda: peer.run(x), None
    if not torch.cuda.is_available():
        raise ImportError("there is no CUDA device")
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.cuda.empty_cache()
    x = x.cuda() if arena == RESIDENT else x
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()

    def run() -> Any:
        result = peer.run(x) if arena == RESIDENT else _on_host(peer.run(x.cuda()))
        torch.cuda.synchronize()
        return result

    return run, lambda _: torch.cuda.max_memory_allocated() - before


def _score(name: str, race: Race, patience: float, start: Callable[[], Start]) -> Score:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            run, device_peak = start()
            result, seconds, host_peak = measure(run, patience)
        peak = device_peak(result) if device_peak else host_peak
        return Score(name, seconds, float(race.misfit(_on_host(result))), peak)
    except Exception as error:  # one contender's failure must not cost the rest of the race
        return Score(name, failure=f"{type(error).__name__}: {error}".splitlines()[0])


def _on_host(result: Any) -> Any:
    """`result`, with NumPy arrays in place of the tensors that it holds."""
    if isinstance(result, tenfold.Tensor):
        return np.asarray(result)
    if isinstance(result, tenfold.Model):
        return result
    if hasattr(result, "is_cuda"):
        return result.cpu().numpy()
    if isinstance(result, list | tuple) or type(result).__module__.startswith("tensorly"):
        return [_on_host(part) for part in result]
    return result
