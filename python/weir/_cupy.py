"""CuPy's side. The allocator itself is native/cupy.c."""

import gc
import warnings
from typing import NoReturn

import cupy

from weir import _native


def _out_of_memory(size: int, sentence: str) -> NoReturn:
    error = cupy.cuda.memory.OutOfMemoryError(size, -1)
    error.args = (f"Out of memory allocating {size:,} bytes. weir: {sentence}",)
    raise error


_allocator = _native.cupy_allocator(
    cupy.cuda.get_current_stream,
    cupy.cuda.UnownedMemory,
    cupy.cuda.MemoryPointer,
    gc.collect,
    _out_of_memory,
)


def install() -> None:
    if cupy.cuda.get_allocator() is _allocator:
        return
    cupy.cuda.set_allocator(_allocator)
    try:
        cupy.cuda.driver.ctxGetCurrent()
    except cupy.cuda.driver.CUDADriverError:
        return  # To ask CuPy's pool would start CUDA, after which a program cannot fork.
    own = cupy.get_default_memory_pool()
    own.free_all_blocks()
    if own.used_bytes():
        warnings.warn(
            f"use_in_cupy comes too late for {own.used_bytes():,} bytes, which stay in CuPy's pool",
            RuntimeWarning,
            stacklevel=3,
        )
