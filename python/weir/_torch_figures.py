"""torch.cuda.memory_stats. PyTorch's own allocator still counts failures and splits."""

from collections.abc import Callable
from typing import Any

from weir import _native, _pool

Stat = dict[str, int]

_GROUPS = ["all", "small_pool", "large_pool"]
_PAGE = 2 << 20


def _reserved(found: _pool.Figures, small: Stat, outside: int) -> dict[str, Stat]:
    """The small blocks' part is the pages that they would fill. All else counts as large."""
    whole = {
        "current": found.held_bytes + outside,
        "peak": max(found.peak_held_bytes, found.held_bytes + outside),
        "allocated": found.acquired_bytes + outside,
        "freed": found.released_bytes,
    }
    now, peak = (min(-(-small[key] // _PAGE) * _PAGE, whole[key]) for key in ["current", "peak"])
    taken = min(peak, whole["allocated"])
    pages = {"current": now, "peak": peak, "allocated": taken}
    pages["freed"] = min(max(taken - now, 0), whole["freed"])
    large = {key: whole[key] - pages[key] for key in whole}
    large["peak"] = max(large["peak"], large["current"])
    return dict(zip(_GROUPS, [whole, pages, large], strict=True))


def memory_stats(native: Callable[[int], dict[str, Any]], device: int) -> dict[str, Any]:
    stats = native(device)
    (blocks, sizes, requests), segment_bytes = _native.torch_counts(device)
    for names, groups in [
        (["allocation", "active"], blocks),
        (["allocated_bytes", "active_bytes"], sizes),
        (["requested_bytes"], requests),
    ]:
        for name in names:
            stats[name] = {key: dict(stat) for key, stat in zip(_GROUPS, groups, strict=True)}
    # A MemPool may have an allocator of its own.
    outside = max(stats["reserved_bytes"]["all"]["current"] - segment_bytes, 0)
    found = _pool.figures(device, _pool.PYTORCH)
    stats["reserved_bytes"] = _reserved(found, sizes[1], outside)
    stats["num_device_alloc"], stats["num_device_free"] = found.acquisitions, found.releases
    return stats
