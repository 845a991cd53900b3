"""Draws the ratios in run.py's JSON: chart.py JSON PICTURE. It needs Matplotlib."""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib import colors, pyplot

from measure import Record
from tables import ratio, short_name

FASTER, SLOWER = "#2166ac", "#b2182b"


def draw_bars(axes: Any, title: str, ratios: dict[str, float]) -> None:
    shades = [FASTER if value >= 1 else SLOWER for value in ratios.values()]
    bars = axes.barh(list(ratios), [value - 1 for value in ratios.values()], left=1, color=shades)
    axes.bar_label(bars, [f"{value:.3g}" for value in ratios.values()], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.001, 150), title=title)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()


def draw_algorithms(axes: Any, rows: list[Record]) -> None:
    calls = sorted({row["call"] for row in rows}, key=str.lower)
    counts = sorted({row["count"] for row in rows})
    worst = [
        [
            min(r["speedup"]["ratio"] for r in rows if (r["call"], r["count"]) == (call, n))
            for n in counts
        ]
        for call in calls
    ]
    axes.imshow(worst, cmap="RdBu", norm=colors.LogNorm(1 / 8, 8), aspect="auto")
    for y, line in enumerate(worst):
        for x, value in enumerate(line):
            axes.text(x, y, f"{value:.2f}", ha="center", va="center")
    axes.set_yticks(range(len(calls)), calls)
    labels = [f"{n // 10**6} M" if n >= 10**6 else f"{n // 1000} K" for n in counts]
    axes.set_xticks(range(len(counts)), labels)
    axes.set_title("Algorithms against Thrust: the worst type of each")


def main() -> None:
    report = json.loads(Path(sys.argv[1]).read_text())
    pyplot.rcParams["font.size"] = 9
    figure, axes = pyplot.subplot_mosaic("ac;bc", figsize=(12, 9), layout="constrained")
    figure.suptitle("How many times faster weir is; below 1 it is slower", weight="bold")
    loads = {
        short_name(k): v["speedup"]["weir"]["ratio"]
        for k, v in report["loads"].items()
        if "speedup" in v
    }
    draw_bars(axes["a"], "The pool against the best peer", loads)
    hooks = report["hooks"]
    others = {
        call: ratio(hooks["rmm"][call], samples)["ratio"]
        for call, samples in hooks["weir"].items()
        if "hook" in call
    }
    others |= {r["call"]: ratio(r["peer"], r["weir"])["ratio"] for r in report["processes"]}
    draw_bars(axes["b"], "Hooks and start-up against RMM; export against CUDA", others)
    draw_algorithms(axes["c"], report["algorithms"])
    figure.savefig(sys.argv[2], dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
