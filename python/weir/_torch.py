"""PyTorch's side. The allocator itself is native/torch.cpp."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import torch

from weir import _native, _pool

_COUNTERS = ["num_alloc_retries", "num_ooms", "num_sync_all_streams"]
_COUNTERS += ["num_device_alloc", "num_device_free"]


def _stat(current: int = 0, peak: int = 0) -> dict[str, int]:
    return {"current": current, "peak": peak, "allocated": 0, "freed": 0}


def _memory_stats(device: int) -> dict[str, Any]:
    """The pool's counts in the shape of torch.cuda.memory_stats. What weir does not count is 0."""
    found = _pool.stats(device)
    live = (found.live_bytes, found.peak_live_bytes)
    arrays: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(["allocated_bytes", "active_bytes", "requested_bytes"], live),
        **dict.fromkeys(["allocation", "active"], (found.live_blocks,)),
        **dict.fromkeys(["segment", "inactive_split", "inactive_split_bytes"], ()),
        "reserved_bytes": (found.held_bytes, found.peak_held_bytes),
    }
    return {
        **{
            name: {"all": _stat(*figures), "small_pool": _stat(), "large_pool": _stat()}
            for name, figures in arrays.items()
        },
        **dict.fromkeys(_COUNTERS, 0),
        "oversize_allocations": _stat(),
        "oversize_segments": _stat(),
        "max_split_size": -1,
    }


@cache
def install() -> None:
    if torch.version.cuda is None:
        raise _native.Error(f"PyTorch {torch.__version__} was built without CUDA")
    if torch.cuda.is_initialized():
        raise _native.Error(
            "use_in_torch comes too late: PyTorch has started CUDA, and keeps its own allocator; "
            "call it right after the imports"
        )
    _native.torch_link(os.fsencode(Path(torch.__file__).parent / "lib/libtorch_cuda.so"))
    allocator = torch.cuda.CUDAPluggableAllocator(
        _native.__file__, "weir_torch_allocate", "weir_torch_free"
    )
    torch.cuda.change_current_allocator(allocator)
    _native.torch_adopt(allocator.allocator())
    # In C++ these return a large struct, whose layout no symbol's name would vouch for.
    torch._C._cuda_memoryStats = torch._C._accelerator_getDeviceStats = _memory_stats
