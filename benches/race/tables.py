"""The results, as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any


def markdown(results: dict[str, Any], every_peer: bool) -> str:
    """A table for each size and arena, under a description of the machine."""
    sections = ["\n".join(f"- {title}: {text}" for title, text in results["setup"].items())]
    races = results["races"]
    for heading in dict.fromkeys(race["heading"] for race in races):
        chosen = [race for race in races if race["heading"] == heading]
        sections += [f"### {heading}", _summary(chosen)]
        if every_peer:
            sections.append(_everyone(chosen))
    failures = dict.fromkeys(
        f"- {score['name']} did not run {race['workload']}: {score['failure']}"
        for race in races
        for score in (race["ours"], *race["peers"])
        if score["failure"]
    )
    return "\n\n".join(filter(None, [*sections, "\n".join(failures)]))


def _summary(races: Sequence[dict[str, Any]]) -> str:
    def row(race: dict[str, Any]) -> list[str]:
        ours, rival = figures(race["ours"]), figures(race["rival"])
        ratio = "" if race["ratio"] is None else f"{race['ratio']:.1f}x"
        if ratio and not race["counts"]:
            ratio = f"({ratio}, at a worse fit)"
        name = race["rival"]["name"] if race["rival"] else ""
        pairs = [f"{ours[column]} / {rival[column]}" for column in (1, 2)]
        times = [ours[0], name, rival[0], ratio, f"{race['target']:g}x"]
        return [race["workload"], race["detail"], *times, *pairs]

    titles = "workload,input,Tenfold,fastest peer,its time,ratio,target,misfit,peak MB"
    return table(titles.split(","), map(row, races))


def _everyone(races: Sequence[dict[str, Any]]) -> str:
    rows = (
        [race["workload"], score["name"], *figures(score)]
        for race in races
        for score in (race["ours"], *race["peers"])
    )
    return table(["workload", "contender", "time", "misfit", "peak MB"], rows)


def figures(score: dict[str, Any] | None) -> list[str]:
    if score is None or score["failure"]:
        return ["-"] * 3
    seconds, peak = score["seconds"], score["peak_bytes"]
    time = f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
    misfit = format(score["misfit"], ".0e" if score["misfit"] < 1e-4 else ".5g")
    return [time, misfit, "-" if peak is None else f"{peak / 1e6:.0f}"]


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(titles), *rows])
