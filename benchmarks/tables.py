"""Turns measurements into ratios, and ratios into tables.

As a program, it prints the tables of saved JSON lines from bench_programs or bench_data.
"""

import argparse
import json
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from measure import Record


def ratio(theirs: list[float], ours: list[float]) -> Record:
    """How many times faster we are: by medians, and between the two sides' quartiles."""
    their = statistics.quantiles(theirs, method="inclusive")
    our = statistics.quantiles(ours, method="inclusive")
    return {"ratio": their[1] / our[1], "low": their[0] / our[2], "high": their[2] / our[0]}


def show_ratio(found: Record | None) -> str:
    return f"{found['ratio']:.2f} ({found['low']:.2f}-{found['high']:.2f})" if found else "-"


def short_name(load: str) -> str:
    return Path(load).name.split(".")[0] + (", busy" if load.startswith("busy-") else "")


def print_table(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    print(f"\n{title}\n")
    for row in [heading, ["-" * width for width in widths], *rows]:
        cells = [cell.rjust(width) for cell, width in zip(row, widths, strict=True)]
        print("| " + " | ".join([row[0].ljust(widths[0]), *cells[1:]]) + " |")


def compare_load(results: dict[str, Record]) -> Record:
    """One load's results by allocator, with weir's ratio to the best peer."""
    medians = {name: statistics.median(found["ns"]) for name, found in results.items()}
    peers = [name for name in results if not name.startswith("weir")]
    row: Record = {"results": results, "median_ns": medians}
    if peers:
        row["best_peer"] = best = min(peers, key=lambda name: medians[name])
        row["speedup"] = {
            name: ratio(results[best]["ns"], results[name]["ns"])
            for name in results
            if name not in peers
        }
    return row


def compare_loads(results: dict[str, dict[str, Record]], loads: list[str]) -> dict[str, Record]:
    return {
        load: compare_load({name: found[load] for name, found in results.items() if load in found})
        for load in loads
    }


def show_times(row: Record, names: list[str]) -> list[str]:
    """Each allocator's median, and then the ratio for each of ours."""
    medians = [f"{row['median_ns'][name]:.0f}" if name in row["results"] else "-" for name in names]
    ours = [name for name in names if name.startswith("weir")]
    return medians + [show_ratio(row.get("speedup", {}).get(name)) for name in ours]


def print_stacks(stacks: dict[str, Record]) -> None:
    rows = [
        [name, short_name(load), *show_times(row, ["weir", "rmm"])]
        for name, loads in stacks.items()
        for load, row in loads.items()
    ]
    heading = ["stack", "load", "weir", "RMM", "times faster"]
    print_table("Warm ns per call, beside RMM's same stack (- is no result)", heading, rows)


def print_times(loads: dict[str, Record], names: list[str]) -> None:
    ours = [name for name in names if name.startswith("weir")]
    rows = [[short_name(load), *show_times(row, names)] for load, row in loads.items()]
    heading = ["load", *names, *[f"{name}, times faster" for name in ours]]
    print_table("Warm ns per call, and the ratio to the best peer (- is no result)", heading, rows)


def print_first_passes(traces: dict[str, Record], names: list[str]) -> None:
    names = [name for name in names if not name.startswith("rmm")]  # RMM has its memory up front.

    def cell(found: Record | None) -> str:
        if not found:
            return "-"
        cold, warm = (found[key] / found["live_bytes"] for key in ("held_bytes", "warm_held_bytes"))
        return f"{found['cold_ns']:.0f}, {cold:.2f}, {warm:.2f}"

    rows = [
        [short_name(load), *[cell(row["results"].get(name)) for name in names]]
        for load, row in traces.items()
    ]
    title = "Cold ns per call; held over peak live bytes after one pass, and after all"
    print_table(title, ["trace", *names], rows)


def print_shapes(shapes: dict[str, list[str]], results: dict[str, Record]) -> None:
    rows = [
        [shape, unit, *[f"{r[shape]['value']:g}" if shape in r else "-" for r in results.values()]]
        for unit, group in shapes.items()
        for shape in group
    ]
    print_table("Other shapes of program (- is no result)", ["shape", "unit", *results], rows)


def print_room(factor: float, room: dict[str, list[Record]]) -> None:
    rows = [
        [short_name(load), *[f"{r['seconds']:.3f}" if r["fitted"] else "no fit" for r in plays]]
        for load, plays in room.items()
    ]
    title = f"Seconds for a whole cold replay on weir's pool, in {factor} times peak live bytes"
    print_table(title, ["trace", "under max_bytes", "on a full card", "limited after a pass"], rows)


def print_algorithms(found: list[Record]) -> None:
    rows = [
        [
            f"{r['call']} {r['type']}",
            str(r["count"]),
            f"{statistics.median(r['weir']):.1f}",
            f"{statistics.median(r['thrust']):.1f}",
            show_ratio(r["speedup"]),
            f"{r['first']:.0f}",
        ]
        for r in sorted(found, key=lambda r: (r["call"], r["type"]))
    ]
    heading = ["call", "count", "weir", "Thrust", "times faster", "weir's first call"]
    print_table("Microseconds per call", heading, rows)


def print_programs(found: list[Record]) -> None:
    def row(program: Record, allocator: str) -> list[str]:
        seconds = program["seconds"]
        room = program["room"].get(allocator)
        return [
            program["name"],
            allocator,
            f"{1000 * statistics.median(seconds[allocator]):.2f}",
            show_ratio(None if allocator == "weir" else ratio(seconds[allocator], seconds["weir"])),
            f"{program['live'] / 2**20:.0f}",
            f"{program['held'][allocator] / program['live']:.3f}",
            f"{room / program['live']:.3f}" if room else "-",
            "yes" if program["equal"] else "NO",
        ]

    heading = ["program", "allocator", "ms a step", "weir, times faster", "live MiB"]
    heading += ["held", "smallest room", "equal results"]
    rows = [row(program, allocator) for program in found for allocator in program["seconds"]]
    print_table("Real programs; memory as a multiple of peak live bytes", heading, rows)


def print_hooks(found: dict[str, dict[str, list[float]]]) -> None:
    rows = [
        [
            call,
            *[
                f"{statistics.median(own[call]):.0f}" if call in own else "-"
                for own in found.values()
            ],
            show_ratio(ratio(found["rmm"][call], samples)),
        ]
        for call, samples in found.get("weir", {}).items()
    ]
    heading = ["call", *found, "times faster than RMM"]
    print_table("Nanoseconds for an allocation and its free", heading, rows)


def print_passing(found: dict[str, dict[str, list[float]]]) -> None:
    rows = [
        [load, allocator, f"{ms[0]:.2f}", f"{statistics.median(ms[1:]):.2f}"]
        for allocator, loads in found.items()
        for load, ms in loads.items()
    ]
    heading = ["tensors", "allocator", "first pass", "later passes"]
    print_table("Milliseconds to pass tensors to another process", heading, sorted(rows))


def print_processes(found: list[Record]) -> None:
    rows = [
        [
            r["call"],
            *[f"{statistics.median(r[side]):.0f}" for side in ("weir", "peer")],
            show_ratio(ratio(r["peer"], r["weir"])),
        ]
        for r in found
    ]
    title = "Microseconds, beside CUDA's IPC calls, and beside a new process with RMM and Thrust"
    print_table(title, ["call", "weir", "peer", "times faster"], rows)


def show_count(count: int) -> str:
    return f"{count / 10**6:g} M" if count >= 10**6 else f"{count / 1000:g} K"


def show_range(values: Iterable[float]) -> str:
    ordered = sorted(values)
    ends = dict.fromkeys(f"{value:.2f}" for value in ordered[:1] + ordered[-1:])
    return " to ".join(ends) or "-"


def errors_of(races: list[Record]) -> list[list[str]]:
    return [
        [f"{r['call']}, {r['type']}, {r['data']}, {show_count(r['count'])}", name, side["error"]]
        for r in races
        for name, side in r["sides"].items()
        if "error" in side
    ]


def print_errors(races: list[Record]) -> None:
    if errors := errors_of(races):
        print_table("Errors. These cases have no ratio above", ["case", "side", "error"], errors)


def speedups(race: Record) -> dict[str, float]:
    """How many times faster weir is than each other side, by medians, where neither failed."""
    medians = {
        name: statistics.median(side["us"])
        for name, side in race["sides"].items()
        if "error" not in side
    }
    ours = medians.pop("weir", None)
    return {name: theirs / ours for name, theirs in medians.items()} if ours else {}


def print_whole_programs(races: list[Record]) -> None:
    counts = sorted({race["count"] for race in races})
    pairs: dict[tuple[str, str], dict[int, Record]] = {}
    for race in races:
        for peer in speedups(race):
            pairs.setdefault((race["call"], peer), {})[race["count"]] = race

    def row(call: str, peer: str, by_count: dict[int, Record]) -> list[str]:
        ratios = [f"{speedups(by_count[n])[peer]:.2f}" if n in by_count else "-" for n in counts]
        first, last = (
            [by_count[end(by_count)]["sides"][side] for side in ("weir", peer)]
            for end in (min, max)
        )
        ms = " / ".join(f"{statistics.median(side['us']) / 1000:.2f}" for side in last)
        scratch = " / ".join(f"{side['scratch'] / 10**6:.1f}" for side in last)
        first_ms = " / ".join(f"{side['first'] / 1000:.1f}" for side in first)
        return [call, peer, *ratios, ms, scratch, first_ms]

    heading = ["Program", "Peer", *map(show_count, counts), "ms", "Scratch, MB", "First call, ms"]
    title = (
        "How many times faster weir is. The last columns have weir / the peer: time and scratch at"
        " the largest size, and the first call at the smallest"
    )
    print_table(title, heading, [row(*pair, by_count) for pair, by_count in pairs.items()])
    print_errors(races)


def print_other_data(races: list[Record]) -> None:
    """A library's several ways, such as "Thrust, atomics", count as its best in each case."""
    cases: dict[tuple[str, str], list[tuple[float, Record]]] = {}
    for race in races:
        call = race["call"] + (", below 2^16" if race["data"] == "below 2^16" else "")
        best: dict[str, float] = {}
        for peer, speedup in speedups(race).items():
            library = peer.split(",")[0]
            best[library] = min(speedup, best.get(library, speedup))
        for library, speedup in best.items():
            cases.setdefault((call, library), []).append((speedup, race))

    def row(call: str, library: str, found: list[tuple[float, Record]]) -> list[str]:
        small = [speedup for speedup, race in found if race["count"] <= 10**6]
        large = [speedup for speedup, race in found if race["count"] > 10**6]
        _, worst = min(found, key=lambda case: case[0])
        name = f"{worst['type']}, {worst['data']}, {show_count(worst['count'])}"
        return [call, library, show_range(small), show_range(large), name]

    heading = ["Call", "Peer", "1 M", "16 M to 100 M", "Worst case"]
    title = "How many times faster weir is: the lowest and highest over types and kinds of data"
    print_table(title, heading, [row(*pair, found) for pair, found in sorted(cases.items())])
    print_errors(races)


def print_each_race(races: list[Record]) -> None:
    rows = [
        [
            *[r["call"], r["type"], r["data"], show_count(r["count"])],
            f"{statistics.median(r['sides']['weir']['us']):.1f}",
            "; ".join(f"{peer} {speedup:.2f}" for peer, speedup in speedups(r).items()),
        ]
        for r in races
        if "error" not in r["sides"]["weir"]
    ]
    heading = ["Call", "Type", "Data", "Count", "weir", "Times faster than"]
    print_table("Microseconds per call", heading, rows)
    print_errors(races)


RACE_TABLES = {"programs": print_whole_programs, "data": print_other_data}


def main() -> None:
    printers = {**RACE_TABLES, "each": print_each_race}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=printers, help="`each` has a row for every case")
    parser.add_argument("files", nargs="+", type=Path, help="a later line replaces the same case")
    options = parser.parse_args()
    lines = [line for path in options.files for line in path.read_text().splitlines()]
    found = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}}")]
    latest = {(r["call"], r["type"], r["data"], r["count"]): r for r in found}
    printers[options.table](list(latest.values()))


if __name__ == "__main__":
    main()
