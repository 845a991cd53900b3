"""Logs for the tests of the `weir` command."""

from pathlib import Path

REAL_LOG = Path(__file__).resolve().parents[2] / "examples/logs/inference_4_streams.csv.gz"
HEADER = "Thread,Time,Action,Pointer,Size,Stream\n"
ROWS = [
    "7,23:59:59.999990,allocate,0x7f0000000000,1048576,0",
    "8,23:59:59.999995,allocate,0x7f0000200000,3000,0x55d0c0a1b2c0",
    "7,00:00:00.000001,allocate failure,(nil),99999999999,0",
    "8,00:00:00.000002,free,0x7f0000000000,1048576,0x55d0c0a1b2c0",
    "7,00:00:00.000003,allocate,0x7f0000000000,500,0",
    "7,00:00:00.000004,free,0x7f0000200000,3000,0",
]
CLEAN = HEADER + "\n".join(ROWS) + "\n"


def line(action, block, size, stream=0, thread=1):
    return f"{thread},12:00:00.000000,{action},{(block + 1) << 32:#x},{size},{stream:#x}\n"


def scattered():
    """Half of 64 MiB stays live, in every page, and then 32 MiB is wanted in one piece."""
    lines = [line("allocate", block, 1 << 16) for block in range(1024)]
    lines += [line("free", block, 1 << 16) for block in range(0, 1024, 2)]
    return HEADER + "".join(lines) + line("allocate", 1024, 32 << 20)


def pairs(count):
    """Lines that leave nothing live."""
    return (line("allocate", 0, 1000) + line("free", 0, 1000)) * count
