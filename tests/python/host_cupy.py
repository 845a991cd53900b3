"""The real CuPy, on fake_cuda.c. Import it first, and take `cupy` from here.

CuPy calls CUDA through the C functions that cuda.bindings exports. That package carries a runtime
of its own, which no preloaded library can replace. So its tables get the stand-in's functions.
"""

import ctypes
import importlib

from cuda.bindings import cydriver, cyruntime

_fake = ctypes.CDLL("libcudart.so.13")
for _table in [cydriver.__pyx_capi__, cyruntime.__pyx_capi__]:
    for _name, _capsule in _table.items():
        if hasattr(_fake, _name):
            ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(_capsule), _fake[_name])

cupy = importlib.import_module("cupy")
