/** What the files of the extension module share. */
#ifndef WEIR_PYTHON_NATIVE_H
#define WEIR_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "python/native/pools.h"

/** Any call into weir may wait for the GPU, whose callbacks may need the interpreter's lock. */
#define UNLOCKED(status, call)                       \
    do {                                             \
        PyThreadState *state_ = PyEval_SaveThread(); \
        (status) = (call);                           \
        PyEval_RestoreThread(state_);                \
    } while (0)

/** Raises weir.Error for this thread's last failure, and returns NULL. */
PyObject *native_raise(weir_status status);

/** `cupy_allocator(get_current_stream, UnownedMemory, MemoryPointer, collect, out_of_memory)` */
PyObject *native_cupy_allocator(PyObject *module, PyObject *arguments);

#endif
