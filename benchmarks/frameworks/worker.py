"""What one process, with one allocator, does when it is asked."""

import gc
import math
import time
from itertools import islice
from typing import Any

import cupy
import programs
import torch

import weir

ALLOCATORS = ["weir", "default", "expandable"]


class Worker:
    def __init__(self, name: str, allocator: str) -> None:
        self.name, self.allocator = name, allocator
        self.period = programs.PROGRAMS[name].period
        self.cupy_share = 0.0
        if allocator == "weir":
            weir.use_in_torch()
            weir.use_in_cupy()
        torch.cuda.init()
        if allocator == "expandable":
            torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
        self.steps = programs.start(name)

    def warm_up(self) -> list[float]:
        return list(islice(self.steps, 2 * self.period))

    def step_seconds(self) -> float:
        began = time.perf_counter()
        list(islice(self.steps, self.period))
        return (time.perf_counter() - began) / self.period

    def memory(self) -> dict[str, int]:
        """Peaks. CuPy's pool gives nothing back while there is room, so its total is its peak."""
        if self.allocator == "weir":
            return {"held": weir.stats().peak_held_bytes, "live": weir.stats().peak_live_bytes}
        own = cupy.get_default_memory_pool().total_bytes()
        held = torch.cuda.max_memory_reserved() + own
        self.cupy_share = own / held
        return {"held": held, "live": torch.cuda.memory_stats()["requested_bytes.all.peak"]}

    def fits(self, room: int) -> bool:
        self.steps = iter(())
        torch.compiler.reset()
        gc.collect()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        cupy.get_default_memory_pool().free_all_blocks()
        if self.allocator == "weir":
            weir.set_limit(room)
        else:
            cupy.get_default_memory_pool().set_limit(int(room * self.cupy_share))
            total = torch.cuda.mem_get_info()[1]
            torch.cuda.set_per_process_memory_fraction(room * (1 - self.cupy_share) / total)
        try:
            list(islice(programs.start(self.name), self.period + 1))
        except (MemoryError, torch.OutOfMemoryError):
            return False
        return True

    def smallest_room(self, low: int, high: int, resolution: float) -> int | None:
        found = None
        while high - low > resolution * low:
            middle = math.isqrt(low * high)
            if self.fits(middle):
                found = high = middle
            else:
                low = middle
        return found


_worker: Worker


def begin(name: str, allocator: str) -> None:
    global _worker
    _worker = Worker(name, allocator)


def call(method: str, *arguments: Any) -> Any:
    return getattr(_worker, method)(*arguments)
