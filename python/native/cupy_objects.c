#include "python/native/cupy_objects.h"

/* cupy.cuda.MemoryPointer, as CuPy's memory.pxd declares it. */
typedef struct memory_pointer {
    PyObject head;
    void *cython_methods;
    void *ptr;
    int device_id;
    PyObject *mem;
} memory_pointer;

static PyTypeObject *memory_type, *pointer_type;
static newfunc new_pointer;
static PyObject *no_arguments;
static void (*give_back_block)(cupy_memory *);

static void free_once(cupy_memory *memory) {
    if (memory->block.ptr) {
        give_back_block(memory);
    }
}

static PyObject *memory_free(PyObject *self, PyObject * /*arguments*/) {
    ((cupy_memory *)self)->base.ptr = NULL;
    free_once((cupy_memory *)self);
    Py_RETURN_NONE;
}

static void memory_dealloc(PyObject *self) {
    free_once((cupy_memory *)self);
    PyObject_Free(self);
    Py_DECREF(memory_type);
}

static PyObject *memory_identity(PyObject * /*self*/, void * /*closure*/) {
    return PyUnicode_FromString("Memory");
}

static PyTypeObject *make_memory_type(PyObject *base) {
    static PyMethodDef methods[] = {
        {"free", memory_free, METH_NOARGS, "Gives the memory back to the pool now."}, {}};
    static PyGetSetDef attributes[] = {{.name = "identity", .get = memory_identity}, {}};
    PyType_Slot slots[] = {{Py_tp_dealloc, __extension__(void *) memory_dealloc},
                           {Py_tp_methods, methods},
                           {Py_tp_getset, attributes},
                           {}};
    PyType_Spec spec = {"weir.PooledMemory", sizeof(cupy_memory), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return (PyTypeObject *)PyType_FromSpecWithBases(&spec, base);
}

static bool has_size(PyObject *type, size_t bytes) {
    PyObject *size = PyObject_GetAttrString(type, "__basicsize__");
    bool matches = size && PyLong_AsSize_t(size) == bytes;
    Py_XDECREF(size);
    return matches;
}

/* Has CuPy's own code read a memory's fields and write a pointer's. */
static bool fields_are_in_place(void) {
    enum { DEVICE = 3, OFFSET = 5, BYTES = 7 };
    static char start[BYTES];
    cupy_memory *memory = cupy_memory_new(DEVICE);
    if (!memory) {
        return false;
    }
    memory->base.ptr = start;
    memory->base.size = BYTES;
    PyObject *size = PyObject_GetAttrString((PyObject *)memory, "size");
    PyObject *made =
        size ? PyObject_CallFunction((PyObject *)pointer_type, "Oi", memory, OFFSET) : NULL;
    const memory_pointer *pointer = (const memory_pointer *)made;
    bool matches = made && PyLong_AsLong(size) == BYTES && pointer->ptr == start + OFFSET &&
                   pointer->device_id == DEVICE && pointer->mem == (PyObject *)memory;
    Py_XDECREF(made);
    Py_XDECREF(size);
    Py_DECREF(memory);
    return matches;
}

bool cupy_objects_link(PyObject *memory_class, PyObject *pointer_class,
                       void (*give_back)(cupy_memory *)) {
    give_back_block = give_back;
    pointer_type = (PyTypeObject *)Py_NewRef(pointer_class);
    *(void **)&new_pointer = PyType_GetSlot(pointer_type, Py_tp_new);
    bool is_known = has_size(memory_class, sizeof(base_memory)) &&
                    has_size(pointer_class, sizeof(memory_pointer)) &&
                    !PyType_IS_GC((PyTypeObject *)memory_class) &&
                    (no_arguments = PyTuple_New(0)) &&
                    (memory_type = make_memory_type(memory_class)) && fields_are_in_place();
    if (!is_known && !PyErr_Occurred()) {
        native_raise(weir_fail(WEIR_UNSUPPORTED, "weir does not know this version of CuPy, whose "
                                                 "BaseMemory or MemoryPointer has other fields"));
    }
    return is_known;
}

cupy_memory *cupy_memory_new(int device) {
    cupy_memory *memory = PyObject_Malloc(sizeof *memory);
    if (!memory) {
        PyErr_NoMemory();
        return NULL;
    }
    *memory = (cupy_memory){.base.device_id = device, .device = device};
    return (cupy_memory *)PyObject_Init((PyObject *)memory, memory_type);
}

PyObject *cupy_pointer_to(cupy_memory *memory) {
    memory_pointer *pointer = (memory_pointer *)new_pointer(pointer_type, no_arguments, NULL);
    if (pointer) {
        pointer->ptr = memory->base.ptr = memory->block.ptr;
        memory->base.size = memory->block.bytes;
        pointer->device_id = memory->device;
        Py_DECREF(pointer->mem); /* Cython has put None there. */
        pointer->mem = Py_NewRef((PyObject *)memory);
    }
    return (PyObject *)pointer;
}
