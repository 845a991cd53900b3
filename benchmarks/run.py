"""Runs weir beside its peers, and prints tables. docs/performance.md gives the method."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tables
from measure import (
    SHAPE_SUBJECTS,
    STACKS,
    SUBJECTS,
    Record,
    Subject,
    module_of,
    records,
    run_allocator,
)
from packages import folder_of

ROOT = Path(__file__).resolve().parent.parent
LOADS = [
    "pairs",
    "pairs-24MiB",
    "other-stream",
    "random-1k",
    "random-10k",
    "random-100k",
    "queries",
    "threads-pairs",
    "threads-random",
]
OWN_LOADS = ["holes-100", "holes-100k"]
STACK_LOADS = ["pairs", "pairs-24MiB", "other-stream", "random-1k", "threads-pairs"]
SHAPES = {
    "MiB held after a trim": ["survivors-512B", "survivors-4MiB"],
    "jobs' memory held": ["jobs-new-streams", "jobs-new-threads", "jobs-stream-pool"],
    "ms": ["take-60GiB", "give-60GiB", "take-600x32MiB", "give-600x32MiB"],
    "ns per call": [
        "blocks-10k",
        "blocks-100k",
        "recorded-1k",
        "recorded-10k",
        "streams-1k",
        "streams-10k",
    ],
}
PARTS = [
    "allocators",
    "shapes",
    "stacks",
    "room",
    "algorithms",
    "programs",
    "data",
    "processes",
    "frameworks",
    "passing",
]
FRAMEWORK_PACKAGES = ["cupy", "numba", "rmm", "torch", "torchvision", "transformers"]
ROOM_FACTORS = [1.01, 1.02]
STARTS = 7
PATIENT_SECONDS = 120


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, help="default: those in examples/logs")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--json", type=Path, help="default: benchmarks.json in the build folder")
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parser.add_argument("--allocator", action="append", choices=SUBJECTS, help="default: all")
    parser.add_argument("--timeout", type=float, default=30, help="seconds for one load")
    options = parser.parse_args()
    for log in options.logs:
        if not log.is_file():
            parser.error(f"{log} is not a file")
    return options


def compare_allocators(options: argparse.Namespace, logs: list[str], report: Record) -> None:
    results = {}
    busy = [f"busy-{log}" for log in logs]
    for name in options.allocator or SUBJECTS:
        if module_of(options.build / "benchmarks", SUBJECTS[name]).exists():
            loads = logs + busy + LOADS + (OWN_LOADS if name.startswith("weir") else [])
            results[name] = run_allocator(
                options.build / "benchmarks", SUBJECTS[name], loads, options.timeout
            )
        else:
            report["skipped"].append(name)
    report["loads"] = tables.compare_loads(results, logs + busy + LOADS + OWN_LOADS)
    tables.print_times(report["loads"], list(results))
    for streams, traces in {"idle": logs, "busy": busy}.items():
        speedups = [report["loads"][log].get("speedup", {}).get("weir") for log in traces]
        if all(speedups):
            mean = report[f"trace_speedup_{streams}"] = {
                key: statistics.geometric_mean(found[key] for found in speedups)
                for key in speedups[0]
            }
            print(f"\nGeometric mean on the traces, {streams} streams: {tables.show_ratio(mean)}")
    tables.print_first_passes({log: report["loads"][log] for log in logs}, list(results))


def compare_shapes(options: argparse.Namespace, report: Record) -> None:
    build = options.build / "benchmarks"
    shapes = [shape for group in SHAPES.values() for shape in group]
    report["shapes"] = {
        name: run_allocator(build, subject, shapes, options.timeout, "bench_shapes")
        for name, subject in SHAPE_SUBJECTS.items()
        if name in (options.allocator or SUBJECTS) and module_of(build, subject).exists()
    }
    tables.print_shapes(SHAPES, report["shapes"])


def compare_stack(options: argparse.Namespace, text: str, loads: list[str]) -> Record:
    build = options.build / "benchmarks"
    results = {}
    for subject in (Subject("weir", text), Subject("rmm", text)):
        if module_of(build, subject).exists():
            results[subject.module] = run_allocator(build, subject, loads, options.timeout)
    return tables.compare_loads(results, loads)


def compare_stacks(options: argparse.Namespace, logs: list[str], report: Record) -> None:
    report["stacks"] = {}
    for name, text in STACKS.items():
        # A trace would pin many gigabytes.
        loads = STACK_LOADS + ([] if "pinned" in text else logs)
        with tempfile.TemporaryDirectory() as folder:
            report["stacks"][name] = compare_stack(options, text.format(folder=folder), loads)
    tables.print_stacks(report["stacks"])


def measure_room(options: argparse.Namespace, logs: list[str], report: Record) -> None:
    report["room"] = {}
    for factor in ROOM_FACTORS:
        command = [str(options.build / "benchmarks/bench_room"), str(factor), *logs]
        found = records(command, {}, PATIENT_SECONDS)
        if len(found) != 3 * len(logs):
            sys.exit("bench_room failed")
        report["room"][factor] = {log: found[3 * i : 3 * i + 3] for i, log in enumerate(logs)}
        tables.print_room(factor, report["room"][factor])


def compare_algorithms(options: argparse.Namespace, report: Record) -> None:
    program = options.build / "benchmarks/bench_algorithms"
    if not program.exists():
        report["skipped"].append("Thrust under rmm::exec_policy")
        return
    report["algorithms"] = records([str(program)], {}, PATIENT_SECONDS)
    for row in report["algorithms"]:
        row["speedup"] = tables.ratio(row["thrust"], row["weir"])
    tables.print_algorithms(report["algorithms"])


def compare_races(options: argparse.Namespace, part: str, report: Record) -> None:
    program = options.build / f"benchmarks/bench_{part}"
    if not program.exists():
        report["skipped"].append(f"Thrust and CUB for the part {part}")
        return
    report["races"][part] = records([str(program)], {}, PATIENT_SECONDS)
    tables.RACE_TABLES[part](report["races"][part])


def time_starts(build: Path) -> list[Record]:
    """The microseconds up to each mark that a new process prints, from the mark before."""
    starts: dict[str, Record] = {}
    records([str(build / "bench_start"), "own"], {}, PATIENT_SECONDS)  # Fills the disk cache.
    for words in [[], ["own"]] * STARTS:
        for side, program in {"weir": "bench_start", "peer": "peer_start"}.items():
            began = time.monotonic()
            (marks,) = records([str(build / program), *words], {}, PATIENT_SECONDS)
            for mark, clock in marks.items():
                row = starts.setdefault(mark, {"call": mark, "weir": [], "peer": []})
                row[side].append(1e6 * (clock - began))
                began = clock
    return list(starts.values())


def compare_processes(options: argparse.Namespace, report: Record) -> None:
    build = options.build / "benchmarks"
    report["processes"] = records([str(build / "bench_ipc")], {}, PATIENT_SECONDS)
    if (build / "peer_start").exists():
        report["processes"] += time_starts(build)
    tables.print_processes(report["processes"])


def python_path(options: argparse.Namespace) -> dict[str, str]:
    return {"PYTHONPATH": os.pathsep.join([str(options.build / "python"), *sys.path[1:]])}


def compare_frameworks(options: argparse.Namespace, report: Record) -> None:
    missing = [name for name in FRAMEWORK_PACKAGES if not folder_of(name)]
    if missing:
        report["skipped"] += missing
        return
    command = [sys.executable, str(ROOT / "benchmarks/frameworks/compare.py"), str(options.build)]
    found = records(command, python_path(options), 3 * PATIENT_SECONDS)
    report["programs"] = [row for row in found if "name" in row]
    report["hooks"] = next((row["hooks"] for row in found if "hooks" in row), {})
    tables.print_programs(report["programs"])
    tables.print_hooks(report["hooks"])


def compare_passing(options: argparse.Namespace, report: Record) -> None:
    command = [sys.executable, str(ROOT / "benchmarks/frameworks/passing.py")]
    found = records(command, python_path(options), PATIENT_SECONDS) if folder_of("torch") else []
    report["passing"] = {row["allocator"]: row["ms"] for row in found}
    tables.print_passing(report["passing"])


def main() -> None:
    options = parse_arguments()
    logs = [str(log) for log in options.logs or sorted(ROOT.glob("examples/logs/*.csv.gz"))]
    info = subprocess.run([options.build / "tools/weir", "info"], capture_output=True, text=True)
    if "back end: cuda" not in info.stdout:
        sys.exit("The benchmarks need a GPU.")
    print(info.stdout, end="")
    report: Record = {"machine": info.stdout.splitlines(), "skipped": [], "races": {}}
    parts = options.part or PARTS
    if "allocators" in parts:
        compare_allocators(options, logs, report)
    if "shapes" in parts:
        compare_shapes(options, report)
    if "stacks" in parts:
        compare_stacks(options, logs, report)
    if "room" in parts:
        measure_room(options, logs, report)
    if "algorithms" in parts:
        compare_algorithms(options, report)
    for part in tables.RACE_TABLES:
        if part in parts:
            compare_races(options, part, report)
    if "processes" in parts:
        compare_processes(options, report)
    if "frameworks" in parts:
        compare_frameworks(options, report)
    if "passing" in parts:
        compare_passing(options, report)
    if report["skipped"]:
        print("\nSkipped, because not installed: " + ", ".join(report["skipped"]))
    path = options.json or options.build / "benchmarks.json"
    path.write_text(json.dumps(report, indent=1) + "\n")
    print(f"\nEvery sample, as JSON: {path}")
    if any(tables.errors_of(races) for races in report["races"].values()):
        sys.exit("Some calls failed, or gave results that differ.")


if __name__ == "__main__":
    main()
