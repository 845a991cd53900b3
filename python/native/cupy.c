/* CuPy's allocator. Unless a memory hook is on, it calls only compiled code, so no Python runs. */
#include "python/native/cupy_objects.h"

#include <weir/device.h>

/* Two of CuPy's C functions, as Cython exports them. */
static intptr_t (*stream_now)(void);
static int (*has_hooks)(int skip_dispatch);

static PyObject *get_current_stream, *get_limit, *collect;
static PyObject *ptr_name;
/* From weir/_cupy.py. */
static PyObject *out_of_memory, *list_hooks;

static bool knows_limit[POOLS_MAX_DEVICES];

static account *account_on(int device) {
    return account_of(device, WEIR_LIBRARY_CUPY);
}

typedef struct hook_subject {
    account_block block;
    int device;
    address memory_id; /* Hooks know a block by the id() of its memory object. */
} hook_subject;

static hook_subject subject_of(const cupy_memory *m) {
    return (hook_subject){m->block, m->device, address_of(m)};
}

/* The hooks are called from here, so that a profile of lines shows no frame of weir's. */
static bool tell(const char *event, hook_subject s, PyObject *size) {
    PyObject *calls = PyObject_CallFunction(list_hooks, "siOnKK", event, s.device, size,
                                            s.block.bytes, address_of(s.block.ptr), s.memory_id);
    for (Py_ssize_t i = 0; calls && !PyErr_Occurred() && i < PyList_Size(calls); i++) {
        Py_XDECREF(PyObject_CallNoArgs(PyList_GetItem(calls, i)));
    }
    Py_XDECREF(calls);
    return !PyErr_Occurred();
}

static void tell_of_free(const char *event, hook_subject s) {
    if (!tell(event, s, Py_None)) {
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

/* Hooks and other threads may run meanwhile, so the memory lets go of its block first. */
static void free_block(cupy_memory *m) {
    const hook_subject freed = subject_of(m);
    m->block.ptr = NULL;
    PyObject *pending[3];
    PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    bool tells = Py_IsInitialized() && has_hooks(0) > 0;
    weir_stream current = m->is_on_default_stream ? NULL : living_stream(m->device);
    PyErr_Clear();
    if (tells) {
        tell_of_free("free_preprocess", freed);
    }
    UNLOCKED(account_free(account_on(freed.device), freed.block, current));
    if (tells) {
        tell_of_free("free_postprocess", freed);
    }
    PyErr_Restore(pending[0], pending[1], pending[2]);
}

/* CuPy's own pool keeps the limit, since it reads the variable and checks the arguments. */
static bool follow_limit(int device) {
    PyObject *found = PyObject_CallNoArgs(get_limit);
    size_t limit = found ? PyLong_AsSize_t(found) : 0;
    Py_XDECREF(found);
    if (PyErr_Occurred()) {
        return false;
    }
    weir_status status = WEIR_OK;
    UNLOCKED(status = account_set_limit(account_on(device), limit ? limit : SIZE_MAX));
    if (status != WEIR_OK) {
        native_raise(status);
        return false;
    }
    knows_limit[device] = true;
    return true;
}

static weir_status try_allocate(cupy_memory *m, size_t bytes, weir_stream stream) {
    weir_status status = WEIR_OK;
    UNLOCKED(status = account_allocate(account_on(m->device), bytes, stream, &m->block));
    return status;
}

static bool fill(cupy_memory *m, PyObject *size, size_t bytes, weir_stream stream) {
    if (!knows_limit[m->device] && !follow_limit(m->device)) {
        return false;
    }
    weir_status status = try_allocate(m, bytes, stream);
    if (status == WEIR_OUT_OF_MEMORY) {
        /* As CuPy's own pool does: cycles may hold arrays. */
        Py_XDECREF(PyObject_CallNoArgs(collect));
        status = PyErr_Occurred() ? status : try_allocate(m, bytes, stream);
    }
    if (PyErr_Occurred()) {
        return false;
    }
    if (status == WEIR_OUT_OF_MEMORY || status == WEIR_OVERFLOW) {
        explanation why;
        UNLOCKED(why = account_explain(account_on(m->device), bytes));
        Py_XDECREF(PyObject_CallFunction(out_of_memory, "OiN", size, m->device,
                                         PyUnicode_DecodeFSDefault(why.text)));
    } else if (status != WEIR_OK) {
        native_raise(status);
    }
    return status == WEIR_OK;
}

/* Hooks learn of a growth only afterwards, as one of the block's own size. */
static PyObject *finish_hooks(hook_subject s, PyObject *size, PyObject *pointer) {
    PyObject *pending[3];
    PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    s.memory_id = pointer ? s.memory_id : 0;
    bool told = !(pointer && s.block.grew) ||
                (tell("alloc_preprocess", s, size) && tell("alloc_postprocess", s, size));
    if (told && tell("malloc_postprocess", s, size)) {
        PyErr_Restore(pending[0], pending[1], pending[2]);
        return pointer;
    }
    for (int i = 0; i < 3; i++) {
        Py_XDECREF(pending[i]);
    }
    Py_XDECREF(pointer);
    return NULL;
}

static PyObject *allocate_for(cupy_memory *m, PyObject *size) {
    size_t bytes = PyLong_AsSize_t(size);
    intptr_t stream = PyErr_Occurred() ? 0 : stream_now();
    int tells = PyErr_Occurred() ? -1 : has_hooks(0);
    m->block.bytes = framework_size(bytes);
    m->is_on_default_stream = stream == 0;
    if (tells < 0 || (tells && !tell("malloc_preprocess", subject_of(m), size))) {
        return NULL;
    }
    PyObject *pointer = fill(m, size, bytes, (weir_stream)stream) ? cupy_pointer_to(m) : NULL;
    return tells ? finish_hooks(subject_of(m), size, pointer) : pointer;
}

static PyObject *cupy_allocate(PyObject * /*module*/, PyObject *request) {
    int device = 0;
    weir_status status = weir_get_current_device(&device);
    if (status != WEIR_OK) {
        return native_raise(status);
    }
    PyObject *size = PyNumber_Index(request);
    cupy_memory *memory = size ? cupy_memory_new(device) : NULL;
    PyObject *pointer = memory ? allocate_for(memory, size) : NULL;
    Py_XDECREF(size);
    Py_XDECREF((PyObject *)memory);
    return pointer;
}

FUNCTION(cupy_link) {
    PyObject *capsules[2];
    PyObject *classes[2];
    PARSE("OOOO!O!OOOO", &capsules[0], &capsules[1], &get_current_stream, &PyType_Type, &classes[0],
          &PyType_Type, &classes[1], &get_limit, &collect, &out_of_memory, &list_hooks);
    Py_INCREF(arguments); /* Arrays need these until the very end. */
    /* A capsule's name is its function's type, so another type is refused. */
    *(void **)&stream_now = PyCapsule_GetPointer(capsules[0], "intptr_t (void)");
    *(void **)&has_hooks =
        stream_now ? PyCapsule_GetPointer(capsules[1], "int (int __pyx_skip_dispatch)") : NULL;
    ptr_name = has_hooks ? PyUnicode_InternFromString("ptr") : NULL;
    return ptr_name && cupy_objects_link(classes[0], classes[1], free_block) ? Py_NewRef(Py_None)
                                                                             : NULL;
}

/* Python lets no object of an extension's class change its class. This subclass adds no field. */
FUNCTION(cupy_set_class) {
    PyObject *object = NULL;
    PyObject *subclass = NULL;
    PARSE("OO!", &object, &PyType_Type, &subclass);
    Py_SET_TYPE(object, (PyTypeObject *)Py_NewRef(subclass));
    Py_RETURN_NONE;
}

FUNCTION(cupy_follow_limit) {
    int device = 0;
    PARSE("");
    CALL(weir_get_current_device(&device));
    return follow_limit(device) ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef native_cupy_methods[] = {
    {"cupy_allocate", cupy_allocate, METH_O, "Allocates from weir on CuPy's current stream."},
    METHOD(cupy_link),
    METHOD(cupy_set_class),
    METHOD(cupy_follow_limit),
    {},
};
