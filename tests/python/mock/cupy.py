"""As much of CuPy as the hook calls, so that the hook is tested without a GPU too."""

import ctypes
from types import SimpleNamespace


class OutOfMemoryError(MemoryError):
    pass


class Array:
    """Bytes from the current allocator, which the CPU can use on the host back end."""

    def __init__(self, size):
        self.data = cuda.allocator(size)
        self.__cuda_array_interface__ = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (self.data.ptr, False),
            "stream": 1,
        }


def view(array):
    interface = array.__cuda_array_interface__
    return (ctypes.c_ubyte * interface["shape"][0]).from_address(interface["data"][0])


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None, used_bytes=lambda: cuda.used_bytes)


cuda = SimpleNamespace(
    allocator=None,
    used_bytes=0,
    stream=SimpleNamespace(ptr=0),
    get_allocator=lambda: cuda.allocator,
    set_allocator=lambda allocator: setattr(cuda, "allocator", allocator),
    get_current_stream=lambda device: cuda.stream,
    UnownedMemory=lambda ptr, size, owner, device: SimpleNamespace(ptr=ptr, owner=owner),
    MemoryPointer=lambda memory, offset: SimpleNamespace(ptr=memory.ptr + offset, mem=memory),
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    driver=SimpleNamespace(ctxGetCurrent=lambda: 1, CUDADriverError=RuntimeError),
)
