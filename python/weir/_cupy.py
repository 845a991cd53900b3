"""CuPy's side. The allocator itself is native/cupy.c."""

import gc
import warnings
from functools import partial, wraps
from typing import Any, NoReturn

import cupy
from cupy.cuda import memory_hook
from cupy_backends.cuda import stream as backend_stream

from weir import _native, _pool

_default = cupy.get_default_memory_pool()


def _figures() -> _pool.Figures:
    return _pool.figures(_native.current_device(), _pool.CUPY)


class _Pool(cupy.cuda.MemoryPool):  # type: ignore[misc]
    """CuPy's part of weir's pool. The default pool takes this class, since programs keep
    references to that object."""

    __slots__ = ()

    malloc = staticmethod(_native.cupy_allocate)

    def used_bytes(self) -> int:
        return int(_figures().live_bytes + super().used_bytes())

    def total_bytes(self) -> int:
        return int(_figures().held_bytes + super().total_bytes())

    def free_bytes(self) -> int:
        found = _figures()
        return int(found.held_bytes - found.live_bytes + super().free_bytes())

    def n_free_blocks(self) -> int:
        unused = _native.unused_blocks(_native.current_device())
        return int(sum(library == _pool.CUPY for *_, library in unused) + super().n_free_blocks())

    def free_all_blocks(self, stream: Any = None) -> None:
        super().free_all_blocks(stream)
        _pool.trim()

    def set_limit(self, size: int | None = None, fraction: float | None = None) -> None:
        super().set_limit(size, fraction)
        _native.cupy_follow_limit()


def _out_of_memory(size: int, device: int, explanation: str) -> NoReturn:
    held = _pool.figures(device, _pool.CUPY).held_bytes
    error = cupy.cuda.memory.OutOfMemoryError(size, held, _default.get_limit())
    error.args = (f"{error} {explanation}",)
    raise error


_get_cudas_handle = cupy.cuda.runtime.ipcGetMemHandle


@wraps(_get_cudas_handle)
def _get_handle_or_explain(*arguments: Any, **keywords: Any) -> Any:
    """A handle of weir's is no substitute: any program must be able to open these bytes."""
    try:
        return _get_cudas_handle(*arguments, **keywords)
    except cupy.cuda.runtime.CUDARuntimeError as error:
        error.args = (
            f"{error}. CUDA gives such handles only for memory from cudaMalloc, and not for the "
            "pages of weir's pool. Send weir.share(array) instead, or make the array under "
            "`with cupy.cuda.using_allocator(None)`.",
        )
        raise


def _list_hooks(
    event: str, device: int, size: int, rounded: int, ptr: int, memory: int
) -> list[Any]:
    """Each hook's call for an event, with the arguments that CuPy's own pool gives it."""
    call, _, moment = event.partition("_")
    arguments = {"device_id": device, "mem_size": rounded}
    if call == "malloc":
        arguments["size"] = size
    if call == "free" or moment == "postprocess":
        arguments["mem_ptr"] = ptr
        if call != "alloc":
            arguments["pmem_id"] = memory
    hooks = memory_hook.get_memory_hooks().values()
    return [partial(getattr(hook, event), **arguments) for hook in hooks]


_native.cupy_link(
    backend_stream.__pyx_capi__["get_current_stream_ptr"],
    memory_hook.__pyx_capi__["_has_memory_hooks"],
    cupy.cuda.get_current_stream,
    cupy.cuda.BaseMemory,
    cupy.cuda.MemoryPointer,
    _default.get_limit,
    gc.collect,
    _out_of_memory,
    _list_hooks,
)


def install() -> None:
    if cupy.cuda.get_allocator() is _native.cupy_allocate:
        return
    cupy.cuda.set_allocator(_native.cupy_allocate)
    cupy.cuda.runtime.ipcGetMemHandle = _get_handle_or_explain
    if type(_default) is cupy.cuda.MemoryPool:
        _native.cupy_set_class(_default, _Pool)
    try:
        cupy.cuda.driver.ctxGetCurrent()
    except RuntimeError:  # CUDA has not started, or there is no driver.
        return  # To ask CuPy's pool would start CUDA, after which a program cannot fork.
    cupy.cuda.MemoryPool.free_all_blocks(_default)
    if stranded := cupy.cuda.MemoryPool.used_bytes(_default):
        warnings.warn(
            f"use_in_cupy comes too late for {stranded:,} bytes, which stay in CuPy's pool",
            RuntimeWarning,
            stacklevel=3,
        )
