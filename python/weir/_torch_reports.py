"""Adds ordinary tensors to PyTorch's statistics and snapshots, which have only its private pools.

native/torch does that in C++, for each release whose structs it knows. For any other build the
functions here put the same figures into Python's dictionaries.
"""

import heapq
import os
import re
from array import array
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import torch

from weir import _native

Record = dict[str, Any]

# As in native/torch/figures.hpp.
_MEASURES = ["allocation", "allocated_bytes", "active", "active_bytes", "requested_bytes"]
_GROUPS = ["all", "small_pool", "large_pool"]
_KEYS = ["current", "peak", "allocated", "freed"]


def _memory_stats(native: Callable[[int], Record], device: int) -> Record:
    stats = native(device)
    counts = [stats[name][group] for name in [*_MEASURES, "reserved_bytes"] for group in _GROUPS]
    places = [(count, key) for count in counts for key in _KEYS]
    places += [(stats, "num_device_alloc"), (stats, "num_device_free")]
    own = array("q", [record[key] for record, key in places])
    whole = array("q", _native.torch_figures(device, own.tobytes()))
    for (record, key), value in zip(places, whole, strict=True):
        record[key] = value
    return stats


def _snapshot(native: Callable[[Any], Record], choice: tuple[int, ...] | None) -> Record:
    """`choice` is a private pool's id or (0, 0), and perhaps whether to include the history."""
    found = native(choice)
    if choice and any(choice[:2]):
        return found
    with_events = not choice or all(choice[2:])
    for device in filter(_native.is_taken, range(torch.cuda.device_count())):
        private = [s for s in found["segments"] if s["device"] == device]
        size = sum(s["total_size"] for s in private)
        small = sum(s["total_size"] for s in private if s["segment_type"] == "small")
        segments, events, most_events = _native.torch_snapshot(device, size, small, with_events)
        found["segments"] += segments
        if events:
            trace = found["device_traces"][device]
            trace[:] = list(heapq.merge(events, trace, key=itemgetter("time_us")))[-most_events:]
    found["segments"].sort(key=itemgetter("device", "address"))
    return found


def _nccl_registers_every_segment() -> bool:
    """It takes them from C++'s snapshot, and would not hear when weir moves or unmaps one."""
    name = "NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK"
    return any(os.environ.get(prefix + name, "0") != "0" for prefix in ["TORCH_", ""])


def complete() -> dict[str, Callable[..., Any]]:
    """Returns a wrapper for each function of torch._C that still needs one."""
    release = re.fullmatch(r"2\.(\d+)\.\d+(\+cu\d+)?", torch.__version__)
    minor = int(release[1]) if release and not _nccl_registers_every_segment() else 0
    if _native.torch_complete_reports(minor):
        return {}
    return {
        "_cuda_memoryStats": _memory_stats,
        "_accelerator_getDeviceStats": _memory_stats,
        "_cuda_memorySnapshot": _snapshot,
    }
