#include "src/status.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <string.h>

static thread_local weir_failure last;

const char *weir_last_error(void) {
    return last.message;
}

weir_status weir_fail(weir_status status, const char *format, ...) {
    weir_failure next; /* An argument may be the last message. */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(next.message, sizeof next.message, format, arguments);
    va_end(arguments);
    last = next;
    return status;
}

void weir_print_failure(const char *consequence) {
    (void)fprintf(stderr, "weir: %s; %s\n", last.message, consequence);
}

void weir_failure_save(weir_failure *failure) {
    *failure = last;
}

void weir_failure_restore(const weir_failure *failure) {
    last = *failure;
}

const char *weir_status_name(weir_status status) {
#define NAME(enumerator) \
    case enumerator:     \
        return #enumerator;
    switch (status) {
        NAME(WEIR_OK)
        NAME(WEIR_INVALID_ARGUMENT)
        NAME(WEIR_OUT_OF_MEMORY)
        NAME(WEIR_NO_DEVICE)
        NAME(WEIR_OVERFLOW)
        NAME(WEIR_BAD_ALIGNMENT)
        NAME(WEIR_DOUBLE_FREE)
        NAME(WEIR_FOREIGN_POINTER)
        NAME(WEIR_WRONG_SIZE)
        NAME(WEIR_IO_ERROR)
        NAME(WEIR_DRIVER_ERROR)
        NAME(WEIR_SHUTDOWN)
        NAME(WEIR_CAPTURING)
        NAME(WEIR_DEVICE_RESET)
        NAME(WEIR_UNSUPPORTED)
        NAME(WEIR_OVERRUN)
    }
    return "an unknown status";
}

const char *weir_version(void) {
    return WEIR_VERSION;
}

weir_status weir_count_bytes(size_t count, size_t size, size_t *bytes) {
    if (ckd_mul(bytes, count, size) || *bytes > PTRDIFF_MAX) {
        return FAIL(WEIR_OVERFLOW, "%zu elements of %zu bytes overflow the address space", count,
                    size);
    }
    return WEIR_OK;
}

weir_status weir_read_sized(void *to, size_t to_size, const void *from, size_t from_size) {
    if (!from) {
        memset(to, 0, to_size);
        return WEIR_OK;
    }
    for (size_t i = to_size; i < from_size; i++) {
        if (((const char *)from)[i]) {
            return FAIL(
                WEIR_INVALID_ARGUMENT,
                "the option at byte %zu is unknown to weir %s: the program's header is newer", i,
                WEIR_VERSION);
        }
    }
    weir_write_sized(to, to_size, from, from_size);
    return WEIR_OK;
}

void weir_write_sized(void *to, size_t to_size, const void *from, size_t from_size) {
    memset(to, 0, to_size);
    memcpy(to, from, from_size < to_size ? from_size : to_size);
}
