"""weir beside PyTorch's, CuPy's and RMM's allocators. docs/performance.md gives the method."""

import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import hooks
import programs
import worker

ROUNDS = 11
RESOLUTION = 0.005

# A fork of one clean process saves importing the frameworks again.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["hooks", "worker"])


def ask_all(workers: dict[str, ProcessPoolExecutor], *question: Any) -> dict[str, Any]:
    answers = {name: process.submit(worker.call, *question) for name, process in workers.items()}
    return {name: answer.result() for name, answer in answers.items()}


def compare_program(name: str) -> dict[str, Any]:
    frameworks = programs.PROGRAMS[name].frameworks
    allocators = worker.ALLOCATORS if "torch" in frameworks else worker.ALLOCATORS[:2]
    with ExitStack() as stack:
        workers = {
            a: stack.enter_context(ProcessPoolExecutor(1, CONTEXT, worker.begin, (name, a)))
            for a in allocators
        }
        results = ask_all(workers, "warm_up")
        seconds: dict[str, list[float]] = {a: [] for a in allocators}
        for _ in range(ROUNDS):
            for allocator, process in workers.items():
                seconds[allocator].append(process.submit(worker.call, "step_seconds").result())
        memory = ask_all(workers, "memory")
        # With several streams weir's peak is only a bound, and CuPy's pool keeps none.
        live = memory["weir" if "cupy" in frameworks else "default"]["live"]
        held = {a: found["held"] for a, found in memory.items()}
        searching = {a: workers[a] for a in (allocators[0], allocators[-1])}
        most = max(held[a] for a in searching) + live // 16
        room = ask_all(searching, "smallest_room", live * 31 // 32, most, RESOLUTION)
    equal = all(found == results["weir"] for found in results.values())
    return {
        "name": name,
        "equal": equal,
        "seconds": seconds,
        "live": live,
        "held": held,
        "room": room,
    }


def compare_hooks(build: Path) -> dict[str, Any]:
    found = {}
    for allocator in hooks.ALLOCATORS:
        with ProcessPoolExecutor(1, CONTEXT) as process:
            found[allocator] = process.submit(hooks.measure, build, allocator).result()
    return {"hooks": found}


def main() -> None:
    """compare.py BUILD [PROGRAM | hooks]... prints one JSON object for each."""
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # So that results repeat.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # So that imports do not start CUDA.
    for name in sys.argv[2:] or [*programs.PROGRAMS, "hooks"]:
        found = compare_hooks(Path(sys.argv[1])) if name == "hooks" else compare_program(name)
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    main()
