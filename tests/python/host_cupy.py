"""The real CuPy, on fake_cuda.c. Import it first, and take `cupy` from here.

CuPy carries a CUDA runtime of its own, which no preloaded library can replace. So each function of
that runtime gets a jump to the stand-in's as its first instruction.
"""

import ctypes
import importlib.util
import mmap
import os
import subprocess
from pathlib import Path


def _address_in(library, name):
    return ctypes.cast(library[name], ctypes.c_void_p).value


def _divert_runtime():
    backends = Path(importlib.util.find_spec("cupy_backends").origin).parent
    (path,) = backends.glob("cuda/api/runtime.*.so")
    listed = subprocess.check_output(
        ["nm", "--defined-only", path], env={"PATH": os.environ["PATH"]}, text=True
    )
    offsets = {name: int(at, 16) for at, _, name in map(str.split, listed.splitlines())}
    base = _address_in(ctypes.CDLL(path), "PyInit_runtime") - offsets["PyInit_runtime"]
    fake = ctypes.CDLL("libcudart.so.13")
    for name in offsets:
        if name.startswith("cuda") and hasattr(fake, name):
            function = base + offsets[name]
            page = ctypes.c_void_p(function & -mmap.PAGESIZE)
            access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
            assert fake.mprotect(page, 2 * mmap.PAGESIZE, access) == 0
            # x86-64: mov r11, address; jmp r11
            jump = b"\x49\xbb" + _address_in(fake, name).to_bytes(8, "little") + b"\x41\xff\xe3"
            ctypes.memmove(function, jump, len(jump))


_divert_runtime()
cupy = importlib.import_module("cupy")
