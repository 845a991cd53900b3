"""As much of CuPy as the hook calls, so that the hook is tested without a GPU too."""

import ctypes
import sys
from types import SimpleNamespace


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total, limit):
        super().__init__(f"Out of memory allocating {size:,} bytes.")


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


class MemoryPool:
    limit = used = 0

    def set_limit(self, size=None, fraction=None):
        self.limit = size or 0

    def get_limit(self):
        return self.limit

    def used_bytes(self):
        return self.used

    total_bytes = used_bytes

    def free_bytes(self):
        return 0

    n_free_blocks = free_bytes

    def free_all_blocks(self, stream=None):
        pass


def get_default_memory_pool():
    return _default_memory_pool


def _exports(name, signature, function):
    """A module's table of C functions, as Cython makes it."""
    new_capsule = ctypes.pythonapi.PyCapsule_New
    new_capsule.restype = ctypes.py_object
    capsule = new_capsule(function, signature, None)
    # A capsule keeps neither alive, and arrays may be freed after this module is gone.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((function, signature)))
    return SimpleNamespace(__pyx_capi__={name: capsule})


_default_memory_pool = MemoryPool()
hooks = {}
cuda = SimpleNamespace(
    allocator=None,
    stream=SimpleNamespace(ptr=0),
    get_allocator=lambda: cuda.allocator,
    set_allocator=lambda allocator: setattr(cuda, "allocator", allocator),
    get_current_stream=lambda device: cuda.stream,
    MemoryPool=MemoryPool,
    UnownedMemory=lambda ptr, size, owner, device: SimpleNamespace(ptr=ptr, owner=owner),
    MemoryPointer=lambda memory, offset: SimpleNamespace(ptr=memory.ptr + offset, mem=memory),
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    driver=SimpleNamespace(ctxGetCurrent=lambda: 1, CUDADriverError=RuntimeError),
    memory_hook=_exports(
        "_has_memory_hooks",
        b"int (int __pyx_skip_dispatch)",
        ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda _: bool(hooks)),
    ),
)
cuda.memory_hook.get_memory_hooks = lambda: hooks
_stream = _exports(
    "get_current_stream_ptr",
    b"intptr_t (void)",
    ctypes.PYFUNCTYPE(ctypes.c_ssize_t)(lambda: cuda.stream.ptr),
)
sys.modules |= {"cupy.cuda": cuda, "cupy_backends.cuda": SimpleNamespace(stream=_stream)}
