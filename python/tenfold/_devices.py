"""The devices of this machine."""

from typing import NamedTuple

from . import _native


class Device(NamedTuple):
    """A device that jobs can run on."""

    id: str
    """What to give as ``device``."""
    name: str
    """The hardware."""
    kind: str
    """discrete, integrated, virtual, software, other, cpu or reference."""
    details: str
    """The graphics API and driver, or the CPU's threads and instructions."""

    def __str__(self) -> str:
        return self.id


def devices() -> list[Device]:
    """The GPU adapters, best first, then the CPU and the reference backend."""
    return [Device(**fields) for fields in _native.devices()]
