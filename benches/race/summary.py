"""Sums up CPU races on several seeds: a table, and a chart of the worst ratio of each workload."""

from __future__ import annotations

import argparse
import json
import math
from collections import defaultdict
from html import escape
from pathlib import Path
from typing import Any

from .tables import figures, table

Races = dict[str, list[dict[str, Any]]]

LEFT, DOUBLING, ROW, DOUBLINGS = 250, 62, 22, 6


def by_workload(files: list[Path], heading: str) -> Races:
    races: Races = defaultdict(list)
    for file in files:
        for race in json.loads(file.read_text())["races"]:
            if race["heading"] == heading and race["ratio"]:
                races[race["workload"]].append(race)
    return races


def ratios(races: list[dict[str, Any]]) -> str:
    return ", ".join(("{:.1f}" if r["counts"] else "({:.1f})").format(r["ratio"]) for r in races)


def summary(standard: Races, small: Races) -> str:
    def row(name: str, races: list[dict[str, Any]]) -> list[str]:
        first = races[0]
        ours, rival = figures(first["ours"]), figures(first["rival"])
        times = [first["detail"], ours[0], first["rival"]["name"], rival[0]]
        pairs = [f"{ours[column]} / {rival[column]}" for column in (1, 2)]
        return [name, *times, *pairs, ratios(races), f"{first['target']:g}", ratios(small[name])]

    titles = "workload,input,Tenfold,fastest peer,its time,misfit,peak MB,ratios,target,at 1 MB"
    return table(titles.split(","), (row(name, races) for name, races in standard.items()))


def chart(standard: Races) -> str:
    def place(ratio: float) -> float:
        return LEFT + DOUBLING * min(math.log2(ratio), DOUBLINGS)

    bottom = ROW * len(standard) + 34
    marks = ['<text x="10" y="18">Times as fast as the fastest peer. A tick is the target.</text>']
    for ratio in (2**power for power in range(DOUBLINGS + 1)):
        marks.append(f'<path d="M{place(ratio)} 28V{bottom}" stroke="#ddd"/>')
        marks.append(f'<text x="{place(ratio) - 6}" y="{bottom + 14}">{ratio}</text>')
    for row, (name, races) in enumerate(standard.items()):
        worst, target, y = min(r["ratio"] for r in races), races[0]["target"], 44 + ROW * row
        colour = "#2b6cb0" if worst >= target else "#c05621"
        marks += [
            f'<text x="10" y="{y + 4}">{escape(name)}</text>',
            f'<path d="M{LEFT} {y}H{place(worst):.0f}" stroke="{colour}" stroke-width="12"/>',
            f'<path d="M{place(target):.0f} {y - 9}v18" stroke="#111" stroke-width="2"/>',
            f'<text x="{place(max(worst, target)) + 6:.0f}" y="{y + 4}">{worst:.1f}</text>',
        ]
    size = f'width="{place(math.inf) + 50}" height="{bottom + 22}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif"',
            f'font-size="12" fill="#222"><rect {size} fill="#fff"/>',
            *marks,
            "</svg>\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benches.race.summary", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="what --json wrote for each seed")
    parser.add_argument("--chart", type=Path, help="write the chart here, as SVG")
    arguments = parser.parse_args()
    standard = by_workload(arguments.files, "Standard inputs, CPU")
    print(summary(standard, by_workload(arguments.files, "Small inputs, CPU")))
    if arguments.chart:
        arguments.chart.write_text(chart(standard))


if __name__ == "__main__":
    main()
