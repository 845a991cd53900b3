/* Runs typed.h for every element type. With arguments, only for the types that they name. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>

#include "tests/algorithms/trial.h"

enum { GROUPS = 8 };

typedef void (*group)(void);
__extension__ typedef unsigned __int128 wide_product;

static weir_op arithmetic(size_t operation) {
    return (weir_op[]){WEIR_PLUS, WEIR_MULTIPLIES, WEIR_MIN, WEIR_MAX, WEIR_MINUS}[operation];
}

static weir_op order(bool descending) {
    return descending ? WEIR_DESCENDING : WEIR_ASCENDING;
}

#define JOIN(a, b) a##_##b
#define JOINED(a, b) JOIN(a, b)
#define NAME(x) JOINED(x, TYPE_NAME)

/* One text for all types has tests that are always true for some. */
#pragma GCC diagnostic ignored "-Wtype-limits"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wbool-compare"
#endif
#pragma GCC diagnostic ignored "-Wint-in-bool-context"

#define T bool
#define W uint64_t
#define TYPE_NAME boolean
#include "tests/algorithms/typed.h"

#define T signed char
#define W int64_t
#define TYPE_NAME int8
#include "tests/algorithms/typed.h"

#define T uint8_t
#define W uint64_t
#define TYPE_NAME uint8
#include "tests/algorithms/typed.h"

#define T short
#define W int64_t
#define TYPE_NAME int16
#include "tests/algorithms/typed.h"

#define T uint16_t
#define W uint64_t
#define TYPE_NAME uint16
#include "tests/algorithms/typed.h"

#define T int
#define W int64_t
#define TYPE_NAME int32
#include "tests/algorithms/typed.h"

#define T unsigned
#define W uint64_t
#define TYPE_NAME uint32
#include "tests/algorithms/typed.h"

#define T long long
#define W int64_t
#define TYPE_NAME int64
#include "tests/algorithms/typed.h"

#define T unsigned long
#define W uint64_t
#define TYPE_NAME uint64
#include "tests/algorithms/typed.h"

#define T float
#define W double
#define TYPE_NAME float32
#include "tests/algorithms/typed.h"

#define T double
#define W double
#define TYPE_NAME float64
#include "tests/algorithms/typed.h"

static void run_group(void **state) {
    for_each_trial(*(group *)*state, SIZE_MAX);
}

int main(int argc, char **argv) {
    static const char *const group_names[GROUPS] = {"making",   "folding", "searching", "counting",
                                                    "scanning", "by key",  "selecting", "ordering"};
    static const struct {
        const char *name;
        const group *groups;
    } types[] = {{"boolean", groups_boolean}, {"int8", groups_int8},      {"uint8", groups_uint8},
                 {"int16", groups_int16},     {"uint16", groups_uint16},  {"int32", groups_int32},
                 {"uint32", groups_uint32},   {"int64", groups_int64},    {"uint64", groups_uint64},
                 {"float32", groups_float32}, {"float64", groups_float64}};
    if (!rig_start()) {
        return EXIT_SKIPPED;
    }
    static struct CMUnitTest tests[COUNT_OF(types) * GROUPS];
    static char names[COUNT_OF(tests)][32];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        bool chosen = argc == 1;
        for (int a = 1; a < argc; a++) {
            chosen |= strcmp(argv[a], types[i / GROUPS].name) == 0;
        }
        (void)snprintf(names[i], sizeof names[i], "%s %s", group_names[i % GROUPS],
                       types[i / GROUPS].name);
        tests[count] = (struct CMUnitTest){names[i], run_group, NULL, rig_teardown,
                                           (void *)&types[i / GROUPS].groups[i % GROUPS]};
        count += chosen;
    }
    int failures = _cmocka_run_group_tests("types", tests, count, NULL, NULL);
    /* Built-in operators must not need the compiler. */
    return count == 0 || failures != 0 || dlopen("libnvrtc.so.13", RTLD_LAZY | RTLD_NOLOAD);
}
