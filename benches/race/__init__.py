"""Races Tenfold against its peers. A file in workloads/ joins by using `workload`."""

from .data import Draw, add_noise, unfold, unfolding_error
from .entries import Peer, Race, library, on_tensorly, workload

__all__ = [
    "Draw",
    "Peer",
    "Race",
    "add_noise",
    "library",
    "on_tensorly",
    "unfold",
    "unfolding_error",
    "workload",
]
