"""Nanoseconds for an allocation and its free, through each framework's hook."""

import ctypes
import time
from collections.abc import Callable
from pathlib import Path

import cupy
import torch
from numba import cuda

import weir

ALLOCATORS = ["weir", "default", "rmm"]
ROUNDS, CALLS = 15, 4096
SIZES = {"4 KiB": 4 << 10, "24 MiB": 24 << 20}


def use_rmm() -> None:
    import rmm
    from rmm.allocators import cupy as for_cupy
    from rmm.allocators import numba as for_numba
    from rmm.allocators import torch as for_torch

    rmm.reinitialize(pool_allocator=True, initial_pool_size=4 << 30)
    torch.cuda.change_current_allocator(for_torch.rmm_torch_allocator)
    cupy.cuda.set_allocator(for_cupy.rmm_cupy_allocator)
    cuda.set_memory_manager(for_numba.RMMNumbaManager)


def use_weir() -> None:
    weir.use_in_torch()
    weir.use_in_cupy()
    weir.use_in_numba()


def repeated(call: Callable[[int], object]) -> Callable[[int], None]:
    def run(size: int) -> None:
        for _ in range(CALLS):
            call(size)

    return run


def from_c(build: Path) -> Callable[[int], None]:
    """PyTorch calls its allocator from C++, where Python's own time would hide it."""
    loop = ctypes.CDLL(str(build / "benchmarks/libpeer_torch_loop.so")).repeat_allocation
    return lambda size: loop(ctypes.c_size_t(size), CALLS)


def nanoseconds(run: Callable[[int], None], size: int) -> float:
    began = time.perf_counter_ns()
    run(size)
    return (time.perf_counter_ns() - began) / CALLS


def measure(build: Path, allocator: str) -> dict[str, list[float]]:
    {"weir": use_weir, "rmm": use_rmm}.get(allocator, lambda: None)()
    device = torch.ones(1, device="cuda").device
    runs = {
        "PyTorch's hook": from_c(build),
        "`torch.empty`": repeated(lambda size: torch.empty(size, dtype=torch.uint8, device=device)),
        "CuPy's hook": repeated(cupy.cuda.alloc),
        "`cupy.empty`": repeated(lambda size: cupy.empty(size, cupy.uint8)),
        "Numba's hook": repeated(cuda.current_context().memalloc),
    }
    # Numba's own manager takes a cudaMalloc for each, so it gets fewer rounds.
    return {
        f"{name}, {label}": [
            nanoseconds(run, size)
            for _ in range(ROUNDS if allocator != "default" or "Numba" not in name else 2)
        ]
        for name, run in runs.items()
        for label, size in SIZES.items()
    }
