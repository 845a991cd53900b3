"""Numba's external memory manager."""

import sys
from contextlib import suppress
from typing import Any, NoReturn

from cuda.bindings.driver import CUdeviceptr, CUresult
from numba import cuda
from numba.cuda.cudadrv import driver

from weir import _native, _pool

# Numba names no stream, and any may use an array. So a free takes a wait for the device, as it does
# under Numba's own manager, and one wait serves this many blocks or bytes.
_BATCH_BLOCKS = 256
_BATCH_BYTES = 128 << 20


class _Pointer(cuda.MemoryPointer):  # type: ignore[misc]
    retire_to: "_Manager | None" = None
    # At exit this module's names may be gone before the last array is.
    _is_finalizing = staticmethod(sys.is_finalizing)

    def free(self) -> None:
        manager, self.retire_to = self.retire_to, None
        if manager and not self._is_finalizing():
            manager.retire(int(self.device_pointer), self.size)

    __del__ = free


class _Manager(cuda.HostOnlyCUDAMemoryManager):  # type: ignore[misc]
    interface_version = 1

    def __init__(self, *, context: Any) -> None:
        super().__init__(context=context)
        self._retired: list[int] = []
        self._retired_bytes = 0
        if context is not None:
            self._device = int(context.device.id)
            _pool.before_trim.append(self._release)
            # Pinned and managed memory stay with Numba, whose batches need this figure.
            self.deallocations.memory_capacity = self.get_memory_info().total

    def initialize(self) -> None:
        """Numba calls this before each use, and all is ready by then."""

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
            _native.free_sync(self._device, ptr)

    def reset(self) -> None:
        super().reset()
        self._release()

    def memalloc(self, size: int) -> _Pointer:
        try:
            ptr = _native.alloc_sync(self._device, size)
        except MemoryError:
            self._release()
            try:
                ptr = _native.alloc_sync(self._device, size)
            except MemoryError as error:
                code = CUresult.CUDA_ERROR_OUT_OF_MEMORY
                raise driver.CudaAPIError(code, f"weir: {error}") from None
        pointer = _Pointer(self.context, CUdeviceptr(ptr), size)
        pointer.retire_to = self
        return pointer

    def get_memory_info(self) -> Any:
        return cuda.MemoryInfo(*_native.room(self._device))

    def get_ipc_handle(self, memory: object) -> NoReturn:
        raise NotImplementedError("Numba's IPC handles cannot name pool memory; use weir.share")


def install() -> None:
    contexts = [device.primary_context for device in driver.driver.devices.values()]
    if any(c and not isinstance(c.memory_manager, _Manager) for c in contexts):
        raise _native.Error("use_in_numba comes too late: Numba has a CUDA context already")
    cuda.set_memory_manager(_Manager)
