"""Adds ordinary tensors to PyTorch's memory snapshot, which has only its private pools."""

import bisect
import heapq
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any

import torch

from weir import _native, _pool

Record = dict[str, Any]

_MOST_SMALL_BYTES = 1 << 20


def _block(address: int, size: int, requested: int, state: str, frames: Any) -> Record:
    return {
        "address": address,
        "size": size,
        "requested_size": requested,
        "state": state,
        "frames": frames or [],
    }


def _segment(device: int, stream: int, blocks: list[Record]) -> Record:
    live = [block["size"] for block in blocks if block["state"] == "active_allocated"]
    active = [block for block in blocks if block["state"] != "inactive"]
    return {
        "device": device,
        "address": blocks[0]["address"],
        "total_size": sum(block["size"] for block in blocks),
        "allocated_size": sum(live),
        "active_size": sum(block["size"] for block in active),
        "requested_size": sum(block["requested_size"] for block in active),
        "stream": stream,
        "segment_type": "small" if live and max(live) <= _MOST_SMALL_BYTES else "large",
        "segment_pool_id": (0, 0),
        "is_expandable": True,
        "frames": [],
        "blocks": blocks,
    }


def _segments(device: int, live: list[Any]) -> list[Record]:
    """Each run of one stream's tensors, with the unused memory around them."""
    found = [
        (ptr, stream, _block(ptr, size, requested, "active_allocated", frames))
        for ptr, size, requested, stream, frames in live
    ]
    if _pool.figures(device, _pool.PYTORCH).held_bytes:
        found += [
            (ptr, None, _block(ptr, size, 0, "active_pending_free" if waits else "inactive", None))
            for ptr, size, library, waits in _native.unused_blocks(device)
            if library in (0, _pool.PYTORCH)
        ]
    runs: list[tuple[set[int], list[Record]]] = []
    end = 0
    for ptr, stream, block in sorted(found, key=itemgetter(0)):
        streams = set() if stream is None else {stream}
        if ptr < end:
            continue  # Another thread has changed the pool between the two lists.
        if ptr > end or len(runs[-1][0] | streams) > 1:
            runs.append((set(), []))
        runs[-1][0].update(streams)
        runs[-1][1].append(block)
        end = ptr + block["size"]
    return [_segment(device, min(streams, default=0), blocks) for streams, blocks in runs]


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
        live, recorded, most_events = _native.torch_books(device, with_events)
        found["segments"] += _segments(device, live)
        if recorded:
            on_device = [s for s in found["segments"] if s["device"] == device]
            events = _with_unmappings([_event(*event) for event in recorded], on_device)
            trace = found["device_traces"][device]
            trace[:] = list(heapq.merge(events, trace, key=itemgetter("time_us")))[-most_events:]
    found["segments"].sort(key=itemgetter("device", "address"))
    return found
