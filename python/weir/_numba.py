"""Numba's external memory manager."""

import sys
import weakref
from contextlib import suppress
from typing import Any

from cuda.bindings.driver import CUdeviceptr, CUresult
from numba import cuda
from numba.cuda.cudadrv import driver

from weir import _native, _pool
from weir._sharing import LEGACY_STREAM

# Numba names no stream, and any may use an array. So a free takes a wait for the device, as it does
# under Numba's own manager, and one wait serves this many blocks or bytes.
_BATCH_BLOCKS = 256
_BATCH_BYTES = 128 << 20


class _Pointer(cuda.MemoryPointer):  # type: ignore[misc]
    retire_to: "_Manager | None" = None
    resets = 0  # The manager's count of them. A later one has freed this block already.
    # At exit this module's names may be gone before the last array is.
    _is_finalizing = staticmethod(sys.is_finalizing)

    def free(self) -> None:
        manager, self.retire_to = self.retire_to, None
        if manager and manager.resets == self.resets and not self._is_finalizing():
            manager.retire(int(self.device_pointer), self.size)

    __del__ = free


class _IpcHandle(driver.IpcHandle):  # type: ignore[misc]
    """Pool memory has no handle of CUDA's, so this has one of weir's."""

    _impl: Any
    _owner: object = None

    def open_direct(self, context: Any) -> Any:
        if self.base is not None:
            raise ValueError("opening IpcHandle from original process")
        if self._impl is not None:
            raise ValueError("IpcHandle is already opened")
        ptr, self._owner = _native.ipc_import(self.handle, LEGACY_STREAM)
        _native.stream_wait(LEGACY_STREAM)
        self._impl = cuda.MemoryPointer(weakref.proxy(context), CUdeviceptr(ptr), self.size)
        self._impl.keeps_open = self  # As in Numba, an array outlives a handle that is dropped.
        return self._impl

    def open_staged(self, context: Any) -> Any:
        with cuda.gpus[int(driver.Device.from_identity(self.source_info).id)]:
            source = self.open_direct(cuda.current_context())
        copy = context.memalloc(self.size)
        driver.device_to_device(copy, source, self.size)
        self._owner = None
        return copy

    def close(self) -> None:
        if self._impl is None:
            raise ValueError("IpcHandle not opened")
        self._impl = self._owner = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, self.handle, self.size, self.source_info)


class _Manager(cuda.HostOnlyCUDAMemoryManager):  # type: ignore[misc]
    interface_version = 1

    def __init__(self, *, context: Any) -> None:
        super().__init__(context=context)
        self.resets = 0
        self._device = -1
        self._resources: dict[int, int] = {}  # Of each block that weir has not got back.
        self._retired: list[int] = []
        self._retired_bytes = 0

    def initialize(self) -> None:
        """Numba calls this before each use of the context, which is then current."""
        if self._device < 0:
            self._device = _native.current_device()
            _pool.before_trim.append(self._release)
            # Pinned and managed memory stay with Numba, whose batches need this figure.
            self.deallocations.memory_capacity = self.get_memory_info().total

    def retire(self, ptr: int, size: int) -> None:
        self._retired.append(ptr)
        self._retired_bytes += size
        full = len(self._retired) >= _BATCH_BLOCKS or self._retired_bytes >= _BATCH_BYTES
        if full and not self.deallocations.is_disabled:
            with suppress(_native.Error):  # The next release gets this batch too.
                self._release()

    def _release(self) -> None:
        batch, self._retired = self._retired, []
        size, self._retired_bytes = self._retired_bytes, 0
        try:
            if batch:
                _native.device_wait(self._device)
        except _native.Error:  # As in a stream callback, where CUDA allows no wait.
            self._retired += batch
            self._retired_bytes += size
            raise
        for ptr in batch:
            _native.free_sync(ptr, self._resources.pop(ptr, 0))

    def reset(self) -> None:
        """As in Numba's own manager, live arrays lose their memory too."""
        super().reset()
        self.resets += 1
        self._retired = list(self._resources)
        if self._device >= 0:
            self._release()
            _native.trim(self._device, 0, 0)

    def memalloc(self, size: int) -> _Pointer:
        self.initialize()
        try:
            ptr, resource = _native.alloc_sync(self._device, size)
        except MemoryError:
            self._release()
            try:
                ptr, resource = _native.alloc_sync(self._device, size)
            except MemoryError as error:
                code = CUresult.CUDA_ERROR_OUT_OF_MEMORY
                raise driver.CudaAPIError(code, f"weir: {error}") from None
        pointer = _Pointer(self.context, CUdeviceptr(ptr), size)
        pointer.retire_to, pointer.resets = self, self.resets
        self._resources[ptr] = resource
        return pointer

    def get_memory_info(self) -> Any:
        self.initialize()
        return cuda.MemoryInfo(*_native.room(self._device))

    def get_ipc_handle(self, memory: Any) -> _IpcHandle:
        ptr = int(memory.device_pointer)
        handle = _native.ipc_export(self._device, ptr, memory.size, LEGACY_STREAM)
        return _IpcHandle(memory, handle, memory.size, self.context.device.get_device_identity())


def install() -> None:
    contexts = [device.primary_context for device in driver.driver.devices.values()]
    if any(c and not isinstance(c.memory_manager, _Manager) for c in contexts):
        raise _native.Error("use_in_numba comes too late: Numba has a CUDA context already")
    cuda.set_memory_manager(_Manager)
