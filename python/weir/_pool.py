"""Calls on one device's pool. `device` is a CUDA ordinal, and None is the current device.

With the name of a `region`, a call concerns that region alone.
"""

import operator
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from weir import _native

# Hooks that hold freed blocks back let them go in these.
before_trim: list[Callable[[], None]] = []
_configured: set[int] = set()
_regions: dict[str, int] = {}

# As in weir/library.h and weir/region.h.
PYTORCH, CUPY = 1, 2
_MOST_NAME_BYTES = 255


class Stats(NamedTuple):
    """The counts of all libraries together. Each framework's blocks are whole 512 bytes."""

    live_bytes: int
    peak_live_bytes: int
    held_bytes: int
    peak_held_bytes: int
    largest_free_bytes: int
    live_blocks: int
    allocations: int


class Figures(NamedTuple):
    """One framework's own counts. native/accounts.h says what it holds."""

    live_bytes: int
    held_bytes: int
    peak_held_bytes: int
    acquired_bytes: int
    released_bytes: int
    acquisitions: int
    releases: int


def figures(device: int, library: int) -> Figures:
    return Figures(*_native.figures(device, library))


def _count(value: int, name: str, least: int = 0) -> int:
    if operator.index(value) < least:
        raise ValueError(f"{name} is {value}; it must be at least {least}")
    return min(value, sys.maxsize)


def _ordinal(device: int | None) -> int:
    return _native.current_device() if device is None else _count(device, "device")


def _unused(device: int | None, call: str) -> int:
    device = _ordinal(device)
    if _native.is_taken(device):
        raise _native.Error(f"{call} comes too late: a framework has allocated on device {device}")
    return device


def _region(name: str | None) -> int:
    if name is not None and name not in _regions:
        raise ValueError(f"there is no region {name!r}; weir.region makes one")
    return 0 if name is None else _regions[name]


@contextmanager
def _inside(region: int) -> Iterator[None]:
    outer = _native.enter_region(region)
    try:
        yield
    finally:
        _native.enter_region(outer)


def region(name: str) -> AbstractContextManager[None]:
    """In a `with`, puts every library's allocations of this thread in the region of that name.

    A region shares no page with the rest of the pool, and has its own statistics and limit.
    """
    if name not in _regions:
        if not 0 < len(str.encode(name)) <= _MOST_NAME_BYTES:
            raise ValueError(f"a region's name has 1 to {_MOST_NAME_BYTES} bytes")
        _regions.setdefault(name, _native.add_region(name))
    return _inside(_regions[name])


def stats(device: int | None = None, *, region: str | None = None) -> Stats:
    """The pool's counts."""
    return Stats(*_native.stats(_ordinal(device), _region(region)))


def reset_peaks(device: int | None = None, *, region: str | None = None) -> None:
    """Starts both peaks again from the present figures."""
    _native.reset_peaks(_ordinal(device), _region(region))


def trim(keep_bytes: int = 0, device: int | None = None, *, region: str | None = None) -> None:
    """Gives unused memory back to the driver, until at most `keep_bytes` are held."""
    for release in before_trim:
        release()
    _native.trim(_ordinal(device), _region(region), _count(keep_bytes, "keep_bytes"))


def set_limit(
    max_bytes: int | None, device: int | None = None, *, region: str | None = None
) -> None:
    """Limits what the pool holds, at any time. None lifts the limit. Live blocks stay."""
    device = _ordinal(device)
    most = 0 if max_bytes is None else _count(max_bytes, "max_bytes", 1)
    _native.set_limit(device, _region(region), most)
    _configured.add(device)


def set_resource(text: str, device: int | None = None) -> None:
    """Replaces the pool with a stack in the text of `WEIR_RESOURCE`, such as "pool managed".

    It must come before the first allocation, and before `set_limit` and `log_to`.
    """
    device = _unused(device, "set_resource")
    if device in _configured:
        raise _native.Error("set_resource comes too late: it would undo set_limit or log_to")
    _native.set_resource(device, os.fsencode(text))


def log_to(
    path: str | os.PathLike[str], device: int | None = None, *, flush_each_line: bool = False
) -> None:
    """Logs each allocation and free until exit. It must come before the first allocation."""
    device = _unused(device, "log_to")
    _native.log_to(device, os.fsencode(path), flush_each_line)
    _configured.add(device)


def flush_log(device: int | None = None) -> None:
    """Cuts off the spaces behind the log's last line. Raises `Error` if it has lost lines."""
    _native.flush_log(_ordinal(device), 0)
