"""Adds ordinary tensors to PyTorch's memory snapshot, which has only its private pools."""

import bisect
import heapq
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import torch

from weir import _native, _pool

Record = dict[str, Any]

_MOST_SMALL_BYTES = 1 << 20


class _Block(NamedTuple):
    address: int
    size: int
    is_small: bool = False
    stream: int | None = None
    state: str = "inactive"
    requested_size: int = 0
    frames: Any = None


def _segment(device: int, blocks: list[_Block]) -> Record:
    active = [block for block in blocks if block.state != "inactive"]
    return {
        "device": device,
        "address": blocks[0].address,
        "total_size": sum(block.size for block in blocks),
        "allocated_size": sum(b.size for b in active if b.state == "active_allocated"),
        "active_size": sum(block.size for block in active),
        "requested_size": sum(block.requested_size for block in active),
        "stream": active[0].stream if active else 0,
        "segment_type": "small" if blocks[0].is_small else "large",
        "segment_pool_id": (0, 0),
        "is_expandable": True,
        "frames": [],
        "blocks": [
            {"address": b.address, "size": b.size, "requested_size": b.requested_size}
            | {"state": b.state, "frames": b.frames or []}
            for b in blocks
        ],
    }


def _unused(device: int, active: list[_Block], small_bytes: int) -> Iterator[_Block]:
    """So many bytes of it count as small, and first those that lie behind a small tensor."""
    starts = {block.address for block in active}
    small_ends = {block.address + block.size for block in active if block.is_small}
    found = _native.unused_blocks(device) if _pool.figures(device, _pool.PYTORCH).held_bytes else []
    for ptr, size, library in sorted(found, key=lambda block: block[0] not in small_ends):
        if library in (0, _pool.PYTORCH) and ptr not in starts:
            part = max(min(size, small_bytes), 0)
            small_bytes -= part
            pieces = [_Block(ptr, part, is_small=True), _Block(ptr + part, size - part)]
            yield from (piece for piece in pieces if piece.size)


def _segments(device: int, books: list[Any], private: list[Record]) -> list[Record]:
    """Each run of one stream's small or large tensors, with the unused memory around them."""
    states = ["active_allocated", "active_pending_free"]
    active = [
        _Block(ptr, size, size <= _MOST_SMALL_BYTES, stream, states[is_freed], requested, frames)
        for ptr, size, requested, stream, frames, is_freed in books
    ]
    small_bytes = torch._C._cuda_memoryStats(device)["reserved_bytes"]["small_pool"]["current"]
    small_bytes -= sum(s["total_size"] for s in private if s["segment_type"] == "small")
    small_bytes -= sum(block.size for block in active if block.is_small)
    runs: list[list[_Block]] = []
    end, stream = 0, None
    for block in sorted([*active, *_unused(device, active, small_bytes)], key=itemgetter(0)):
        if block.address < end:
            continue  # Another thread has changed the pool between the two lists.
        is_foreign = None not in (stream, block.stream) and block.stream != stream
        if block.address > end or is_foreign or block.is_small != runs[-1][0].is_small:
            runs.append([])
            stream = None
        runs[-1].append(block)
        end, stream = block.address + block.size, stream if block.stream is None else block.stream
    return [_segment(device, run) for run in runs]


def _event(
    action: str, ptr: int, size: int, stream: int, time: int, frames: Any, metadata: str
) -> Record:
    event = {"action": action, "addr": ptr, "size": size, "stream": stream, "time_us": time}
    event |= {"compile_context": "N/A", "user_metadata": metadata, "pool_id": (0, 0)}
    return event if frames is None else {**event, "frames": frames}


def _joined(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _lost_ranges(events: list[Record], segments: list[Record]) -> list[tuple[int, int]]:
    """The memory that tensors have used, and that PyTorch no longer has, in order."""
    kept = _joined((s["address"], s["address"] + s["total_size"]) for s in segments)[::-1]
    gone = []
    for start, end in _joined({(e["addr"], e["addr"] + e["size"]) for e in events}):
        while kept and kept[-1][0] < end:
            gone.append((start, kept[-1][0]))
            start = max(start, kept[-1][1])
            if start > end:
                break
            kept.pop()
        gone.append((start, end))
    return [(start, end) for start, end in gone if start < end]


def _with_unmappings(recorded: list[Record], segments: list[Record]) -> list[Record]:
    """The viewer undoes the history from its end, and needs a segment under each block. So lost
    memory is shown as unmapped by the first trim after its last use, or else at the end."""
    uses = {i: event for i, event in enumerate(recorded) if event["action"] != "trim"}
    trims = [i for i in range(len(recorded)) if i not in uses]
    lost = _lost_ranges(list(uses.values()), segments)
    starts, ends = [start for start, _ in lost], [end for _, end in lost]
    last_use = {}
    for i, event in uses.items():
        first = bisect.bisect_right(ends, event["addr"])
        for k in range(first, bisect.bisect_left(starts, event["addr"] + event["size"])):
            last_use[k] = i
    placed = list(uses.items())
    at_end = _event("", 0, 0, 0, recorded[-1]["time_us"], [], "")
    for k, (start, end) in enumerate(lost):
        later = trims[bisect.bisect_left(trims, last_use[k]) :]
        place, cause = (later[0], recorded[later[0]]) if later else (len(recorded), at_end)
        event = {**cause, "action": "segment_unmap", "addr": start, "size": end - start}
        placed.append((place, event))
    return [event for _, event in sorted(placed, key=itemgetter(0))]


def snapshot(native: Callable[[Any], Record], choice: tuple[int, ...] | None) -> Record:
    """`choice` is a private pool's id or (0, 0), and perhaps whether to include the history."""
    found = native(choice)
    if choice and any(choice[:2]):
        return found
    with_events = not choice or all(choice[2:])
    for device in filter(_native.is_taken, range(torch.cuda.device_count())):
        blocks, recorded, most_events = _native.torch_books(device, with_events)
        private = [s for s in found["segments"] if s["device"] == device]
        ordinary = _segments(device, blocks, private)
        found["segments"] += ordinary
        if recorded:
            events = _with_unmappings([_event(*event) for event in recorded], private + ordinary)
            trace = found["device_traces"][device]
            trace[:] = list(heapq.merge(events, trace, key=itemgetter("time_us")))[-most_events:]
    found["segments"].sort(key=itemgetter("device", "address"))
    return found
