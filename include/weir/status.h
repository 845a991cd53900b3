/** Statuses and error messages. weir never aborts, exits or prints by itself. */
#ifndef WEIR_STATUS_H
#define WEIR_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define WEIR_API extern "C" __attribute__((visibility("default")))
#else
#define WEIR_API extern __attribute__((visibility("default")))
#endif

/**
 * A pointer to a temporary options struct, valid until the call around it returns.
 * In C it is `&(T){...}`, which C++ does not allow.
 */
#ifdef __cplusplus
extern "C++" {
namespace weir_detail {
template <class T> const T *address(const T &value) {
    return &value;
}
} // namespace weir_detail
}
#define WEIR_OPTIONS(T, ...) weir_detail::address(T{__VA_ARGS__})
#else
#define WEIR_OPTIONS(T, ...) (&(T){__VA_ARGS__})
#endif

/** The outcome of a call. A call that fails leaves blocks and counters as they were. */
typedef enum weir_status {
    WEIR_OK = 0,
    WEIR_INVALID_ARGUMENT = 1, /**< A NULL, an unknown option, a value out of range. */
    WEIR_OUT_OF_MEMORY = 2,    /**< The card, a limit or the host has no room. */
    WEIR_NO_DEVICE = 3,        /**< No usable GPU or driver. */
    WEIR_OVERFLOW = 4,         /**< A size, or a count in bytes, is above `PTRDIFF_MAX`. */
    WEIR_BAD_ALIGNMENT = 5,    /**< Not a power of two, too large, or not met by a pointer. */
    WEIR_DOUBLE_FREE = 6,      /**< The block is already free. */
    WEIR_FOREIGN_POINTER = 7,  /**< The resource did not hand this pointer out. */
    WEIR_WRONG_SIZE = 8,       /**< The block was allocated with another size. */
    WEIR_IO_ERROR = 9,         /**< A file cannot be written, or an exporter cannot be reached. */
    WEIR_DRIVER_ERROR = 10,    /**< A CUDA call failed. */
    WEIR_SHUTDOWN = 11,        /**< CUDA is gone: the process is exiting, or is a forked child. */
    WEIR_CAPTURING = 12,       /**< The call cannot be captured. The capture is intact. */
    WEIR_DEVICE_RESET = 13,    /**< `cudaDeviceReset` took the resource's memory. */
    WEIR_UNSUPPORTED = 14,     /**< This device cannot do that. */
    WEIR_OVERRUN = 15          /**< A guard found a write outside the block. */
} weir_status;

/** This thread's last failure, as a sentence. The text changes at its next call into weir. */
WEIR_API const char *weir_last_error(void);

/** The enumerator's name, such as "WEIR_OUT_OF_MEMORY". */
WEIR_API const char *weir_status_name(weir_status status);

/** Sets this thread's last failure and returns `status`. For resources of your own. */
WEIR_API weir_status weir_fail(weir_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/** The library's version, such as "0.1.0". */
WEIR_API const char *weir_version(void);

#endif
