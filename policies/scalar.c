#include "policies/scalar.h"

#include <string.h>

#include "src/status.h"

weir_status weir_check_element(weir_element element, const char *name) {
    if (element.type > WEIR_BFLOAT16 || element.size == 0 ||
        (element.type != WEIR_OTHER && element.size != WEIR_TYPE_SIZE(element.type))) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "%s has the tag %u and elements of %u bytes, which is no type", name,
                    element.type, element.size);
    }
    return WEIR_OK;
}

/* Each floating-point type, with its tag. */
#define EACH_FLOAT(X)    \
    X(float, WEIR_FLOAT) \
    X(double, WEIR_DOUBLE) X(weir_half, WEIR_HALF) X(weir_bfloat16, WEIR_BFLOAT16)

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.

/* Straight to the type: by way of double, a large integer would be rounded twice. */
static void write_float(weir_scalar s, weir_type type, void *to) {
#define WRITE(T, tag)                                  \
    if (type == (tag)) {                               \
        T value = s.type == WEIR_INT64    ? (T)s.as.i  \
                  : s.type == WEIR_UINT64 ? (T)s.as.u  \
                                          : (T)s.as.f; \
        memcpy(to, &value, sizeof value);              \
    }
    EACH_FLOAT(WRITE)
}

static double read_float(const void *from, weir_type type) {
#define READ(T, tag)                        \
    if (type == (tag)) {                    \
        T value;                            \
        memcpy(&value, from, sizeof value); \
        return (double)value;               \
    }
    EACH_FLOAT(READ)
    return 0;
}

// NOLINTEND(bugprone-macro-parentheses)

static weir_status to_whole(weir_scalar *s, const char *name) {
    double f = s->as.f;
    if (f >= 0 && f < 0x1p64 && (double)(uint64_t)f == f) {
        *s = weir_scalar_uint((uint64_t)f);
    } else if (f < 0 && f >= -0x1p63 && (double)(int64_t)f == f) {
        *s = weir_scalar_int((int64_t)f);
    } else {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s, %g, is not a value of an integer type", name, f);
    }
    return WEIR_OK;
}

weir_status weir_scalar_convert(weir_scalar *scalar, weir_type type, const char *name) {
    if (scalar->type != WEIR_INT64 && scalar->type != WEIR_UINT64 && scalar->type != WEIR_DOUBLE) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s must be a number, and has the tag %lld", name,
                    (long long)scalar->type);
    }
    if (WEIR_WIDEST(type) == WEIR_DOUBLE) {
        double rounded = 0;
        write_float(*scalar, type, &rounded);
        *scalar = weir_scalar_double(read_float(&rounded, type));
        return WEIR_OK;
    }
    if (scalar->type == WEIR_DOUBLE) {
        TRY(to_whole(scalar, name));
    }
    bool is_signed = WEIR_WIDEST(type) == WEIR_INT64;
    bool negative = scalar->type == WEIR_INT64 && scalar->as.i < 0;
    uint64_t all_ones = type == WEIR_BOOL ? 1 : UINT64_MAX >> (64 - (8 * WEIR_TYPE_SIZE(type)));
    uint64_t magnitude = negative ? -scalar->as.u : scalar->as.u;
    if (magnitude > (negative || is_signed ? (all_ones / 2) + negative : all_ones)) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "%s, %s%llu, does not fit the %zu-byte type that it is for", name,
                    negative ? "-" : "", (unsigned long long)magnitude, WEIR_TYPE_SIZE(type));
    }
    *scalar = is_signed ? weir_scalar_int(scalar->as.i) : weir_scalar_uint(scalar->as.u & all_ones);
    return WEIR_OK;
}

weir_status weir_scalar_store(weir_scalar scalar, weir_element element, const char *name,
                              void *to) {
    if (element.type != WEIR_OTHER) {
        TRY(weir_scalar_convert(&scalar, element.type, name));
        weir_number_write(scalar, element.type, to);
    } else if (scalar.type == WEIR_OTHER && scalar.as.other) {
        memcpy(to, scalar.as.other, element.size);
    } else {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s must be a struct, like the elements", name);
    }
    return WEIR_OK;
}

weir_scalar weir_number_read(const void *from, weir_type type) {
    if (WEIR_WIDEST(type) == WEIR_DOUBLE) {
        return weir_scalar_double(read_float(from, type));
    }
    size_t size = WEIR_TYPE_SIZE(type);
    uint64_t bits = 0;
    memcpy(&bits, from, size);
    uint64_t sign = UINT64_C(1) << (((8 * size) - 1) % 64);
    return WEIR_WIDEST(type) == WEIR_INT64 ? weir_scalar_int((int64_t)((bits ^ sign) - sign))
                                           : weir_scalar_uint(bits);
}

void weir_number_write(weir_scalar number, weir_type type, void *to) {
    bool is_float = number.type == WEIR_DOUBLE;
    if (WEIR_WIDEST(type) == WEIR_DOUBLE) {
        write_float(number, type, to);
        return;
    }
    if (type == WEIR_BOOL) {
        number.as.u = is_float ? number.as.f != 0 : number.as.u != 0;
    } else if (is_float) {
        number.as.u = number.as.f < 0 ? (uint64_t)(int64_t)number.as.f : (uint64_t)number.as.f;
    }
    memcpy(to, &number.as, WEIR_TYPE_SIZE(type));
}
