"""torch.cuda.memory_stats. PyTorch's own allocator still counts failures and splits."""

from collections.abc import Callable
from typing import Any

from weir import _native, _pool

Stat = dict[str, int]

_GROUPS = ["all", "small_pool", "large_pool"]
# As in native/torch/counts.hpp.
_MEASURES = ["allocation", "allocated_bytes", "active", "active_bytes", "requested_bytes"]
_PAGE = 2 << 20


def _in_whole_pages(size: int) -> int:
    return -(-size // _PAGE) * _PAGE


def _with_private_waits(books: Stat, private: Stat, own: Stat) -> Stat:
    """Only PyTorch's own allocator knows which of its freed blocks still wait for a stream."""
    waiting = max(own["current"] - private["current"], 0)
    now = books["current"] + waiting
    freed = max(books["freed"] - waiting, 0)
    return books | {"current": now, "peak": max(books["peak"], now), "freed": freed}


def _reserved(
    whole: Stat, pools: dict[str, Stat], active: list[Stat], private: list[Stat]
) -> dict[str, Stat]:
    """weir's idle memory may serve tensors of any size. So the small part is the private pools'
    small segments, and the pages that the other small tensors would fill. The rest is large."""
    _, small, large = (a["current"] - p["current"] for a, p in zip(active, private, strict=True))
    room = max(whole["current"] - pools["all"]["current"] - large, 0)
    now = min(pools["small_pool"]["current"] + min(_in_whole_pages(small), room), whole["current"])
    peak = max(now, pools["small_pool"]["peak"], _in_whole_pages(active[1]["peak"]))
    part = {"current": now, "peak": min(peak, whole["peak"])}
    part["allocated"] = min(part["peak"], whole["allocated"])
    part["freed"] = min(max(part["allocated"] - now, 0), whole["freed"])
    rest = {key: whole[key] - part[key] for key in whole}
    rest["peak"] = max(rest["peak"], rest["current"])
    return dict(zip(_GROUPS, [whole, part, rest], strict=True))


def memory_stats(native: Callable[[int], dict[str, Any]], device: int) -> dict[str, Any]:
    stats = native(device)
    books, private, segment_bytes = _native.torch_counts(device)
    for name, groups, parts in zip(_MEASURES, books, private, strict=True):
        stats[name] = {
            key: _with_private_waits(group, part, stats[name][key])
            for key, group, part in zip(_GROUPS, groups, parts, strict=True)
        }
    # A MemPool may have an allocator of its own.
    outside = max(stats["reserved_bytes"]["all"]["current"] - segment_bytes, 0)
    found = _pool.figures(device, _pool.PYTORCH)
    whole = {
        "current": found.held_bytes + outside,
        "peak": max(found.peak_held_bytes, found.held_bytes + outside),
        "allocated": found.acquired_bytes + outside,
        "freed": found.released_bytes,
    }
    active = _MEASURES.index("active_bytes")
    stats["reserved_bytes"] = _reserved(
        whole, stats["reserved_bytes"], books[active], private[active]
    )
    stats["num_device_alloc"], stats["num_device_free"] = found.acquisitions, found.releases
    return stats
