/**
 * The two objects that CuPy wants from an allocator: a memory, and a pointer into it. To call their
 * constructors would take longer than the allocation, so they are filled in as CuPy's pool does it.
 */
#ifndef WEIR_PYTHON_CUPY_OBJECTS_H
#define WEIR_PYTHON_CUPY_OBJECTS_H

#include "python/native/native.h"

/** cupy.cuda.BaseMemory, as CuPy's memory.pxd declares it. */
typedef struct base_memory {
    PyObject head;
    void *ptr;
    size_t size;
    int device_id;
} base_memory;

/** Our subclass of that. Python code can set the base's fields, so a free goes by `block`. */
typedef struct cupy_memory {
    base_memory base;
    account_block block; /**< Its pointer is NULL before the allocation and after the free. */
    int device;
    bool is_on_default_stream;
} cupy_memory;

/**
 * Takes CuPy's BaseMemory and MemoryPointer, and raises if they are not laid out as expected.
 * `give_back` is called for a memory that has a block, by its free() or at its end.
 */
bool cupy_objects_link(PyObject *memory_class, PyObject *pointer_class,
                       void (*give_back)(cupy_memory *));

/** One with no block yet. */
cupy_memory *cupy_memory_new(int device);

/** A new MemoryPointer to the start of the memory's block. */
PyObject *cupy_pointer_to(cupy_memory *memory);

#endif
