"""Runs the benchmark programs and collects what they print."""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packages import folder_of

Record = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    module: str
    variant: str = "-"
    environment: dict[str, str] = field(default_factory=dict)


SUBJECTS = {
    "weir": Subject("weir", "pool"),
    "weir-default": Subject("weir", "default"),
    "weir-in-rmm": Subject("rmm", "weir"),
    "cudaMallocAsync": Subject("async"),
    "rmm-pool": Subject("rmm", "pool"),
    "rmm-arena": Subject("rmm", "arena"),
    "rmm-binning": Subject("rmm", "binning"),
    "torch": Subject("torch"),
    "torch-expandable": Subject(
        "torch", environment={"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    ),
}

# RMM's pool starts empty here, since these measure what is held and how it is taken.
SHAPE_SUBJECTS = {
    **{name: SUBJECTS[name] for name in ["weir", "cudaMallocAsync", "torch", "torch-expandable"]},
    "rmm-pool": Subject("rmm", "growing"),
}

# Both sides build each from the same text. A log goes to a file in {folder}.
STACKS = {
    "logging": "logging path={folder}/log.csv pool",
    "statistics": "statistics pool",
    "limiting": f"limiting max_bytes={32 << 30} pool",
    "tracking": "tracking pool",
    "pool over pinned": f"pool initial_bytes={2 << 30} pinned",
}


def environment(extra: dict[str, str]) -> dict[str, str]:
    """The caller's environment, in which the peers' libraries can be found."""
    folders = []
    for name, parts in [
        ("librmm", ["lib64"]),
        ("rapids_logger", ["lib64"]),
        ("torch", ["lib", "../nvidia/cu13/lib"]),
    ]:
        if folder := folder_of(name):
            folders += [str(folder / part) for part in parts]
    folders += filter(None, [os.environ.get("LD_LIBRARY_PATH")])
    return {**os.environ, **extra, "LD_LIBRARY_PATH": os.pathsep.join(folders)}


def records(command: list[str], extra: dict[str, str], patience: float) -> list[Record]:
    """A program's JSON lines, until it ends or is silent for `patience` seconds."""
    lines: queue.Queue[str] = queue.Queue()

    def relay(output: Iterable[str]) -> None:
        for line in output:
            lines.put(line)
        lines.put("")

    found: list[Record] = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment(extra)
    ) as process:
        reader = threading.Thread(target=relay, args=[process.stdout])
        reader.start()
        try:
            while (line := lines.get(timeout=patience)).endswith("\n"):
                found.append(json.loads(line))
        except queue.Empty:
            process.kill()
        reader.join()
    return found


def module_of(build: Path, subject: Subject) -> Path:
    return build / f"libpeer_{subject.module}.so"


def run_allocator(
    build: Path,
    subject: Subject,
    loads: list[str],
    patience: float,
    program: str = "bench_allocators",
) -> dict[str, Record]:
    """Each load that gave a result. After one that did not, a new process goes on."""
    command = [str(build / program), str(module_of(build, subject)), subject.variant]
    results: dict[str, Record] = {}
    while loads:
        print(f"{subject.module} {subject.variant}: {len(loads)} loads", file=sys.stderr)
        found = records(command + loads, subject.environment, patience)
        results |= {load: r for load, r in zip(loads, found, strict=False) if r["fitted"]}
        loads = loads[len(found) + 1 :]
    return results
