/* weir._native: the library's calls on the frameworks' resources. _native.pyi lists them. */
#include "python/native/native.h"

#include <weir/weir.h>

#include "python/native/torch.h"

static PyObject *error, *memory_error;

PyObject *native_raise(weir_status status) {
    PyObject *message = PyUnicode_DecodeFSDefault(weir_last_error());
    if (message) {
        PyErr_SetObject(status == WEIR_OUT_OF_MEMORY ? memory_error : error, message);
        Py_DECREF(message);
    }
    return NULL;
}

/* These return from the function at a failure. */

#define PARSE(...)                                       \
    do {                                                 \
        if (!PyArg_ParseTuple(arguments, __VA_ARGS__)) { \
            return NULL;                                 \
        }                                                \
    } while (0)

#define CALL(call)                        \
    do {                                  \
        weir_status status_ = WEIR_OK;    \
        UNLOCKED(status_, call);          \
        if (status_ != WEIR_OK) {         \
            return native_raise(status_); \
        }                                 \
    } while (0)

#define FUNCTION(name) \
    static PyObject *name(__attribute__((unused)) PyObject *module, PyObject *arguments)

typedef unsigned long long address;

FUNCTION(version) {
    PARSE("");
    return PyUnicode_FromString(weir_version());
}

FUNCTION(current_device) {
    int device = 0;
    PARSE("");
    CALL(weir_get_current_device(&device));
    return PyLong_FromLong(device);
}

FUNCTION(device_wait) {
    int device = 0;
    PARSE("i", &device);
    CALL(weir_device_wait(WEIR_DEVICE(device)));
    Py_RETURN_NONE;
}

FUNCTION(stream_wait) {
    address stream = 0;
    PARSE("K", &stream);
    CALL(weir_stream_wait((weir_stream)stream));
    Py_RETURN_NONE;
}

FUNCTION(is_taken) {
    int device = 0;
    PARSE("i", &device);
    return PyBool_FromLong(pools_taken(device) != NULL);
}

static weir_status install(int device, weir_resource *made) {
    weir_status status = weir_set_device_default_resource(WEIR_DEVICE(device), made);
    weir_release(made);
    return status;
}

FUNCTION(set_resource) {
    int device = 0;
    const char *text = NULL;
    weir_resource *made = NULL;
    PARSE("iy", &device, &text);
    CALL(weir_stack_create(text, &(weir_stack_options){.device = WEIR_DEVICE(device)}, &made));
    CALL(install(device, made));
    Py_RETURN_NONE;
}

FUNCTION(log_to) {
    int device = 0;
    int flush_each_line = 0;
    weir_logging_options options = {0};
    weir_resource *resource = NULL;
    PARSE("iyp", &device, &options.path, &flush_each_line);
    options.flush_each_line = (uint64_t)flush_each_line;
    CALL(pools_peek(device, &resource));
    CALL(weir_logging_create(resource, &options, &resource));
    CALL(install(device, resource));
    Py_RETURN_NONE;
}

static PyObject *on_resource(PyObject *arguments, weir_status (*call)(weir_resource *)) {
    int device = 0;
    weir_resource *resource = NULL;
    PARSE("i", &device);
    CALL(pools_peek(device, &resource));
    CALL(call(resource));
    Py_RETURN_NONE;
}

static PyObject *with_size(PyObject *arguments, weir_status (*call)(weir_resource *, size_t)) {
    int device = 0;
    Py_ssize_t bytes = 0;
    weir_resource *resource = NULL;
    PARSE("in", &device, &bytes);
    CALL(pools_peek(device, &resource));
    CALL(call(resource, (size_t)bytes));
    Py_RETURN_NONE;
}

FUNCTION(flush_log) {
    return on_resource(arguments, weir_logging_flush);
}

FUNCTION(reset_peaks) {
    return on_resource(arguments, weir_reset_peaks);
}

FUNCTION(trim) {
    return with_size(arguments, weir_trim);
}

FUNCTION(set_limit) {
    return with_size(arguments, weir_pool_set_max_bytes);
}

FUNCTION(stats) {
    int device = 0;
    weir_resource *resource = NULL;
    weir_stats s;
    PARSE("i", &device);
    CALL(pools_peek(device, &resource));
    CALL(weir_get_stats(resource, &s));
    return Py_BuildValue("nnnnnnK", s.live_bytes, s.peak_live_bytes, s.held_bytes,
                         s.peak_held_bytes, s.largest_free_bytes, s.live_blocks,
                         (address)s.allocations);
}

FUNCTION(room) {
    int device = 0;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    PARSE("i", &device);
    CALL(pools_room(device, &free_bytes, &total_bytes));
    return Py_BuildValue("nn", free_bytes, total_bytes);
}

FUNCTION(alloc_sync) {
    int device = 0;
    Py_ssize_t bytes = 0;
    weir_resource *resource = NULL;
    void *ptr = NULL;
    PARSE("in", &device, &bytes);
    if (!(resource = pools_taken(device))) {
        CALL(pools_take(device, &resource));
    }
    CALL(weir_alloc_aligned_sync(resource, framework_size((size_t)bytes), FRAMEWORK_ALIGNMENT,
                                 &ptr));
    return PyLong_FromVoidPtr(ptr);
}

FUNCTION(free_sync) {
    int device = 0;
    address ptr = 0;
    weir_status status = WEIR_OK;
    PARSE("iK", &device, &ptr);
    UNLOCKED(status, weir_free_sync(pools_taken(device), (void *)ptr, WEIR_SIZE_UNKNOWN));
    pools_complain(status);
    Py_RETURN_NONE;
}

FUNCTION(ipc_export) {
    int device = 0;
    address ptr = 0;
    Py_ssize_t bytes = 0;
    address stream = 0;
    weir_resource *resource = NULL;
    weir_ipc_handle handle;
    PARSE("iKnK", &device, &ptr, &bytes, &stream);
    CALL(pools_peek(device, &resource));
    CALL(weir_ipc_export(resource, (void *)ptr, (size_t)bytes, (weir_stream)stream, &handle));
    return PyBytes_FromStringAndSize((const char *)&handle, sizeof handle);
}

static void close_import(PyObject *owner) {
    void *ptr = PyCapsule_GetPointer(owner, NULL);
    weir_status status = WEIR_OK;
    UNLOCKED(status, weir_ipc_close(ptr));
    pools_complain(status);
}

FUNCTION(ipc_import) {
    const char *bytes = NULL;
    Py_ssize_t length = 0;
    address stream = 0;
    weir_ipc_handle handle = {{0}};
    void *ptr = NULL;
    PARSE("y#K", &bytes, &length, &stream);
    if (length == sizeof handle) {
        memcpy(&handle, bytes, sizeof handle);
    }
    CALL(weir_ipc_import(&handle, (weir_stream)stream, &ptr, NULL));
    PyObject *owner = PyCapsule_New(ptr, NULL, close_import);
    if (!owner) {
        weir_ipc_close(ptr);
        return NULL;
    }
    return Py_BuildValue("KN", (address)ptr, owner);
}

FUNCTION(torch_link) {
    const char *library = NULL;
    PARSE("y", &library);
    CALL(torch_shim_link(library));
    Py_RETURN_NONE;
}

FUNCTION(torch_adopt) {
    PyObject *allocator = NULL;
    PARSE("O", &allocator);
    /* PyTorch frees tensors that it has sent even after its own reference to this is gone. */
    Py_INCREF(allocator);
    torch_shim_adopt();
    Py_RETURN_NONE;
}

#define METHOD(name) {#name, name, METH_VARARGS, NULL}

static PyMethodDef methods[] = {
    METHOD(version),
    METHOD(current_device),
    METHOD(device_wait),
    METHOD(stream_wait),
    METHOD(is_taken),
    METHOD(set_resource),
    METHOD(log_to),
    METHOD(flush_log),
    METHOD(reset_peaks),
    METHOD(trim),
    METHOD(set_limit),
    METHOD(stats),
    METHOD(room),
    METHOD(alloc_sync),
    METHOD(free_sync),
    METHOD(ipc_export),
    METHOD(ipc_import),
    METHOD(torch_link),
    METHOD(torch_adopt),
    {"cupy_allocator", native_cupy_allocator, METH_VARARGS, NULL},
    {0},
};

static bool add_errors(PyObject *module) {
    error = PyErr_NewExceptionWithDoc("weir.Error", "A call into weir failed.", PyExc_RuntimeError,
                                      NULL);
    PyObject *bases = error ? PyTuple_Pack(2, error, PyExc_MemoryError) : NULL;
    memory_error = bases
                       ? PyErr_NewExceptionWithDoc("weir.OutOfMemoryError",
                                                   "The card or a limit has no room.", bases, NULL)
                       : NULL;
    Py_XDECREF(bases);
    return memory_error && PyModule_AddObjectRef(module, "Error", error) == 0 &&
           PyModule_AddObjectRef(module, "OutOfMemoryError", memory_error) == 0;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,misc-use-internal-linkage): Python asks for this
// name.
PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weir._native", .m_size = -1,
                                     .m_methods = methods};
    PyObject *module = PyModule_Create(&definition);
    if (module && !add_errors(module)) {
        Py_CLEAR(module);
    }
    return module;
}
