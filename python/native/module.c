/* weir._native: the library's calls on the frameworks' resources. _native.pyi lists them. */
#include "python/native/native.h"

#include <weir/weir.h>

static PyObject *error, *memory_error;

PyObject *native_raise(weir_status status) {
    PyObject *message = PyUnicode_DecodeFSDefault(weir_last_error());
    if (message) {
        PyErr_SetObject(status == WEIR_OUT_OF_MEMORY ? memory_error : error, message);
        Py_DECREF(message);
    }
    return NULL;
}

void native_append(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) != 0)) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(item);
}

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
    weir_logging_options options = {};
    weir_resource *resource = NULL;
    PARSE("iyp", &device, &options.path, &flush_each_line);
    options.flush_each_line = (uint64_t)flush_each_line;
    CALL(pools_find(device, NULL, &resource));
    CALL(weir_logging_create(resource, &options, &resource));
    CALL(install(device, resource));
    Py_RETURN_NONE;
}

/* A region is passed as its address, and 0 stands for none. */

FUNCTION(add_region) {
    const char *name = NULL;
    PARSE("s", &name);
    named_region *region = pools_add_region(name);
    return region ? PyLong_FromVoidPtr(region) : PyErr_NoMemory();
}

FUNCTION(enter_region) {
    address region = 0;
    PARSE("K", &region);
    return PyLong_FromVoidPtr(pools_enter((named_region *)region));
}

static PyObject *on_resource(PyObject *arguments, weir_status (*call)(weir_resource *)) {
    int device = 0;
    address region = 0;
    weir_resource *resource = NULL;
    PARSE("iK", &device, &region);
    CALL(pools_find(device, (named_region *)region, &resource));
    CALL(call(resource));
    Py_RETURN_NONE;
}

static PyObject *with_size(PyObject *arguments, weir_status (*call)(weir_resource *, size_t)) {
    int device = 0;
    Py_ssize_t bytes = 0;
    weir_resource *resource = NULL;
    address region = 0;
    PARSE("iKn", &device, &region, &bytes);
    CALL(pools_find(device, (named_region *)region, &resource));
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
    address region = 0;
    PARSE("iK", &device, &region);
    CALL(pools_find(device, (named_region *)region, &resource));
    CALL(weir_get_stats(resource, &s));
    return Py_BuildValue("nnnnnnK", s.live_bytes, s.peak_live_bytes, s.held_bytes,
                         s.peak_held_bytes, s.largest_free_bytes, s.live_blocks,
                         (address)s.allocations);
}

FUNCTION(figures) {
    unsigned char device = 0;
    weir_library library = 0;
    account_figures f;
    PARSE("bI", &device, &library);
    UNLOCKED(f = account_read(account_of(device % POOLS_MAX_DEVICES, library)));
    return Py_BuildValue("nnnnnnn", f.live_bytes, f.held_bytes, f.peak_held_bytes, f.acquired_bytes,
                         f.released_bytes, f.acquisitions, f.releases);
}

static void add_if_unused(void *list, const weir_block_info *b) {
    if (b->state != WEIR_BLOCK_LIVE) {
        PyGILState_STATE state = PyGILState_Ensure();
        native_append((PyObject **)list,
                      Py_BuildValue("KnI", address_of(b->ptr), b->bytes, b->library));
        PyGILState_Release(state);
    }
}

FUNCTION(unused_blocks) {
    int device = 0;
    PARSE("i", &device);
    PyObject *list = PyList_New(0);
    weir_status status = WEIR_OK;
    if (pools_taken(device)) {
        UNLOCKED(status = weir_pool_walk(pools_taken(device), NULL, add_if_unused, (void *)&list));
    }
    /* A stack with no pool keeps none. */
    if (status != WEIR_OK && status != WEIR_UNSUPPORTED) {
        Py_XDECREF(list);
        return native_raise(status);
    }
    return list;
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
    CALL(pools_choose(device, &resource));
    CALL(weir_alloc_aligned_sync(resource, framework_size((size_t)bytes), FRAMEWORK_ALIGNMENT,
                                 &ptr));
    return Py_BuildValue("KK", address_of(ptr), address_of(resource));
}

FUNCTION(free_sync) {
    address ptr = 0;
    address resource = 0;
    PARSE("KK", &ptr, &resource);
    UNLOCKED(
        pools_complain(weir_free_sync((weir_resource *)resource, (void *)ptr, WEIR_SIZE_UNKNOWN)));
    Py_RETURN_NONE;
}

FUNCTION(ipc_export) {
    int device = 0;
    address ptr = 0;
    Py_ssize_t bytes = 0;
    address stream = 0;
    weir_ipc_handle handle;
    PARSE("iKnK", &device, &ptr, &bytes, &stream);
    CALL(pools_export(device, (void *)ptr, (size_t)bytes, (weir_stream)stream, &handle));
    return PyBytes_FromStringAndSize((const char *)&handle, sizeof handle);
}

static void close_import(PyObject *owner) {
    void *ptr = PyCapsule_GetPointer(owner, NULL);
    UNLOCKED(pools_complain(weir_ipc_close(ptr)));
}

FUNCTION(ipc_import) {
    const char *bytes = NULL;
    Py_ssize_t length = 0;
    address stream = 0;
    weir_ipc_handle handle = {{}};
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

static PyMethodDef methods[] = {
    METHOD(version),       METHOD(current_device),
    METHOD(device_wait),   METHOD(stream_wait),
    METHOD(is_taken),      METHOD(set_resource),
    METHOD(log_to),        METHOD(flush_log),
    METHOD(reset_peaks),   METHOD(trim),
    METHOD(set_limit),     METHOD(stats),
    METHOD(room),          METHOD(alloc_sync),
    METHOD(free_sync),     METHOD(ipc_export),
    METHOD(ipc_import),    METHOD(add_region),
    METHOD(enter_region),  METHOD(figures),
    METHOD(unused_blocks), {},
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

/* Python asks for this name. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,misc-use-internal-linkage)
PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weir._native", .m_size = -1,
                                     .m_methods = methods};
    PyObject *module = PyModule_Create(&definition);
    if (module && (!add_errors(module) || PyModule_AddFunctions(module, native_cupy_methods) != 0 ||
                   PyModule_AddFunctions(module, native_torch_methods) != 0)) {
        Py_CLEAR(module);
    }
    return module;
}
