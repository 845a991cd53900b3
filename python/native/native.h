/** What the files of the extension module share. */
#ifndef WEIR_PYTHON_NATIVE_H
#define WEIR_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "python/native/accounts.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Any call into weir may wait for the GPU, whose callbacks may need the interpreter's lock. */
#define UNLOCKED(...)                                \
    do {                                             \
        PyThreadState *state_ = PyEval_SaveThread(); \
        __VA_ARGS__;                                 \
        PyEval_RestoreThread(state_);                \
    } while (0)

#define FUNCTION(name) static PyObject *name(PyObject *, PyObject *arguments)
#define METHOD(name) {#name, name, METH_VARARGS, NULL}

/* These two return from a FUNCTION at a failure. */

#define PARSE(...)                                       \
    do {                                                 \
        if (!PyArg_ParseTuple(arguments, __VA_ARGS__)) { \
            return NULL;                                 \
        }                                                \
    } while (0)

#define CALL(call)                        \
    do {                                  \
        weir_status status_ = WEIR_OK;    \
        UNLOCKED(status_ = (call));       \
        if (status_ != WEIR_OK) {         \
            return native_raise(status_); \
        }                                 \
    } while (0)

/** A pointer, as the format "K" takes it. */
typedef unsigned long long address;

static inline address address_of(const void *ptr) {
    return (uintptr_t)ptr;
}

/** Raises weir.Error for this thread's last failure, and returns NULL. */
PyObject *native_raise(weir_status status);

/** Adds a new reference to a list. If either is NULL, or that fails, the list becomes NULL. */
void native_append(PyObject **list, PyObject *item);

/** The module's functions for each framework. */
extern PyMethodDef native_cupy_methods[], native_torch_methods[];

#ifdef __cplusplus
}
#endif

#endif
