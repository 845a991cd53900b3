/* CuPy's allocator. Unless a memory hook is on, it calls only compiled code, so no Python runs. */
#include "python/native/native.h"

#include <weir/device.h>

/* Two of CuPy's C functions, as Cython exports them. */
static intptr_t (*stream_now)(void);
static int (*has_hooks)(int skip_dispatch);

static PyObject *get_current_stream, *unowned_memory, *memory_pointer, *get_limit, *collect;
static PyObject *ptr_name;
/* From weir/_cupy.py. */
static PyObject *out_of_memory, *list_hooks;

/* The limit of CuPy's own pool as last seen, plus 1. */
static size_t seen_limits[POOLS_MAX_DEVICES];

/* An array's memory refers to a capsule, which owns this. */
typedef struct owned_block {
    account_block memory;
    int device;
    bool is_on_default_stream;
    address memory_id; /* For hooks, which know a block by the id() of its memory object. */
} owned_block;

static account *account_on(int device) {
    return account_of(device, WEIR_LIBRARY_CUPY);
}

/* The hooks are called from here, so that a profile of lines shows no frame of weir's. */
static bool tell(const char *event, const owned_block *b, PyObject *size) {
    PyObject *calls =
        PyObject_CallFunction(list_hooks, "siOnKK", event, b->device, size, b->memory.bytes,
                              address_of(b->memory.ptr), b->memory_id);
    for (Py_ssize_t i = 0; calls && !PyErr_Occurred() && i < PyList_Size(calls); i++) {
        Py_XDECREF(PyObject_CallNoArgs(PyList_GetItem(calls, i)));
    }
    Py_XDECREF(calls);
    return !PyErr_Occurred();
}

static void tell_of_free(const char *event, const owned_block *b) {
    if (!tell(event, b, Py_None)) {
        PyErr_WriteUnraisable(list_hooks);
    }
}

/* An array may outlive its stream, so only the current one is safe to name. While a thread ends,
 * stream_now() may still give one that is gone, so this asks for the object. */
static weir_stream living_stream(int device) {
    PyObject *ordinal = PyLong_FromLong(device);
    PyObject *object =
        ordinal ? PyObject_CallFunctionObjArgs(get_current_stream, ordinal, NULL) : NULL;
    PyObject *handle = object ? PyObject_GetAttr(object, ptr_name) : NULL;
    weir_stream stream = handle ? PyLong_AsVoidPtr(handle) : NULL;
    Py_XDECREF(handle);
    Py_XDECREF(object);
    Py_XDECREF(ordinal);
    return stream;
}

static void free_block(PyObject *owner) {
    owned_block *b = PyCapsule_GetPointer(owner, NULL);
    PyObject *pending[3];
    PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    bool tells = Py_IsInitialized() && b->memory.ptr && has_hooks(0) > 0;
    weir_stream current = b->is_on_default_stream ? NULL : living_stream(b->device);
    PyErr_Clear();
    if (tells) {
        tell_of_free("free_preprocess", b);
    }
    if (b->memory.ptr) {
        UNLOCKED(account_free(account_on(b->device), b->memory, current));
    }
    if (tells) {
        tell_of_free("free_postprocess", b);
    }
    PyErr_Restore(pending[0], pending[1], pending[2]);
    PyMem_Free(b);
}

/* CuPy's own pool keeps the limit, so that its variable and earlier references to it count too.
 * Returns 1 if the limit is new, and -1 with an exception. */
static int follow_limit(int device) {
    PyObject *found = PyObject_CallNoArgs(get_limit);
    size_t limit = found ? PyLong_AsSize_t(found) : 0;
    Py_XDECREF(found);
    if (PyErr_Occurred()) {
        return -1;
    }
    if (seen_limits[device] == limit + 1) {
        return 0;
    }
    seen_limits[device] = limit + 1;
    weir_status status = WEIR_OK;
    UNLOCKED(status = account_set_limit(account_on(device), limit ? limit : SIZE_MAX));
    return status == WEIR_OK ? 1 : (native_raise(status), -1);
}

static weir_status try_allocate(owned_block *b, size_t bytes, weir_stream stream) {
    weir_status status = WEIR_OK;
    UNLOCKED(status = account_allocate(account_on(b->device), bytes, stream, &b->memory));
    return status;
}

/* Asking for the limit takes longer than an allocation, so it is done only where that can matter.
 */
static bool fill(owned_block *b, PyObject *size, size_t bytes, weir_stream stream) {
    if (!seen_limits[b->device] && follow_limit(b->device) < 0) {
        return false;
    }
    weir_status status = try_allocate(b, bytes, stream);
    int changed = b->memory.grew || status == WEIR_OUT_OF_MEMORY ? follow_limit(b->device) : 0;
    if (changed > 0) {
        if (b->memory.ptr) {
            UNLOCKED(account_free(account_on(b->device), b->memory, stream));
        }
        status = try_allocate(b, bytes, stream);
    }
    if (changed >= 0 && status == WEIR_OUT_OF_MEMORY) {
        Py_XDECREF(
            PyObject_CallNoArgs(collect)); /* As CuPy's own pool does: cycles may hold arrays. */
        status = PyErr_Occurred() ? status : try_allocate(b, bytes, stream);
    }
    if (PyErr_Occurred()) {
        return false;
    }
    if (status == WEIR_OUT_OF_MEMORY || status == WEIR_OVERFLOW) {
        explanation why;
        UNLOCKED(why = account_explain(account_on(b->device), bytes));
        Py_XDECREF(PyObject_CallFunction(out_of_memory, "OiN", size, b->device,
                                         PyUnicode_DecodeFSDefault(why.text)));
    } else if (status != WEIR_OK) {
        native_raise(status);
    }
    return status == WEIR_OK;
}

static PyObject *wrap(owned_block *b, PyObject *owner) {
    PyObject *parts[] = {PyLong_FromVoidPtr(b->memory.ptr), PyLong_FromSize_t(b->memory.bytes),
                         PyLong_FromLong(b->device), PyLong_FromLong(0)};
    PyObject *memory = parts[0] && parts[1]
                           ? PyObject_CallFunctionObjArgs(unowned_memory, parts[0], parts[1], owner,
                                                          parts[2], NULL)
                           : NULL;
    PyObject *pointer =
        memory ? PyObject_CallFunctionObjArgs(memory_pointer, memory, parts[3], NULL) : NULL;
    b->memory_id = address_of(memory);
    Py_XDECREF(memory);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        Py_XDECREF(parts[i]);
    }
    return pointer;
}

/* Hooks learn of a growth only afterwards, as one of the block's own size. */
static PyObject *finish_hooks(const owned_block *b, PyObject *size, PyObject *pointer) {
    PyObject *pending[3];
    PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    bool told = !(pointer && b->memory.grew) ||
                (tell("alloc_preprocess", b, size) && tell("alloc_postprocess", b, size));
    if (told && tell("malloc_postprocess", b, size)) {
        PyErr_Restore(pending[0], pending[1], pending[2]);
        return pointer;
    }
    for (int i = 0; i < 3; i++) {
        Py_XDECREF(pending[i]);
    }
    Py_XDECREF(pointer);
    return NULL;
}

static PyObject *allocate_for(owned_block *b, PyObject *owner, PyObject *size) {
    size_t bytes = PyLong_AsSize_t(size);
    intptr_t stream = PyErr_Occurred() ? 0 : stream_now();
    int tells = PyErr_Occurred() ? -1 : has_hooks(0);
    b->memory.bytes = framework_size(bytes);
    b->is_on_default_stream = stream == 0;
    if (tells < 0 || (tells && !tell("malloc_preprocess", b, size))) {
        return NULL;
    }
    PyObject *pointer = fill(b, size, bytes, (weir_stream)stream) ? wrap(b, owner) : NULL;
    return tells ? finish_hooks(b, size, pointer) : pointer;
}

static PyObject *cupy_allocate(__attribute__((unused)) PyObject *module, PyObject *request) {
    int device = 0;
    weir_status status = weir_get_current_device(&device);
    if (status != WEIR_OK) {
        return native_raise(status);
    }
    owned_block *b = PyMem_Malloc(sizeof *b);
    if (!b) {
        return PyErr_NoMemory();
    }
    PyObject *owner = PyCapsule_New(b, NULL, free_block);
    if (!owner) {
        PyMem_Free(b);
        return NULL;
    }
    *b = (owned_block){.device = device};
    PyObject *size = PyNumber_Index(request);
    PyObject *pointer = size ? allocate_for(b, owner, size) : NULL;
    Py_XDECREF(size);
    Py_DECREF(owner);
    return pointer;
}

FUNCTION(cupy_link) {
    PyObject *capsules[2];
    PARSE("OOOOOOOOO", &capsules[0], &capsules[1], &get_current_stream, &unowned_memory,
          &memory_pointer, &get_limit, &collect, &out_of_memory, &list_hooks);
    Py_INCREF(arguments); /* Arrays need these until the very end. */
    /* A capsule's name is its function's type, so another type is refused. */
    *(void **)&stream_now = PyCapsule_GetPointer(capsules[0], "intptr_t (void)");
    *(void **)&has_hooks =
        stream_now ? PyCapsule_GetPointer(capsules[1], "int (int __pyx_skip_dispatch)") : NULL;
    ptr_name = has_hooks ? PyUnicode_InternFromString("ptr") : NULL;
    return ptr_name ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(cupy_follow_limit) {
    int device = 0;
    PARSE("");
    CALL(weir_get_current_device(&device));
    return follow_limit(device) < 0 ? NULL : Py_NewRef(Py_None);
}

PyMethodDef native_cupy_methods[] = {
    {"cupy_allocate", cupy_allocate, METH_O, "Allocates from weir on CuPy's current stream."},
    METHOD(cupy_link),
    METHOD(cupy_follow_limit),
    {0},
};
