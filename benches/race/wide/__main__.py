"""Races every method over many kinds of input, and prints each ratio to the fastest peer.

Each row changes one thing in the base case: 100 MB of float32 in C order, three modes of like
length, the middle mode, rank 12. Peers get the data as float32, converted beforehand.
"""

from __future__ import annotations

import argparse
import sys

import numpy as np

from .. import Draw, Race
from ..contest import CPU, contest
from ..tables import table
from .features import FEATURES
from .inputs import CASES, Case, Input
from .interfaces import COLUMNS, costs


def cell(race: Race | None, patience: float) -> str:
    if race is None:
        return "-"
    outcome = contest(race, CPU, "", patience, alone=False)
    if outcome.ratio is None:
        return outcome.ours.failure or "no peer ran"
    return f"{outcome.ratio:.1f}" if outcome.counts else f"({outcome.ratio:.1f})"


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
        sizes = (drawn(Case(megabytes=size)) for size in (1, 100, 1000))
        rows = sorted((r for x in sizes for r in costs(x, arguments.command)), key=lambda r: r[0])
        print(table(COLUMNS, rows))
        return
    rows = []
    for name in [name for name in CASES if name in arguments.names] or CASES:
        given = drawn(CASES[name])
        rows.append([name, *(cell(feature(given), arguments.patience) for feature in features)])
        print(*rows[-1], file=sys.stderr)
    print(table(["input", *(feature.__name__ for feature in features)], rows))


if __name__ == "__main__":
    main()
