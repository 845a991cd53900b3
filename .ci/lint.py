"""Formats and lints all code: lint.py BUILD [FILE]... With files, clang-tidy sees only those."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

sys.path.insert(0, "benchmarks")
from packages import folder_of


def files(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return [name for name in listed if Path(name).exists()]


def passes(command: list[str]) -> bool:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def cuda_flags(build: Path, source: str) -> list[str]:
    """nvcc runs outside the compilation database, so clang gets flags of its own for CUDA."""
    root = Path(shutil.which("nvcc") or "").resolve().parent.parent
    flags = ["-xcuda", "--cuda-host-only", f"--cuda-path={root}", "-nocudalib", "-std=c++20"]
    flags += ["-Wno-unknown-cuda-version", "-I.", "-Iinclude", "-isystem", str(build / "lint")]
    rmm, logger = folder_of("librmm"), folder_of("rapids_logger")
    if source.startswith("benchmarks/") and rmm and logger:
        for folder in [rmm / "include/rapids", rmm / "include", logger / "include"]:
            flags += ["-isystem", str(folder)]
    # clang's CUDA prelude includes these, which CUDA 13 or its wheels do not have.
    for header in ["texture_fetch_functions.h", "curand_mtgp32_kernel.h"]:
        (build / "lint" / header).touch()
    return [*flags, "-isystem", str(root / "include/cccl"), "-isystem", str(root / "include")]


@cache
def gcc_folder() -> Path:
    """Of the GCC that builds, whose C++ library clang must read too."""
    found = subprocess.check_output(["c++", "-print-libgcc-file-name"], text=True)
    return Path(found.strip()).parent


def tidy(build: Path, source: str) -> list[str]:
    if not source.endswith(".cu"):
        library = f"--extra-arg=--gcc-install-dir={gcc_folder()}"
        return ["clang-tidy", "--quiet", source, f"-p={build}/lint", library]
    # The path analyzer walks every instance of CUB's and Thrust's templates, for many minutes.
    own = ["--checks=-clang-analyzer-*", "--", *cuda_flags(build, source)]
    return ["clang-tidy", "--quiet", source, *own]


def write_database(build: Path) -> None:
    """One command for each file, less the flags that only GCC knows."""
    entries = {e["file"]: e for e in json.loads((build / "compile_commands.json").read_text())}
    for entry in entries.values():
        for flag in ["-ffat-lto-objects", "-Wno-tsan"]:
            entry["command"] = entry["command"].replace(flag, "")
    (build / "lint").mkdir(exist_ok=True)
    (build / "lint/compile_commands.json").write_text(json.dumps(list(entries.values())))


def main() -> None:
    build = Path(sys.argv[1])
    write_database(build)
    commands = [
        tidy(build, source) for source in sys.argv[2:] or files("*.cu") + files("*.cpp", "*.c")
    ]
    commands += [
        ["clang-format", "--dry-run", "-Werror", *files("*.[ch]", "*.cu", "*.cuh", "*.[ch]pp")],
        ["ruff", "format", "--check", *files("*.py", "*.pyi")],
        ["ruff", "check", *files("*.py", "*.pyi")],
        ["mypy", *files("*.py", ":!tests")],
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, commands)).count(False)
    print(f"lint: {len(commands) - failures} of {len(commands)} checks passed")
    sys.exit(failures != 0)


if __name__ == "__main__":
    main()
