"""One GPU memory pool for PyTorch, CuPy, Numba, and the C and C++ code beside them.

Importing weir starts neither CUDA nor a framework.
"""

from importlib import import_module

from weir import _native
from weir._native import Error, OutOfMemoryError
from weir._pool import (
    Stats,
    flush_log,
    log_to,
    region,
    reset_peaks,
    set_limit,
    set_resource,
    stats,
    trim,
)
from weir._sharing import Imported, Shared, share

__version__ = _native.version()
__all__ = [
    "Error",
    "Imported",
    "OutOfMemoryError",
    "Shared",
    "Stats",
    "flush_log",
    "log_to",
    "region",
    "reset_peaks",
    "set_limit",
    "set_resource",
    "share",
    "stats",
    "trim",
    "use_in_cupy",
    "use_in_numba",
    "use_in_torch",
]


def use_in_torch() -> None:
    """Puts PyTorch on the pool. Raises `Error` if PyTorch has started CUDA already."""
    import_module("weir._torch").install()


def use_in_cupy() -> None:
    """Puts CuPy on the pool. Warns if CuPy has arrays already: they stay in its own pool."""
    import_module("weir._cupy").install()


def use_in_numba() -> None:
    """Puts Numba on the pool. Raises `Error` if Numba has a CUDA context already."""
    import_module("weir._numba").install()
