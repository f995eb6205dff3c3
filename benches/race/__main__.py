"""Races Tenfold against its peers, on fresh shapes, and prints the results as Markdown."""

from __future__ import annotations

import argparse
import json
import sys
import time
import zlib
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import tenfold

from .contest import CPU, FROM_HOST, RESIDENT, contest
from .data import Draw
from .entries import Workload, all_workloads
from .tables import markdown

PEERS = ["numpy", "scipy", "tensorly", "pyttb", "scikit-learn", "torch", "mne", "python-picard"]


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benches.race", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="only the workloads whose names hold one of these texts")
    add("--seed", type=int, default=0, help="draws the shapes, ranks and values")
    add("--size", choices=["small", "standard", "both"], default="both", help="small is 1 MB")
    add("--scale", type=float, default=1, help="multiplies the standard size; 16 suits a GPU")
    add("--device", help="cpu, gpu or gpu:N; by default the CPU, and a real GPU if there is one")
    add("--alone", action="store_true", help="time Tenfold only")
    add("--every-peer", action="store_true", help="also list the peers that were not the fastest")
    add("--patience", type=float, default=2, help="seconds after which a job is not repeated")
    add("--time-limit", type=float, default=np.inf, help="seconds after which no race starts")
    add("--json", type=Path, help="also write everything to this file, after each race")
    return parser


def describe(devices: list[tenfold.Device], arguments: argparse.Namespace) -> dict[str, str]:
    versions = [f"tenfold {tenfold.__version__}"]
    for name in PEERS:
        with suppress(PackageNotFoundError):
            versions.append(f"{name} {version(name)}")
    setup = {device.id: f"{device.name} ({device.details})" for device in devices}
    return {**setup, "versions": ", ".join(versions), "seed": str(arguments.seed)}


def races_of(
    workload: Workload, small: bool, devices: list[tenfold.Device], arguments: argparse.Namespace
) -> list[dict[str, Any]]:
    # A workload's draw does not depend on which others run.
    rng = np.random.default_rng([arguments.seed, small, zlib.crc32(workload.name.encode())])
    race = workload.draw(Draw(rng, None if small else arguments.scale))
    is_array = isinstance(race.x, np.ndarray)
    shape = " x ".join(map(str, race.x.shape)) if is_array else ""
    size = "Small" if small else "Standard" if arguments.scale == 1 else f"{arguments.scale:g}x"
    found = []
    for device in devices:
        for arena in [CPU] if device.id == "cpu" else [RESIDENT, FROM_HOST] * is_array:
            outcome = contest(race, arena, device.id, arguments.patience, arguments.alone)
            place = arena.replace("GPU", "software adapter") if device.kind == "software" else arena
            found.append(
                {
                    "heading": f"{size} inputs, {place}",
                    "workload": workload.name,
                    "detail": ", ".join(filter(None, [shape, race.detail])),
                    "target": 1 if small else workload.target,
                    **asdict(outcome),
                }
            )
    return found


def main() -> int:
    arguments = parser().parse_args()
    known = {device.id: device for device in tenfold.devices()}
    if arguments.device:
        wanted = ["gpu:0" if arguments.device == "gpu" else arguments.device]
    else:
        real = "gpu:0" in known and known["gpu:0"].kind != "software"
        wanted = ["cpu", "gpu:0"] if real else ["cpu"]
    if wanted[0] not in known.keys() - {"reference"}:
        parser().error(f"there is no device {wanted[0]} to race on")
    devices = [known[name] for name in wanted]
    names = [name.lower() for name in arguments.names or [""]]
    workloads = [w for w in all_workloads() if any(name in w.name.lower() for name in names)]
    if not workloads:
        parser().error("no workload has such a name")

    results: dict[str, Any] = {"setup": describe(devices, arguments), "races": [], "not_run": []}
    sizes = {"standard": [False], "small": [True], "both": [False, True]}[arguments.size]
    deadline = time.monotonic() + arguments.time_limit
    for small, workload in product(sizes, workloads):
        title = workload.name + ", small" * small
        if time.monotonic() > deadline:
            print(f"no time left for {title}", file=sys.stderr)
            results["not_run"].append(title)
        else:
            print(title, file=sys.stderr)
            results["races"] += races_of(workload, small, devices, arguments)
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1))
    print(markdown(results, arguments.every_peer))
    return any(race["ours"]["failure"] for race in results["races"])


if __name__ == "__main__":
    sys.exit(main())
