/** Helpers for failing, inside the library. */
#ifndef WEIR_SRC_STATUS_H
#define WEIR_SRC_STATUS_H

#include <weir/status.h>

/** Exported by the memory library for the algorithms' library alone. It is no part of the API. */
#define WEIR_INTERNAL __attribute__((visibility("default")))

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

/** Returns the call's status from the enclosing function, unless it is WEIR_OK. */
#define TRY(call)                          \
    do {                                   \
        weir_status tried_ = (call);       \
        if (unlikely(tried_ != WEIR_OK)) { \
            return tried_;                 \
        }                                  \
    } while (0)

/** weir_fail(), in a form that shows compilers and analysers which status comes back. */
#define FAIL(status, ...) (weir_fail(status, __VA_ARGS__), status)

#define REQUIRE_ARGUMENT(pointer, what)                             \
    do {                                                            \
        if (unlikely(!(pointer))) {                                 \
            return FAIL(WEIR_INVALID_ARGUMENT, "%s is NULL", what); \
        }                                                           \
    } while (0)

#define FAIL_HOST_MEMORY() FAIL(WEIR_OUT_OF_MEMORY, "the host has no memory for weir's records")

/** Writes this thread's last failure to standard error, for when there is no caller to tell. */
void weir_print_failure(const char *consequence);

/** A failure put aside, so that its sentence survives the calls that clean up after it. */
typedef struct weir_failure {
    char message[512];
} weir_failure;

void weir_failure_save(weir_failure *failure);
void weir_failure_restore(const weir_failure *failure);

/** `count * size`, or WEIR_OVERFLOW. */
WEIR_INTERNAL weir_status weir_count_bytes(size_t count, size_t size, size_t *bytes);

/**
 * Copies a caller's struct, which may come from an older or a newer header. Missing fields, and all
 * fields of NULL, become zero. Fields that this library does not know must be zero.
 */
weir_status weir_read_sized(void *to, size_t to_size, const void *from, size_t from_size);

/** The other direction: fields that this library does not know become zero. */
void weir_write_sized(void *to, size_t to_size, const void *from, size_t from_size);

#endif
