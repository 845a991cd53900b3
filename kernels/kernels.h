/** The C interface of the device code: kernels are asked for by name, and launched. */
#ifndef WEIR_KERNELS_KERNELS_H
#define WEIR_KERNELS_KERNELS_H

#include <weir/operators.h>
#include <weir/stream.h>

#include "kernels/device/arguments.h"

/**
 * A kernel's name is its type in kernels/device. In `pattern` and in the parts, $a stands for part
 * `a`, and so on. All are string literals, so that a name is known again by its pointers.
 *
 * `f` and `g` are the operators, or NULL. Users' own are "op0" and "op1", and their types
 * "op0::first", "op0::second" and "op0::result". A kernel that is not among the prebuilt ones is
 * compiled at its first use.
 */
typedef struct kernel_name {
    const char *pattern, *a, *b, *t, *f, *g, *n;
} kernel_name;

/** An input that is no plain array: see kernels/device/inputs.cuh. Both are string literals. */
typedef struct kernel_input {
    const char *from; /**< "computed<op2>", or like "stored<u8>". NULL for a plain array. */
    const char *as;   /**< The type that its elements are converted to. */
} kernel_input;

typedef struct kernel_operators {
    weir_operator *at[KERNEL_OPERATORS]; /**< NULL where it is built in, or absent. */
    kernel_input inputs[2];
} kernel_operators;

typedef struct found_kernel {
    const void *function;
    bool may_overlap; /**< It waits by itself for the kernel before it, as all do from Hopper on. */
    bool may_write;   /**< Its operators may write through pointers of their own, to any memory. */
    unsigned blocks_at_once; /**< On one multiprocessor. */
} found_kernel;

weir_status weir_kernel_find(const kernel_name *name, const kernel_operators *operators, int device,
                             found_kernel *found);

/** Puts the kernel into the disk cache, unless it is prebuilt. It needs no GPU. */
weir_status weir_kernel_compile_ahead(const kernel_name *name, const kernel_operators *operators,
                                      int architecture);

/** Whether the operator may reach memory beside its own variables. */
bool weir_kernel_has_pointers(weir_operator *definition);

typedef struct kernel_grid {
    size_t blocks;
    unsigned threads;
    bool overlaps; /**< Its launch need not wait for the end of the kernel before it. */
} kernel_grid;

weir_status weir_kernel_launch(const void *function, kernel_grid grid, weir_stream stream,
                               const kernel_arguments *arguments);

weir_status weir_kernel_clear(void *ptr, size_t bytes, weir_stream stream);

/** Starts the CUDA runtime that launches the kernels. A failure shows at the first launch. */
void weir_kernels_start(void);

/** Loads every prebuilt kernel onto the current device. */
weir_status weir_kernels_preload(void);

#endif
