"""Makes long logs, times `weir report` on them, and deletes them. It needs no GPU."""

import argparse
import gzip
import itertools
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRACE = ROOT / "examples/logs/inference_4_streams.csv.gz"
HEADER = b"Thread,Time,Action,Pointer,Size,Stream\n"
CLOCK = b"HH:MM:SS"
EVENTS_A_SECOND = 10_000
FIRST_SECOND = 24 * 3600 - 60  # So that each log crosses midnight.
LIVE_BLOCKS = {"random-10k": 10_000, "random-1M": 1_000_000}
LOADS = ["trace", *LIVE_BLOCKS]

Call = tuple[str, str, str, str, str]  # Thread, action, pointer, size, stream.


def trace_calls() -> Iterator[Call]:
    """The log that ships, and then frees for what it leaves, so that it can be repeated."""
    live: dict[str, Call] = {}
    with gzip.open(TRACE, "rt") as log:
        for line in itertools.islice(log, 1, None):
            thread, _, action, pointer, size, stream = line.rstrip().split(",")
            yield thread, action, pointer, size, stream
            if not live.pop(pointer, None):
                live[pointer] = thread, "free", pointer, size, stream
    yield from live.values()


def random_calls(live_blocks: int) -> Iterator[Call]:
    """Eight threads and streams; blocks of 64 B to 1 MiB that are freed in random order."""
    chance = random.Random(1)
    sizes = [0] * live_blocks

    def call(place: int) -> Call:
        action = "free" if sizes[place] else "allocate"
        size = sizes[place] or int(2 ** chance.uniform(6, 20))
        sizes[place] = size - sizes[place]
        who = chance.randrange(8)
        pointer, stream = 0x7E0000000000 + (place << 20), 0x55D0C0A1B000 + 0x2C0 * who
        return str(424200 + who), action, hex(pointer), str(size), hex(stream)

    yield from map(call, range(live_blocks))
    for _ in range(2_000_000):
        yield call(chance.randrange(live_blocks))
    yield from map(call, [place for place, size in enumerate(sizes) if size])


def seconds_of(load: str) -> list[bytes]:
    """The load's lines, a second at a time, with CLOCK in place of that second."""
    calls = trace_calls() if load == "trace" else random_calls(LIVE_BLOCKS[load])
    chance = random.Random(2)
    seconds = []
    while batch := list(itertools.islice(calls, EVENTS_A_SECOND)):
        times = sorted(chance.randrange(10**6) for _ in batch)
        lines = [
            f"{thread},{CLOCK.decode()}.{at:06},{','.join(rest)}\n"
            for at, (thread, *rest) in zip(times, batch, strict=True)
        ]
        seconds.append("".join(lines).encode())
    return seconds


def write_log(path: Path, seconds: list[bytes], events: int) -> None:
    with gzip.open(path, "wb", 6) if path.suffix == ".gz" else path.open("wb") as log:
        log.write(HEADER)
        for now, text in enumerate(itertools.cycle(seconds), FIRST_SECOND):
            text = text.replace(CLOCK, time.strftime("%H:%M:%S", time.gmtime(now)).encode())
            count = text.count(b"\n")
            if count >= events:
                log.writelines(text.splitlines(keepends=True)[:events])
                return
            log.write(text)
            events -= count


@dataclass
class Cost:
    wall: float
    cpu: float
    mib: float


def measure(weir: Path, log: Path, events: int) -> Cost:
    """Through GNU time, since a child of this process would inherit its peak memory."""
    command = ["time", "-f", "%e %U %S %M", str(weir), "report", str(log), "-o", f"{log}.html"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0 or f" {events:,} events" not in result.stdout:
        sys.exit(f"weir report did not read the whole log:\n{result.stdout}{result.stderr}")
    wall, user, system, kib = map(float, result.stderr.split()[-4:])
    return Cost(max(wall, 0.01), max(user + system, 0.01), kib / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--folder", type=Path, help="for one log at a time, of up to 7 GB")
    parser.add_argument("--millions", type=int, action="append", help="default: 10 and 100")
    parser.add_argument("--load", choices=LOADS, action="append", help="default: all")
    parser.add_argument("--form", choices=["csv", "csv.gz"], action="append", help="default: both")
    parser.add_argument("--runs", type=int, default=3, help="the table shows their median")
    options = parser.parse_args()
    weir = options.build / "tools/weir"
    if not os.access(weir, os.X_OK) or not shutil.which("time"):
        parser.error(f"this needs {weir} and GNU time")
    print("| Load | Events | Form | Seconds | M events/s | M events/CPU s | Peak MiB |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for load in options.load or LOADS:
        seconds = seconds_of(load)
        for millions, form in itertools.product(
            options.millions or [10, 100], options.form or ["csv", "csv.gz"]
        ):
            with tempfile.TemporaryDirectory(dir=options.folder) as folder:
                log = Path(folder) / f"log.{form}"
                write_log(log, seconds, millions * 10**6)
                costs = [measure(weir, log, millions * 10**6) for _ in range(options.runs)]
            wall = statistics.median(cost.wall for cost in costs)
            cpu = statistics.median(cost.cpu for cost in costs)
            print(
                f"| {load} | {millions} M | {form} | {wall:.2f} | {millions / wall:.1f} "
                f"| {millions / cpu:.1f} | {max(cost.mib for cost in costs):.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
