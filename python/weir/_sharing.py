"""Arrays that other processes can use, through the CUDA array interface."""

from dataclasses import dataclass
from typing import Any

from weir import _native

LEGACY_STREAM = 1


class Imported:
    """Another process's array: pass it to `cupy.asarray`, `torch.as_tensor` or Numba.

    The memory stays until this object, and every array made from it, is gone.
    """

    def __init__(self, interface: dict[str, Any], owner: object, waiter: int | None) -> None:
        self._interface = interface
        self._owner = owner
        self._waiter = waiter  # The stream that follows the exporter's work, until that has ended.

    def _wait(self) -> None:
        if self._waiter is not None:
            _native.stream_wait(self._waiter)
            self._waiter = None

    # A consumer could wait for the stream itself, but would not learn that the exporter has died.
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._wait()
        return self._interface


@dataclass(frozen=True)
class Shared:
    """Pickle it to any process of the same user. It works until the array's memory is freed."""

    handle: bytes
    offset: int
    read_only: bool
    layout: dict[str, Any]

    def open(self, stream: int | None = None) -> Imported:
        """Maps the array, and waits for the exporter's work on it.

        Given a stream handle, that stream waits now, and the host when the array is first used.
        """
        waiter = stream or LEGACY_STREAM
        ptr, owner = _native.ipc_import(self.handle, waiter) if self.handle else (0, None)
        data = (ptr + self.offset, self.read_only)
        interface = {**self.layout, "data": data, "stream": None, "version": 3}
        imported = Imported(interface, owner, waiter if self.handle else None)
        if stream is None:
            imported._wait()
        return imported


def _extent(interface: dict[str, Any]) -> tuple[int, int]:
    """The bytes that an array has before its first element, and in all."""
    size = int(interface["typestr"][2:].partition("[")[0])
    before = 0
    strides = interface.get("strides")
    for axis, length in enumerate(interface["shape"]):
        reach = (length - 1) * (strides[axis] if strides else size)
        before += max(-reach, 0)
        size += abs(reach)
    return before, size


def share(array: Any) -> Shared:
    """Exports a CuPy, PyTorch or Numba array of the current device, behind the work on it."""
    try:
        interface = array.__cuda_array_interface__
    except AttributeError as error:
        raise TypeError(f"this {type(array).__name__} is not an array on a GPU") from error
    if interface.get("mask") is not None:
        raise TypeError("a masked array cannot be shared")
    layout = {
        key: interface[key] for key in ("shape", "typestr", "strides", "descr") if key in interface
    }
    ptr, read_only = interface["data"]
    if 0 in interface["shape"]:
        return Shared(b"", 0, read_only, layout)
    device = _native.current_device()
    stream = interface.get("stream")
    if stream is None:
        _native.device_wait(device)  # PyTorch names no stream, whatever is queued.
    before, size = _extent(interface)
    handle = _native.ipc_export(device, ptr - before, size, stream or LEGACY_STREAM)
    return Shared(handle, before, read_only, layout)
