/* CuPy's allocator. It calls only compiled code of CuPy's, so no Python runs. */
#include "python/native/native.h"

static PyObject *get_current_stream, *unowned_memory, *memory_pointer, *collect, *out_of_memory;
static PyObject *ptr_name;

static bool current_stream(PyObject *device, weir_stream *stream) {
    PyObject *object = PyObject_CallFunctionObjArgs(get_current_stream, device, NULL);
    PyObject *handle = object ? PyObject_GetAttr(object, ptr_name) : NULL;
    *stream = handle ? PyLong_AsVoidPtr(handle) : NULL;
    Py_XDECREF(handle);
    Py_XDECREF(object);
    return *stream || !PyErr_Occurred();
}

/* A block's owner is a capsule, whose context is the device's ordinal. */

static int device_of(PyObject *owner) {
    return (int)(intptr_t)PyCapsule_GetContext(owner);
}

static void give_back(void *ptr, int device, weir_stream current) {
    weir_status status = WEIR_OK;
    UNLOCKED(status, weir_library_free(pools_taken(device), WEIR_LIBRARY_CUPY, ptr,
                                       WEIR_SIZE_UNKNOWN, current));
    pools_complain(status);
}

static void free_from_default_stream(PyObject *owner) {
    give_back(PyCapsule_GetPointer(owner, NULL), device_of(owner), NULL);
}

/* An array may outlive its stream, so only the current one is safe to name. */
static void free_from_other_stream(PyObject *owner) {
    PyObject *pending[3];
    PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    weir_stream current = NULL;
    PyObject *device = PyLong_FromLong(device_of(owner));
    if (device) {
        current_stream(device, &current);
        Py_DECREF(device);
    }
    PyErr_Restore(pending[0], pending[1], pending[2]);
    give_back(PyCapsule_GetPointer(owner, NULL), device_of(owner), current);
}

static PyObject *new_owner(int device, PyObject *size, size_t bytes, weir_stream stream,
                           void **ptr) {
    weir_status status = WEIR_OK;
    UNLOCKED(status, pools_allocate(device, WEIR_LIBRARY_CUPY, bytes, stream, ptr));
    if (status == WEIR_OUT_OF_MEMORY) {
        /* As CuPy's own pool does: cycles may hold arrays. */
        PyObject *collected = PyObject_CallNoArgs(collect);
        if (!collected) {
            return NULL;
        }
        Py_DECREF(collected);
        UNLOCKED(status, pools_allocate(device, WEIR_LIBRARY_CUPY, bytes, stream, ptr));
    }
    if (status == WEIR_OUT_OF_MEMORY || status == WEIR_OVERFLOW) {
        return PyObject_CallFunction(out_of_memory, "Os", size, weir_last_error());
    }
    if (status != WEIR_OK) {
        return native_raise(status);
    }
    if (!*ptr) {
        Py_RETURN_NONE;
    }
    PyObject *owner =
        PyCapsule_New(*ptr, NULL, stream ? free_from_other_stream : free_from_default_stream);
    if (!owner) {
        give_back(*ptr, device, stream);
        return NULL;
    }
    PyCapsule_SetContext(owner, (void *)(intptr_t)device);
    return owner;
}

static PyObject *wrap(void *ptr, PyObject *size, PyObject *owner, PyObject *device) {
    PyObject *address = PyLong_FromVoidPtr(ptr);
    PyObject *memory =
        address ? PyObject_CallFunctionObjArgs(unowned_memory, address, size, owner, device, NULL)
                : NULL;
    PyObject *zero = PyLong_FromLong(0);
    PyObject *pointer =
        memory ? PyObject_CallFunctionObjArgs(memory_pointer, memory, zero, NULL) : NULL;
    Py_XDECREF(zero);
    Py_XDECREF(memory);
    Py_XDECREF(address);
    return pointer;
}

static PyObject *allocate(PyObject *self, PyObject *request) {
    (void)self;
    int ordinal = 0;
    weir_status status = weir_get_current_device(&ordinal);
    if (status != WEIR_OK) {
        return native_raise(status);
    }
    PyObject *size = PyNumber_Index(request);
    size_t bytes = size ? PyLong_AsSize_t(size) : 0;
    PyObject *device = PyErr_Occurred() ? NULL : PyLong_FromLong(ordinal);
    weir_stream stream = NULL;
    void *ptr = NULL;
    PyObject *owner = device && current_stream(device, &stream)
                          ? new_owner(ordinal, size, bytes, stream, &ptr)
                          : NULL;
    PyObject *pointer = owner ? wrap(ptr, size, owner, device) : NULL;
    Py_XDECREF(owner);
    Py_XDECREF(device);
    Py_XDECREF(size);
    return pointer;
}

PyObject *native_cupy_allocator(PyObject *module, PyObject *arguments) {
    static PyMethodDef definition = {"weir_cupy_allocator", allocate, METH_O,
                                     "Allocates from weir on CuPy's current stream."};
    if (!PyArg_ParseTuple(arguments, "OOOOO", &get_current_stream, &unowned_memory, &memory_pointer,
                          &collect, &out_of_memory)) {
        return NULL;
    }
    Py_INCREF(arguments); /* Arrays need these until the very end. */
    ptr_name = PyUnicode_InternFromString("ptr");
    return ptr_name ? PyCFunction_New(&definition, module) : NULL;
}
