/** A trial is one size under one policy, with arrays that know when a call writes beside them. */
#ifndef WEIR_TESTS_ALGORITHMS_TRIAL_H
#define WEIR_TESTS_ALGORITHMS_TRIAL_H

#include "tests/support.h"

typedef struct trial {
    weir_policy policy;
    size_t count;  /**< The elements that a call must work on. */
    size_t stated; /**< The count to pass: more than that, if the policy is bounded. */
    uint64_t seed;
    bool aligned;
} trial;

extern trial now;

/**
 * Runs `check` for sizes on both sides of every switch between kernels, up to `most`.
 *
 * On a GPU, WEIR_TEST_PLACE may be `crowded` (beside a kernel that holds part of the card), `green`
 * (on a green context) or `pinned` (with all arrays in pinned memory).
 */
void for_each_trial(void (*check)(void), size_t most);

/** Host memory for `count + 1` elements, until the trial ends. */
void *host_bytes(size_t count, size_t size);
#define host_array(T, count) ((T *)host_bytes(count, sizeof(T)))

/** Device memory for the stated count and `extra`, with `count` elements of `from` if that is set.
 */
void *device_bytes(const void *from, size_t count, size_t extra, size_t size, size_t alignment);
#define upload(T, from, count) ((T *)device_bytes(from, count, count, sizeof(T), alignof(T)))
#define output(T, count) ((T *)device_bytes(NULL, 0, count, sizeof(T), alignof(T)))

/** Copies an array to the host, and checks that nothing was written just before it or behind it. */
void *download_at(const void *array, size_t count, size_t size, const char *file, int line);
#define download(array, count) \
    ((typeof(array))download_at(array, count, sizeof *(array), __FILE__, __LINE__))

void expect_at(const void *array, const void *expected, size_t count, size_t size, const char *file,
               int line);
#define expect(array, expected, count) \
    expect_at(array, expected, count, sizeof *(array), __FILE__, __LINE__)

/** Calls the form with a host result or the `_into` form, by turns, and gives the result. */
#define call_for(result, name, ...)                                 \
    do {                                                            \
        typeof(result) *into_ = output(typeof(result), 1);          \
        if (next_random(&now.seed) % 2) {                           \
            assert_ok(name(now.policy, __VA_ARGS__, &(result)));    \
        } else {                                                    \
            assert_ok(name##_into(now.policy, __VA_ARGS__, into_)); \
            (result) = *download(into_, 1);                         \
        }                                                           \
    } while (0)

static inline uint64_t below(uint64_t bound) {
    return next_random(&now.seed) % bound;
}

#endif
